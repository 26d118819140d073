"""The front desks with their figures, and each caller's record and conversation."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from capabilities.trace import Line
from tui import desks as words
from tui.app.form import Field, Form, Values
from tui.app.lines import cell, text
from tui.app.pages.listing import WINDOW, Entry, ListingPage, Record, entry, heading, remark, when
from tui.app.sheet import Row, rows_of

_JOBS_SHOWN = 50


class DesksPage(ListingPage):
    TITLE = "Desks"
    FOLLOWS = (
        *("desk_message", "desk_decision", "desk_switched", "desk_taken"),
        *("change_proposed", "change_status", "forgotten"),
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "review", "Review", id="desks.review", tooltip="Open what waits for a yes"),
        Binding("r", "reply", "Reply", id="desks.reply", tooltip="Answer in your own words"),
        Binding("t", "take", "Take over", id="desks.take", tooltip="Keep the desk out of it"),
        Binding("g", "give", "Give back", id="desks.give", tooltip="Let the desk answer again"),
    ]

    async def entries(self) -> Iterable[Entry]:
        desks, callers = await asyncio.gather(
            self.link.get("desks"), self.link.get("callers", limit=WINDOW)
        )
        entries: list[Entry] = []
        for desk in desks:
            title, *about = words.summary(desk)
            entries.append(heading(title.text, first=not entries))
            entries.append(Entry([Row(text(line.text.strip(), line.tone)) for line in about]))
            entries += (_entry(each) for each in callers if each["desk"] == desk["desk"])
        names = [desk["desk"] for desk in desks]
        if others := [_entry(each) for each in callers if each["desk"] not in names]:
            entries += [heading("With no desk", first=not entries), *others]
        return entries or [remark("There is no front desk. See `equerry desk --help`.")]

    async def details(self, record: Record) -> Sequence[Row]:
        """The latest exchange comes first, as the pane may be short."""
        caller = await self.link.get("callers", record["conversation"], limit=_JOBS_SHOWN)
        rows = list(rows_of(words.record(caller)))
        for job in reversed(dict.fromkeys(each["job"] for each in caller["said"])):
            said = [each for each in caller["said"] if each["job"] == job]
            rows += [Row(), *_rows(said)]
        return rows

    async def open(self, record: Record) -> None:
        caller = await self.link.get("callers", record["conversation"], limit=1000)
        rows = [*rows_of(words.record(caller)), Row(), *_rows(caller["said"])]
        await self.read(words.name(caller), rows)

    def possible(self, record: Record) -> Mapping[str, object]:
        return {
            "review": record.get("waiting"),
            "reply": record and not record["opted_out"],
            "take": record and not record["taken"],
            "give": record.get("taken"),
        }

    def action_review(self) -> None:
        self.frame.approvals.review(self.chosen["waiting"][0])

    def action_take(self) -> None:
        self.act(self.link.post("callers", self.chosen["conversation"], "take"))

    def action_give(self) -> None:
        self.act(self.link.post("callers", self.chosen["conversation"], "release"))

    def action_reply(self) -> None:
        self.act(self._reply(self.chosen))

    async def _reply(self, caller: Record) -> None:
        async def propose(values: Values) -> object:
            return await self.link.post("callers", caller["conversation"], "reply", **values)

        fields = [Field("text", "", lines=True)]
        # Its review then comes up as any other does.
        await self.app.push_screen_wait(
            Form(f"Reply to {words.name(caller)}", fields, propose, "preview")
        )


def _rows(said: list[Record]) -> Iterator[Row]:
    """The bar stays beside a text that wraps."""
    for line in words.transcript(said):
        if line.text.startswith(words.BAR):
            yield from rows_of([Line(line.text.removeprefix(words.BAR))], text(words.BAR, "quiet"))
        else:
            yield from rows_of([line])


def _entry(caller: Record) -> Entry:
    state = words.state(caller)
    said = cell(f"{words.name(caller)}: {caller['last']}", width=200)
    mark = text(f"{state} " if state else "", "heed" if caller["waiting"] else "quiet")
    return entry(caller["conversation"], caller, mark, said, when(caller["time"]))
