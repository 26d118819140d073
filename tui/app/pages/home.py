"""Home: what needs the owner, the day, mail to answer, and what ran. No model is asked."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.widgets import Static

from tui.app.lines import text
from tui.app.pages import PAGES, home_rows
from tui.app.pages.page import Command, Page
from tui.app.sheet import NOTHING, Row, Sheet

# New mail and the passing of time come with no event.
_LOOK_SECONDS = 60
_SEEN = "home-seen"


class _Card(Sheet):
    """The arrows go on into the next card, and only the one in focus shows its cursor."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "across", show=False),
        Binding("right", "across", show=False),
    ]

    def __init__(self, title: str, empty: str = "") -> None:
        super().__init__()
        self.add_class("card")
        self.border_title, self._title, self._empty = title, title, empty

    def fill(self, rows: Iterable[Row]) -> None:
        rows = list(rows) or [Row(text(self._empty, "quiet"), right=NOTHING)]
        if not any(row.key for row in rows):
            # In line with the cards that keep a column for their cursor.
            rows = [row._replace(gutter=Content(" ") + row.gutter) for row in rows]
        self.show(rows)
        self.can_focus = bool(self.keys)
        things = sum(key.split(":")[0] not in ("setup", "page") for key in self.keys)
        self.border_title = self._title + f" · {things}" * (things > 1 and self._title != "Today")

    def is_marked(self, row: Row) -> bool:
        return self.has_focus and super().is_marked(row)

    def _others(self) -> list["_Card"]:
        return list(self.parent.query(_Card)) if self.parent else []

    def action_move(self, step: int) -> None:
        place, cards = self.keys.index(self.cursor) if self.cursor else 0, self._others()
        onward = cards[cards.index(self) :: 1 if step > 0 else -1][1:]
        target = next((card for card in onward if card.keys), None)
        if abs(step) == 1 and not 0 <= place + step < len(self.keys) and target:
            target.point_at(target.keys[0 if step > 0 else -1])
            target.focus()
        else:
            super().action_move(step)

    def action_across(self) -> None:
        cards = self._others()
        cards[cards.index(self) ^ 1].focus()


class HomePage(Page):
    FOLLOWS = (
        *("job_status", "job_waits", "change_proposed", "change_status", "forgotten"),
        *("alert", "alert_cleared", "paused", "resumed", "grant_given", "grant_revoked"),
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open", id="home.open", tooltip="Open the chosen line"),
        Binding("r", "reply", "Reply", id="home.reply", tooltip="Ask for a reply to this mail"),
        Binding("a", "app.go('chat')", "Ask", id="home.ask", tooltip="Go to the conversation"),
    ]
    DEFAULT_CSS = """
    HomePage #greeting { padding: 0 1; }
    HomePage #cards { height: 1fr; }
    .-wide HomePage #greeting { margin: 1 1; }
    .-wide HomePage #cards { layout: grid; grid-size: 2 2; grid-rows: 2fr 3fr; grid-gutter: 0 1;
        padding: 0 1; }
    """
    SCOPED_CSS = False

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._greeting = Static(id="greeting")
        self._cards = (
            _Card("Needs you", "Nothing waits for you."),
            _Card("Today"),
            _Card("Mail to answer", "Nobody is waiting for an answer."),
            _Card("While you were away", "Nothing ran. Routines and reminders show up here."),
        )
        self._home: home_rows.Home = {}
        self._marker: Path | None = None
        self._since: datetime | None = None

    def compose(self) -> ComposeResult:
        yield self._greeting
        yield Container(*self._cards, id="cards")

    def on_mount(self) -> None:
        for card in self._cards:
            card.can_focus = False
        self.set_interval(_LOOK_SECONDS, self._tick)

    def _tick(self) -> None:
        # A request would start a daemon that the owner has stopped.
        if not self.frame.state.trouble:
            self.reload()

    async def load(self) -> None:
        if self._marker is None:
            self._marker = (await self.link.home()).data / _SEEN
            with suppress(OSError):
                self._since = datetime.fromtimestamp(self._marker.stat().st_mtime, UTC)
        self._home = await self.link.get("home", since=self._since and self._since.isoformat())
        with suppress(OSError):
            self._marker.touch()
        self.on_resize()
        if (focused := self.screen.focused) in self._cards and not focused.can_focus:
            self.take_focus()
        self.refresh_bindings()

    def on_resize(self) -> None:
        if not (home := self._home):
            return
        now, wide = datetime.fromisoformat(home["now"]), self.app.size.width >= 100
        part = (
            "morning" if 4 <= now.hour < 12 else "afternoon" if 12 <= now.hour < 18 else "evening"
        )
        day = text(f"  {now:%A} {now.day} {now:%B}", "quiet")
        self._greeting.update(Content.styled(f"Good {part}", "bold $text-accent") + day)
        ran = home_rows.ran(home, self._since, roomy=wide)
        every = home_rows.needs(home), home_rows.events(home), home_rows.mail(home), ran
        for card, rows in zip(self._cards, every, strict=True):
            card.fill(rows)
        wants = [card.height_at(self.size.width) + 1 for card in self._cards]
        for card, height in zip(self._cards, shares(wants, self.size.height - 1), strict=True):
            card.styles.height = "100%" if wide else height

    @property
    def _chosen(self) -> tuple[str, str]:
        key = next((card.cursor for card in self._cards if card.has_focus), None)
        kind, _, id = (key or "").partition(":")
        return kind, id

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"open": bool(self._chosen[0]), "reply": self._chosen[0] == "mail"}.get(action, True)

    def commands(self) -> Iterable[Command]:
        yield Command("Set up", "A model, a folder, mail, a calendar", self.frame.guide)

    def on_sheet_clicked(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        self.frame.attempt(self._open(*self._chosen))

    async def _open(self, kind: str, id: str) -> None:
        frame = self.frame
        if kind in ("mail", "event"):
            frame.view(kind, id)
        elif kind == "change":
            frame.approvals.review(id)
        elif kind == "job":
            await frame.chat.open(id)
        elif kind == "setup":
            frame.guide(id)
        elif kind == "resume":
            await self.link.post("resume")
        elif kind:
            about = "sources" if id.startswith("source") else "jobs"
            page = {"unknown": "history", "alert": about}.get(kind, id)
            if any(each.name == page for each in PAGES):
                await frame.go(page)

    def action_reply(self) -> None:
        # By its id: its subject would count as typed by the owner.
        self.frame.attempt(self.frame.chat.draft(f"Reply to the mail {self._chosen[1]}: "))


def shares(wants: list[int], room: int) -> list[int]:
    """Each gets what it wants, or as much as the others. What is over sets them apart."""
    given = [0] * len(wants)
    for spare in (0, 1):
        while short := [n for n, want in enumerate(wants) if given[n] < want + spare]:
            if spare and room - sum(given) < len(short):
                break
            for n in short[: max(room - sum(given), 0)]:
                given[n] += 1
            if sum(given) >= room:
                break
    return given
