"""The guided set-up: one form after another, each of which can be skipped."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar, cast

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.style import Style
from textual.widgets import Static

from capabilities.errors import EquerryError
from tui import first_run
from tui.app.keys import Keys
from tui.app.lines import text
from tui.app.setup import states
from tui.app.setup.accounts import CalendarAdder, MailAdder
from tui.app.setup.adder import Adder, Values
from tui.app.setup.folder import FolderAdder
from tui.app.setup.model import ModelAdder
from tui.app.setup.offers import ClientAdder, ServiceAdder
from tui.app.sheet import NOTHING, Row, Sheet
from tui.source_words import View

if TYPE_CHECKING:
    from tui.app.app import EquerryApp

_LOOK_SECONDS = 0.5
# Below this height the list of what was added gives way to a long form.
_TALL = 32


class _End(Adder):
    TITLE = "Ready"
    INTRO = "That is all. Nothing changes until you have seen it and said yes."
    ONWARD = "Open Equerry"

    def has_work(self) -> bool:
        return False

    def advice(self, values: Values) -> str:
        kinds = {view["kind"] for view in self.known}
        said = ["Syncing goes on in the background, also with the app closed."] * bool(
            kinds - {"model"}
        )
        said += ["Without a model, Home and Search work, and Chat does not."] * (
            "model" not in kinds
        )
        later = "To add more, or what you skipped, open Sources or run `equerry setup`."
        return "\n".join([*said, later])


class Guide(ModalScreen[None]):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "turn(1)", show=False),
        Binding("ctrl+b", "turn(-1)", show=False),
        Binding("ctrl+g", "dismiss", show=False),
    ]
    DEFAULT_CSS = """
    Guide { background: $background; }
    Guide #guide { width: 100%; max-width: 92; height: 100%; max-height: 36; padding: 0 1; }
    Guide #steps { text-align: center; }
    Guide #welcome { text-align: center; margin-bottom: 1; }
    Guide #step { height: auto; padding: 0 1; border: round $border; background: $surface;
        border-title-style: bold; border-subtitle-color: $text-muted; }
    Guide.tall #step { margin-top: 1; padding: 1 2; }
    Guide #added { height: 1fr; }
    Guide.tall #added { margin: 1 1 0 1; }
    Guide Keys { dock: bottom; margin: 0 2; }
    """

    def __init__(self, first: str = "") -> None:
        """`first` is the title of the step to start at."""
        super().__init__()
        self._model = ModelAdder()
        self._offers = ServiceAdder(self._model.idle), ClientAdder()
        sources = FolderAdder(), MailAdder(), CalendarAdder()
        self.steps: list[Adder] = [self._model, *sources, *self._offers, _End()]
        self._at = next((n for n, step in enumerate(self.steps) if first == step.TITLE), 0)
        self._views: list[View] = []
        self._syncs = 0
        # What each source held when it was last synced.
        self._holds: dict[str, str] = {}
        self._trail, self._card, self._keys = Static(id="steps"), Vertical(id="step"), Keys()
        self._added = Sheet(id="added")
        self._added.can_focus = False

    @property
    def frame(self) -> "EquerryApp":
        return cast("EquerryApp", self.app)

    @property
    def step(self) -> Adder:
        return self.steps[self._at]

    def compose(self) -> ComposeResult:
        with Vertical(id="guide"):
            name = Content.styled("Welcome to Equerry", "bold $text-accent")
            yield Static(
                name + text("  Five minutes, and any step can wait.", "quiet"), id="welcome"
            )
            yield self._trail
            with self._card:
                yield from self.steps
            yield from (self._added, self._keys)

    def on_mount(self) -> None:
        self._open(self._at)
        self.run_worker(self._keep_current())

    def on_resize(self) -> None:
        self.set_class(tall := self.size.height >= _TALL, "tall")
        self.query_one("#welcome").display = tall or self._at == 0
        room = min(self.size.height, 36) - (14 if tall else 10 if self._at == 0 else 9)
        self.step.query_one(".asks").styles.max_height = max(room, 3)
        self.step.adapt()
        self._draw()

    def _open(self, at: int) -> None:
        self._at = at
        for step in self.steps:
            step.display = step is self.step
        self._card.border_title = self.step.TITLE
        self._card.border_subtitle = f"{at + 1} of {len(self.steps)}"
        self.step.start()
        self.on_resize()

    def action_turn(self, by: int) -> None:
        if self._at + by == len(self.steps):
            self.dismiss()
        else:
            self._open(max(self._at + by, 0))

    def on_click(self, event: events.Click) -> None:
        if (at := event.style.meta.get("step")) is not None:
            self._open(at)

    def on_adder_done(self, event: Adder.Done) -> None:
        for line in event.lines:
            if line.tone == "heed":
                self.frame.tell(*line)
        if isinstance(event.adder, FolderAdder | MailAdder | CalendarAdder):
            self._syncs += 1
            self.run_worker(self._sync())
        if event.adder is self.step and self.is_active:
            self.action_turn(1)
        self.run_worker(self._look())

    async def _sync(self) -> None:
        """A source that was just added has no total yet, so only this knows when it is done."""
        try:
            with suppress(EquerryError):
                findings = await self.frame.link.post("sync")
                self._holds |= {each["name"]: each["text"] for each in findings if each["ok"]}
        finally:
            self._syncs -= 1
        await self._look()

    async def _keep_current(self) -> None:
        with suppress(EquerryError):
            first_run.note_seen(await self.frame.link.home())
        await self._look()
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            if self._syncs or any(view["state"] == "syncing" for view in self._views):
                await self._look()
            self._draw()

    async def _look(self) -> None:
        # The daemon is away for a moment while the service is installed.
        with suppress(EquerryError):
            self._views = await self.frame.link.get("sources")
        self._draw()

    def _is_done(self, step: Adder) -> bool:
        service, clients = self._offers
        if step in self._offers:
            return bool(clients.connected if step is clients else service.installed)
        return any(view["kind"] == step.TITLE.lower() for view in self._views)

    def _draw(self) -> None:
        self._trail.update(
            text(" ─ " if self.has_class("tall") else "  ", "quiet").join(self._titles())
        )
        if (rows := list(self._rows())) != self._added.rows:
            self._added.show(rows)
        last, back = self.step is self.steps[-1], {"ctrl+b": "back"} if self._at else {}
        on = {"tab": "next field", "esc": "next step" if self._is_done(self.step) else "skip"}
        self._keys.show(
            {
                "enter": "go on",
                **({} if last else on),
                **back,
                **({} if last else {"ctrl+g": "finish later"}),
            }
        )

    def _titles(self) -> Iterator[Content]:
        for at, step in enumerate(self.steps):
            mark = text("✓ ", "good") if self._is_done(step) else text("○ ", "quiet")
            title = text(step.TITLE, "quiet")
            if at == self._at:
                title = Content.styled(step.TITLE, "bold underline $text-primary")
                mark = mark if self._is_done(step) else Content.styled("● ", "$text-primary")
            yield (mark + title).stylize(Style.from_meta({"step": at}))

    def _rows(self) -> Iterator[Row]:
        def row(kind: str, said: str, mark: Content) -> Row:
            return Row(text(kind.ljust(10), "quiet") + text(said), mark, NOTHING)

        if self._model.fetching and self.step is not self._model:
            yield row("model", self._model.fetching, text("↻ ", "heed"))
        views = [view | {"holds": self._holds.get(view["name"])} for view in self._views]
        views = [view | {"starting": self._syncs and not view["holds"]} for view in views]
        # Where there is room for only a few, those that are at work or in trouble come first.
        views.sort(key=lambda view: view["state"] == "ready" and not self.has_class("tall"))
        yield from (each._replace(key=None) for each in states.rows(views, self._added.size.width))
        service, clients = self._offers
        if service.installed:
            yield row("service", "Starts when you log in", text("✓ ", "good"))
        for title in clients.titles:
            yield row(
                "program",
                f"{title}; restart it, and you are asked what it may use",
                text("✓ ", "good"),
            )
