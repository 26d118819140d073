"""The frame around the pages. It shows what the daemon says, and holds no truth of its own."""

import asyncio
import gc
import inspect
import time
import warnings
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from typing import Any, ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.notifications import SeverityLevel
from textual.widgets import Footer, Static

from assistant.client import Client
from capabilities.errors import EquerryError
from capabilities.text import inert
from capabilities.trace import Tone
from tui.app import palette, themes
from tui.app.approvals import Approvals
from tui.app.banner import Banner
from tui.app.lines import content
from tui.app.link import Link
from tui.app.navigation import Navigation
from tui.app.pages import PAGES, Page
from tui.app.pages.chat import ChatPage
from tui.app.passphrase import Passphrase
from tui.app.picker import Finder, Picker, among
from tui.app.state import State
from tui.app.viewer import Viewer

# The pause before connecting again doubles from the first to the second.
_RETRY_SECONDS = 0.25, 4
_RECONNECTING = "Reconnecting to the daemon…"
_STOPPED = "The daemon was stopped. Ask something to start it again."
_HINT = "[@click=app.palette]ctrl+k commands[/]  [@click=app.help]f1 help[/]"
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
        Binding("ctrl+r", "go('history')", "History", False, id="history", tooltip="Every change"),
        Binding("ctrl+f", "go('search')", "Search", False, id="search", priority=True),
        Binding("ctrl+l", "go('chat')", "Back to the prompt", False, id="chat", priority=True),
        Binding(
            "ctrl+p", "pause", "Pause", id="pause", tooltip="Stop it all, or go on", priority=True
        ),
        Binding("ctrl+k", "palette", "Commands", False, id="palette", priority=True),
        Binding("f1,question_mark", "help", "Help", False, id="help", tooltip="Keys and commands"),
        Binding("f2", "turn(-1)", "Previous page", False, id="previous"),
        Binding("f3", "turn(1)", "Next page", False, id="next"),
        Binding("f4", "notices", "Notices", False, id="notices", tooltip="Reminders and alerts"),
        Binding("ctrl+q", "quit", "Quit", id="quit", tooltip="Close; jobs go on", priority=True),
        *(
            Binding(f"{page.key},alt+{page.key}", f"go({page.name!r})", page.title, False)
            for page in PAGES
        ),
    ]

    def __init__(
        self,
        connect: Callable[[], Client],
        welcome: str = "",
        suggestions: Sequence[str] = (),
        *,
        page: str = "chat",
        guided: bool = False,
    ) -> None:
        """`page` is the one to open on. If `guided`, the set-up comes first."""
        super().__init__()
        self.link = Link(connect, lambda again: self.push_screen_wait(Passphrase(again=again)))
        self.state = State(welcome, suggestions)
        self.approvals = Approvals(self)
        self.chat = ChatPage(id="page-chat")
        self._pages: dict[str, Page] = {"chat": self.chat}
        self._current, self._guided = page, guided
        self._navigation, self._stage = Navigation(), Container(id="stage")
        self._status, self._banner = Static(id="status"), Banner()
        self._hint = Static(_HINT, id="hint")
        self._drawn: object = None
        for theme in themes.THEMES:
            self.register_theme(theme)
        self.theme = themes.DARK.name

    def compose(self) -> ComposeResult:
        yield self._navigation
        yield self._banner
        with self._stage:
            yield self.chat
        with Horizontal(id="standing"):
            yield self._status
            yield self._hint
        yield Footer(compact=True)

    async def on_load(self) -> None:
        # Before the first paint, or the other theme would flash. `_follow` reports any trouble.
        with suppress(EquerryError):
            self.theme = themes.remembered(await self.link.home())

    async def on_mount(self) -> None:
        await self.go(self._current)
        self.run_worker(self._follow())
        if self._guided:
            self.guide()

    def run(self, **options: Any) -> None:
        # Or each full collection would go through all that was imported, and hold up a frame.
        gc.freeze()
        super().run(**options)

    def exit(self, *args: Any, **options: Any) -> None:
        """From here on nothing can be mounted, which an event that is just arriving would try."""
        self.workers.cancel_all()
        warnings.filterwarnings("ignore", "coroutine .* was never awaited")
        super().exit(*args, **options)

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

    def guide(self, first: str = "") -> None:
        """Open the set-up, at the step with this title."""
        from tui.app.setup.guide import Guide

        self.push_screen(Guide(first), lambda _: self.attempt(self.look_again()))

    async def look_again(self) -> None:
        """After a source or a model has come or gone."""
        state = self.state
        state.daemon, state.lanes = await asyncio.gather(*map(self.link.get, ("status", "lanes")))
        if state.conversation is None:
            await self.chat.conversation.welcome(state.greeting(), state.suggestions)
        self.page.reload()
        self.approvals.offer()

    async def pick(self, title: str, find: Finder, query: str = "") -> None:
        """Let the owner choose a command, and run it. Call this through `attempt`."""
        chosen = await self.push_screen_wait(Picker(title, find, query))
        if chosen and inspect.isawaitable(running := chosen.run()):
            await running
        self.approvals.offer()

    def redraw(self) -> None:
        """Cheap if nothing has changed, as it runs after every event."""
        state = self.state
        line, placeholder = state.status_line(), state.placeholder()
        keys = (
            bool(state.open_jobs),
            bool(state.jobs),
            bool(state.waiting or state.offers),
            state.stuck,
        )
        if (line, placeholder, keys) != self._drawn:
            self._drawn = line, placeholder, keys
            self._status.update(content([line]))
            self._hint.display = line.tone == "quiet"
            self.chat.prompt.placeholder = placeholder
            self.screen_stack[0].refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "go":
            return len(self.screen_stack) == 1 and any(p.name == parameters[0] for p in PAGES)
        shown = {"review": bool(self.state.waiting or self.state.offers)}
        shown |= {"notices": self._banner.display, "palette": len(self.screen_stack) == 1}
        return shown.get(action, True)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown):
            self._banner.noticed()
        await super().on_event(event)

    async def _follow(self) -> None:
        """Show events for as long as the app is open, across restarts of the daemon."""
        state, (shortest, longest) = self.state, _RETRY_SECONDS
        pause = shortest
        while True:
            began = time.monotonic()
            try:
                await self._catch_up()
                async with aclosing(self.link.events(state.seen or 0)) as stream:
                    async for event in stream:
                        await self._show(event)
                state.trouble = _RECONNECTING
            except EquerryError as error:
                state.trouble = error.message
            self.redraw()
            pause = shortest if time.monotonic() - began > longest else min(pause * 2, longest)
            await asyncio.sleep(pause)
            # Starting it again would undo `equerry daemon stop`, and get in the way of a restore.
            while await self.link.is_stopped():
                state.trouble = _STOPPED if state.trouble == _RECONNECTING else state.trouble
                self.redraw()
                await asyncio.sleep(1)

    async def _catch_up(self) -> None:
        state = self.state
        state.daemon, state.trouble = await self.link.get("status"), None
        if state.daemon.get("desks"):
            self._navigation.show_desks()
        # With fewer events than were seen, it is another journal.
        if state.seen is None or state.seen > state.daemon["seq"]:
            await self.chat.resume()
            state.seen = state.daemon["seq"]
        self.page.reload()
        await asyncio.gather(self.approvals.connected(), self._banner.connected())
        self.redraw()

    async def _show(self, event: dict[str, Any]) -> None:
        self.state.seen = event.get("seq", self.state.seen)
        self.state.note(event)
        pages = list(self._pages.values())
        for page in (each for each in pages if event["type"] in each.FOLLOWS):
            page.reload()
        for hear in (*(each.heard for each in pages), self._banner.heard, self.approvals.heard):
            # If the daemon has gone, each catches up when it is back. None may miss this event.
            with suppress(EquerryError):
                await hear(event)
        if event["type"] != "text":
            self.redraw()

    def action_palette(self) -> None:
        self.attempt(self.pick("Commands", among(palette.commands(self))))

    def action_help(self) -> None:
        self.push_screen(palette.help_for(self), lambda _: self.approvals.offer())

    def action_notices(self) -> None:
        self.attempt(self._banner.browse())

    async def action_other_theme(self) -> None:
        self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name
        themes.remember(await self.link.home(), self.theme)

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
