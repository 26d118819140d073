"""The line of page titles at the top."""

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from tui.app.pages import PAGES, Listed


class _Tab(Static):
    ALLOW_SELECT = False

    def __init__(self, number: int, page: Listed) -> None:
        label = Content.assemble((f"{number} ", "$text-muted not bold"), page.title)
        super().__init__(label, name=page.name)
        self.tooltip = page.about

    async def on_click(self, event: events.Click) -> None:
        await self.app.run_action(f"go({self.name!r})")


class Navigation(Horizontal):
    def compose(self) -> ComposeResult:
        yield from (_Tab(number, page) for number, page in enumerate(PAGES, 1))
        yield Static("Equerry", id="brand")

    def mark(self, name: str) -> None:
        for tab in self.query(_Tab):
            tab.set_class(tab.name == name, "current")
