"""The frame around the pages. It shows what the daemon says, and holds no truth of its own."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from typing import Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.notifications import SeverityLevel
from textual.widgets import Footer, Static

from assistant.client import Client
from capabilities.errors import EquerryError
from capabilities.text import inert
from tui.app import themes
from tui.app.approvals import Approvals
from tui.app.lines import content
from tui.app.link import Link
from tui.app.navigation import Navigation
from tui.app.pages import PAGES, Page
from tui.app.pages.chat import ChatPage
from tui.app.passphrase import Passphrase
from tui.app.state import State
from tui.app.viewer import Viewer
from tui.trace import Tone

_RETRY_SECONDS = 2
_SEVERITIES: dict[Tone, SeverityLevel] = {"bad": "error", "heed": "warning"}


class EquerryApp(App[None]):
    TITLE = "Equerry"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "*"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+o", "review", "Review", id="review", tooltip="Open a waiting change"),
        Binding("ctrl+z", "undo", "Undo", id="undo", tooltip="Take back the latest change"),
        Binding("ctrl+r", "history", "History", False, id="history", tooltip="Every change"),
        Binding("ctrl+f", "go('search')", "Search", False, id="search", priority=True),
        Binding("ctrl+l", "go('chat')", "Chat", False, id="chat", priority=True),
        Binding("ctrl+p", "pause", "Pause", id="pause", tooltip="Stop it all", priority=True),
        Binding("ctrl+q", "quit", "Quit", id="quit", tooltip="Jobs go on", priority=True),
        Binding("f2", "turn(-1)", "Previous page", False, id="previous"),
        Binding("f3", "turn(1)", "Next page", False, id="next"),
        *(
            Binding(f"{number},alt+{number}", f"go({page.name!r})", page.title, False)
            for number, page in enumerate(PAGES, 1)
        ),
    ]

    def __init__(
        self,
        connect: Callable[[], Client],
        welcome: str = "",
        suggestions: Sequence[str] = (),
        *,
        page: str = "chat",
    ) -> None:
        """`page` is the one to open on."""
        super().__init__()
        self.link = Link(connect, lambda again: self.push_screen_wait(Passphrase(again=again)))
        self.state = State(welcome, suggestions)
        self.approvals = Approvals(self)
        self.chat = ChatPage(id="page-chat")
        self._pages: dict[str, Page] = {"chat": self.chat}
        self._current = page
        self._navigation, self._stage = Navigation(), Container(id="stage")
        self._status = Static(id="status")
        for theme in themes.THEMES:
            self.register_theme(theme)
        self.theme = themes.DARK.name

    def compose(self) -> ComposeResult:
        yield self._navigation
        with self._stage:
            yield self.chat
        yield self._status
        yield Footer(compact=True)

    async def on_load(self) -> None:
        # Before the first paint, or the other theme would flash. `_follow` reports any trouble.
        with suppress(EquerryError):
            self.theme = themes.remembered(await self.link.home())

    async def on_mount(self) -> None:
        await self.go(self._current)
        self.run_worker(self._follow())

    @property
    def page(self) -> Page:
        return self._pages[self._current]

    async def go(self, name: str) -> Page:
        """Show a page, and return it."""
        if name not in self._pages:
            self._pages[name] = next(each for each in PAGES if each.name == name).build()
            await self._stage.mount(self._pages[name])
        self._current = name
        for each in self._pages.values():
            each.display = each is self.page
        self._navigation.mark(name)
        self.page.take_focus()
        if self.state.daemon:
            self.page.reload()
        return self.page

    def attempt(self, work: Awaitable[object]) -> None:
        """Run it beside the UI, where it may wait for a dialog. An EquerryError is shown."""

        async def reporting() -> None:
            try:
                await work
            except EquerryError as error:
                self.tell(error.message, "bad")

        self.run_worker(reporting())

    def tell(self, words: str, tone: Tone = "plain") -> None:
        """A passing message in the corner."""
        severity = _SEVERITIES.get(tone, "information")
        seconds = 10 if tone in _SEVERITIES else 4
        self.notify(inert(words), severity=severity, timeout=seconds, markup=False)

    def view(self, kind: str, id: str) -> None:
        """Open a "file" by its path, or a "mail" or an "event" by its id."""
        self.push_screen(Viewer(self.link, kind, id), lambda _: self.approvals.offer())

    def redraw(self) -> None:
        self._status.update(content([self.state.status_line()]))
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "go":
            return len(self.screen_stack) == 1 and any(p.name == parameters[0] for p in PAGES)
        return action != "review" or bool(self.state.waiting or self.state.offers)

    async def _follow(self) -> None:
        """Show events for as long as the app is open, across restarts of the daemon."""
        state = self.state
        while True:
            try:
                state.daemon, state.trouble = await self.link.get("status"), None
                if state.seen is None:
                    await self.chat.resume()
                self.page.reload()
                await self.approvals.connected()
                async with aclosing(self.link.events(state.seen or 0)) as events:
                    async for event in events:
                        await self._show(event)
                state.trouble = "Reconnecting to the daemon…"
            except EquerryError as error:
                state.trouble = error.message
            self.redraw()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _show(self, event: dict[str, Any]) -> None:
        for page in list(self._pages.values()):
            await page.heard(event)
            if event["type"] in page.FOLLOWS:
                page.reload()
        self.state.seen = event.get("seq", self.state.seen)
        await self.approvals.heard(event)
        if event["type"] != "text":
            self.redraw()

    async def action_go(self, name: str) -> None:
        await self.go(name)

    async def action_turn(self, step: int) -> None:
        names = [each.name for each in PAGES]
        await self.go(names[(names.index(self._current) + step) % len(names)])

    def action_review(self) -> None:
        self.approvals.review()

    def action_pause(self) -> None:
        self.attempt(self.link.post("resume" if self.state.daemon.get("paused") else "pause"))

    def action_undo(self) -> None:
        self.attempt(self.approvals.undo_latest())

    def action_history(self) -> None:
        self.attempt(self.approvals.browse_history())
