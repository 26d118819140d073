"""A page that is a list, with the details of the entry under the cursor beside or below it."""

from collections.abc import Awaitable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, ClassVar, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.content import Content
from textual.screen import ModalScreen

from capabilities.errors import EquerryError
from capabilities.trace import Tone
from tui.app import asking, questions
from tui.app.keys import Keys
from tui.app.lines import cell, text
from tui.app.pages.page import Page
from tui.app.sheet import NOTHING, Row, Sheet

# How many jobs or changes are fetched at once, however many there are.
WINDOW = 100
_WIDE = 116
_TURNS = {"newer": -1, "older": 1}

Record = dict[str, Any]


class Entry(NamedTuple):
    """With no key it is a heading or a remark."""

    rows: Sequence[Row]
    key: str | None = None
    record: Record = {}


def entry(key: str, record: Record, gutter: Content, said: Content, right: str = "") -> Entry:
    return Entry([Row(said, gutter, cell(right, "quiet"))], key, record)


def heading(words: str, *, first: bool = False) -> Entry:
    return Entry([Row()] * (not first) + [Row(cell(words).stylize("bold $text-primary"))])


def remark(words: str, tone: Tone = "quiet") -> Entry:
    return Entry([Row(cell(words, tone))])


def when(time: str) -> str:
    """The daemon gives times in the owner's zone."""
    moment = datetime.fromisoformat(time)
    today = datetime.now(moment.tzinfo).date()
    day = "today" if moment.date() == today else f"{moment.day} {moment:%b}"
    if moment.year != today.year and abs((moment.date() - today).days) > 180:
        return f"{day} {moment.year}"
    return f"{day} {moment:%H:%M}" if "T" in time else day


class ListingPage(Page):
    """`entries` fills the list and `details` the pane; `open` is what Enter does."""

    TITLE: ClassVar[str] = ""
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "open", "Open", id="open")]
    DEFAULT_CSS = """
    ListingPage #both { height: 1fr; }
    ListingPage #details { height: 35%; }
    ListingPage #both.wide { layout: horizontal; }
    ListingPage #both.wide #list { width: 4fr; }
    ListingPage #both.wide #details { width: 3fr; height: 1fr; }
    """

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.list, self.pane = Sheet(id="list").add_class("card"), Sheet(id="details")
        self.list.border_title, self.pane.display = self.TITLE, False
        self.skipped = 0
        self._records: dict[str, Record] = {}
        self._from_top = self._moved = self._detailing = False
        self._detailed: str | None = None

    def compose(self) -> ComposeResult:
        yield Container(self.list, self.pane.add_class("card"), id="both")

    def on_resize(self) -> None:
        self.query_one("#both").set_class(self.size.width >= _WIDE, "wide")

    def take_focus(self) -> None:
        self.list.focus()

    async def entries(self) -> Iterable[Entry]:
        raise NotImplementedError

    async def details(self, record: Record) -> Sequence[Row]:
        return ()

    async def open(self, record: Record) -> None:
        await self.read(self.TITLE, await self.details(record))

    @property
    def chosen(self) -> Record:
        """Empty if the cursor is on no record."""
        return self._records.get(self.list.cursor or "", {})

    async def load(self) -> None:
        self.draw(await self.entries())

    def draw(self, entries: Iterable[Entry], *, top: bool = False) -> None:
        entries = list(entries)
        self._records = {each.key: each.record for each in entries if each.key}
        rows = (row._replace(key=each.key) for each in entries for row in each.rows)
        self.list.show(rows, top=top or self._from_top)
        self._from_top = False
        if self.chosen and self._detailed is None and type(self).details is not ListingPage.details:
            # Or the list would be drawn twice, first at the full width.
            self.pane.display = True
        self.on_sheet_moved()

    def start_over(self, skipped: int = 0) -> None:
        self.skipped, self._from_top = skipped, True
        self.reload()

    def windowed(self, entries: Sequence[Entry]) -> list[Entry]:
        """Given up to one more than a window's worth, adds the ways to those before and after."""
        newer = [entry("newer", {}, NOTHING, text("↑ Newer", "quiet"))] * bool(self.skipped)
        older = [entry("older", {}, NOTHING, text("↓ Older", "quiet"))] * bool(entries[WINDOW:])
        shown = f"{self.skipped + 1:,} to {self.skipped + len(entries[:WINDOW]):,}"
        self.list.border_subtitle = shown if newer or older else None
        return [*newer, *entries[:WINDOW], *older]

    def on_sheet_moved(self) -> None:
        self.refresh_bindings()
        self._moved = True
        if not self._detailing:
            self._detailing = True
            self.run_worker(self._show_details())

    async def _show_details(self) -> None:
        """One request at a time, so that a held arrow key does not queue them up."""
        while self._moved:
            self._moved, key, record = False, self.list.cursor, self.chosen
            try:
                rows = await self.details(record) if record else []
            except EquerryError as error:
                rows = [Row(text(error.message, "bad"))]
            self.pane.display = bool(rows) or (self.pane.display and key in _TURNS)
            self.pane.show(rows, top=self._detailed != key)
            self._detailed = key
        self._detailing = False

    def on_sheet_clicked(self, event: Sheet.Clicked) -> None:
        if event.again or self.list.cursor in _TURNS:
            self.action_open()

    def possible(self, record: Record) -> Mapping[str, object]:
        """For the actions that depend on the entry under the cursor, whether each applies."""
        return {}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool({"open": self.list.cursor, **self.possible(self.chosen)}.get(action, True))

    def action_open(self) -> None:
        if turn := _TURNS.get(self.list.cursor or ""):
            self.start_over(max(0, self.skipped + turn * WINDOW))
        elif self.chosen:
            self.act(self.open(self.chosen))

    def act(self, work: Awaitable[object]) -> None:
        """Afterwards the list is fetched anew, and any review that had to wait comes up."""

        async def acting() -> None:
            try:
                await work
            finally:
                self.reload()
                self.frame.approvals.offer()

        self.frame.attempt(acting())

    async def agreed(self, question: str, summary: str, lines: Sequence[str], yes: str) -> bool:
        return await asking.agreed(self.app, questions.confirm(question, summary, lines, yes))

    async def read(self, title: str, rows: Sequence[Row], keys: Mapping[str, str] = {}) -> str:
        """Show rows on the whole screen. Gives the one of `keys` that closed it, if any."""
        return await self.app.push_screen_wait(Reader(title, rows, keys)) or ""


class Reader(ModalScreen[str | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Close")]
    DEFAULT_CSS = """
    Reader .dialog { height: 100%; }
    Reader Sheet { background: $surface; scrollbar-background: $surface; }
    """

    def __init__(self, title: str, rows: Sequence[Row], keys: Mapping[str, str]) -> None:
        super().__init__()
        self._title, self._rows, self._keys = title, rows, keys

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = cell(self._title, width=70)
            yield Sheet(self._rows)
            yield Keys({**self._keys, "↑↓": "scroll", "esc": "close"})

    def on_key(self, event: events.Key) -> None:
        if event.key in self._keys:
            event.stop()
            self.dismiss(event.key)
