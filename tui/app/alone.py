"""The review by itself, for `equerry review`: the preview first, and then the outcome."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from assistant.client import Client
from capabilities.errors import EquerryError
from capabilities.text import count, inert, one_line
from capabilities.trace import Line, outcome_line
from tui import waiting_for
from tui.app import asking, themes
from tui.app.keys import Keys
from tui.app.link import Link, in_thread
from tui.app.passphrase import Passphrase
from tui.app.review import Answer, Change
from tui.app.sheet import Sheet, rows_of

_RETRY_SECONDS = 2


class ReviewApp(App[None]):
    """It stays open until the owner closes it, as its terminal may close with it."""

    TITLE = "Equerry"
    CSS_PATH = "app.tcss"
    CSS = "#outcome { height: 100%; } #outcome Sheet { margin-top: 1; }"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,escape,q", "close"),
        Binding("u", "undo"),
        Binding("ctrl+z", "undo"),
        Binding("o,ctrl+o", "others"),
    ]

    def __init__(self, connect: Callable[[], Client], id: str | None) -> None:
        super().__init__()
        self.link = Link(connect, lambda again: self.push_screen_wait(Passphrase(again=again)))
        self._connect, self._id = connect, id
        self._subject: waiting_for.Subject = {}
        self._waiting: list[Change] = []
        # Those that were answered or put off here, and what has become of the former.
        self._passed: set[str] = set()
        self._outcomes: dict[str, Change] = {}
        self._trouble: list[Line] = []
        self._asking = self._looked = False
        self._looking = asyncio.Lock()
        self._sheet, self._keys = Sheet(), Keys()
        for theme in themes.THEMES:
            self.register_theme(theme)
        self.theme = themes.DARK.name

    def compose(self) -> ComposeResult:
        with Vertical(id="outcome", classes="card") as box:
            box.border_title = "Equerry"
            yield from (self._sheet, self._keys)

    async def on_load(self) -> None:
        with suppress(EquerryError):
            self.theme = themes.remembered(await self.link.home())

    def on_mount(self) -> None:
        self.add_class("-review-only")
        self.run_worker(self._follow())

    @property
    def said(self) -> list[Line]:
        """How things stand."""
        lines = [line for change in self._outcomes.values() for line in _outcome(change)]
        if mine := [each for each in self._mine if each["change"] not in self._outcomes]:
            lines.append(Line(f"Still waiting: {count(len(mine), 'change')}.", "heed"))
        elif not lines and self._looked:
            lines = waiting_for.why_not(self._subject)
        elif "goal" in self._subject and self._subject["status"] != "succeeded":
            lines += waiting_for.state_of(self._subject)
        return [*lines, *self._trouble]

    @property
    def _mine(self) -> list[Change]:
        return waiting_for.among(self._waiting, self._subject)

    @property
    def _undoable(self) -> list[str]:
        """Held mail first: it cannot wait."""
        held = [id for id, change in self._outcomes.items() if change["status"] == "approved"]
        return held or [id for id, change in self._outcomes.items() if change["can_undo"]][-1:]

    async def _follow(self) -> None:
        while True:
            try:
                after, self._trouble = (await self.link.get("status"))["seq"], []
                await self._look()
                async with aclosing(self.link.events(after)) as events:
                    async for event in events:
                        if event["type"] in ("change_proposed", "change_status", "job_status"):
                            self._note(event)
            except EquerryError as error:
                self._trouble = [Line(inert(error.message), "bad")]
                self._draw()
                if error.code != "unavailable":
                    return
            await asyncio.sleep(_RETRY_SECONDS)

    def _note(self, event: Change) -> None:
        if (known := self._outcomes.get(event.get("change") or "")) and "outcome" in event:
            known |= {"status": event["status"], "outcome": event["outcome"]}
            if event["status"] == "proposed":
                # A held mail is asked about anew after a restart.
                self._passed.discard(self._outcomes.pop(event["change"])["change"])
        self.run_worker(self._reporting(self._look()), group="look", exclusive=True)

    async def _look(self) -> None:
        async with self._looking:
            self._subject = await in_thread(lambda: waiting_for.subject(self._connect(), self._id))
            self._waiting, self._looked = await self.link.get("approvals"), True
        self._draw()
        await asking.withdraw(self, {each["change"] for each in self._waiting})
        if self._queue and not self._asking and len(self.screen_stack) == 1:
            self._asking = True
            self.run_worker(self._reporting(self._ask()))

    @property
    def _queue(self) -> list[Change]:
        return [c for c in self._mine if c["change"] not in self._passed and not c["more_to_come"]]

    async def _ask(self) -> None:
        answer = Answer("again")
        try:
            while queue := asking.ordered(self._queue, next(iter(answer.changes), None)):
                together = answer.kind != "revised"
                answer = await asking.decide(self, self.link, queue, together=together)
                if answer.kind not in ("again", "revised"):
                    self._passed.update(answer.changes)
                if answer.kind == "yes":
                    await self.link.unlock()
                if answer.kind in ("yes", "no"):
                    for id in answer.changes:
                        self._outcomes[id] = await self.link.get("changes", id)
                    self.run_worker(self._reporting(self._send(answer)))
                await self._look()
        except EquerryError:
            self._passed.update(each["change"] for each in self._mine)
            raise
        finally:
            self._asking = False

    async def _send(self, answer: Answer) -> None:
        try:
            ended = await asking.send(self.link, answer)
        except EquerryError:
            for id in answer.changes:
                del self._outcomes[id]
            raise
        self._outcomes |= {each["change"]: each for each in ended}

    async def _reporting(self, work: Awaitable[object]) -> None:
        try:
            await work
        except EquerryError as error:
            self._trouble = [Line(inert(error.message), "bad")]
        self._draw()

    def _draw(self) -> None:
        self._sheet.show(rows_of(self.said))
        keys = {"enter": "close"}
        if undoable := self._undoable:
            held = self._outcomes[undoable[0]]["status"] == "approved"
            keys["u"] = "stop it" if held else "undo" + " the last" * (len(self._outcomes) > 1)
        if others := [each for each in self._waiting if each["change"] not in self._outcomes]:
            keys["o"] = f"review {count(len(others), 'waiting change')}"
        self._keys.show(keys)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("close", "undo", "others") or len(self.screen_stack) == 1

    def action_close(self) -> None:
        """Not between a yes and its sending, or the Enter that habit adds would lose it."""
        if not self._asking and all(c["status"] != "proposed" for c in self._outcomes.values()):
            self.exit()

    def action_undo(self) -> None:
        async def undo() -> None:
            for id in self._undoable:
                await asking.undo(self, self.link, id)
                self._outcomes[id] = await self.link.get("changes", id)
            await self._look()

        self.run_worker(self._reporting(undo()))

    def action_others(self) -> None:
        if self._waiting:
            self._id, self._trouble = self._id if self._mine else None, []
            self._passed = set(self._outcomes)
            self.run_worker(self._reporting(self._look()))


def _outcome(change: Change) -> list[Line]:
    said = outcome_line(change)
    if change["status"] in ("proposed", "started"):
        said = Line("… Under way.", "quiet")
    elif change["status"] == "approved":
        said = Line(f"… Held for now, and u stops it. {one_line(change['outcome'])}", "heed")
    return [Line(one_line(change["summary"], 300), "strong"), said, Line("")]
