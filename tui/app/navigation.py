"""The line of page titles at the top."""

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from tui.app.pages import PAGES, Listed

# Below this width, all the titles fit only with no gap after their keys.
_ROOMY = 88


class _Tab(Static):
    ALLOW_SELECT = False

    def __init__(self, page: Listed) -> None:
        super().__init__(name=page.name)
        self.tooltip, self._page = page.about, page
        self.draw(" ")

    def draw(self, gap: str) -> None:
        label = Content.assemble((self._page.key + gap, "$text-muted not bold"), self._page.title)
        self.update(label)

    async def on_click(self, event: events.Click) -> None:
        await self.app.run_action(f"go({self.name!r})")


class Navigation(Horizontal):
    """Most owners have no front desk, so that title is shown only to those who do."""

    def __init__(self) -> None:
        super().__init__()
        self._tabs = {page.name: _Tab(page) for page in PAGES}
        self._tabs["desks"].display = False

    def compose(self) -> ComposeResult:
        yield from self._tabs.values()
        yield Static("Equerry", id="brand")

    def mark(self, name: str) -> None:
        for tab in self._tabs.values():
            tab.set_class(tab.name == name, "current")
        if name == "desks":
            self.show_desks()

    def show_desks(self) -> None:
        self._tabs["desks"].display = True
        self.query_one("#brand").display = False
        self._draw()

    def on_resize(self) -> None:
        # Titles drawn during a resize would keep their old widths.
        self.call_after_refresh(self._draw)

    def _draw(self) -> None:
        for tab in self._tabs.values() if self._tabs["desks"].display else ():
            tab.draw(" " * (self.app.size.width >= _ROOMY))
