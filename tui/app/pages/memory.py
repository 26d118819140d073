"""What Equerry remembers: to search, add to, correct and delete."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from capabilities.text import count
from capabilities.trace import Line, outcome_line
from tui.app.form import Field, Form, Values
from tui.app.lines import cell, text
from tui.app.pages.finding import FindingPage
from tui.app.pages.listing import Entry, Record, entry, heading, remark, when
from tui.app.previews.cards import labelled
from tui.app.sheet import Row, rows_of

_KINDS = {"preference": "Preferences", "fact": "Facts", "conversation": "Past conversations"}
_CHOICES = {"fact": "A fact, looked up when needed", "preference": "A preference, always followed"}
_ALL, _HITS = 100_000, 20


class MemoryPage(FindingPage):
    TITLE = "Memory"
    HINT = "Press / to search memories and past conversations"
    FOLLOWS = ("receipt", "forgotten")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "add", "Add", id="memory.add", tooltip="Remember something"),
        Binding("e", "edit", "Edit", id="memory.edit", tooltip="Correct this memory"),
        Binding("x,delete", "delete", "Delete", id="memory.delete", tooltip="Delete this memory"),
    ]

    async def entries(self) -> Iterable[Entry]:
        found = every = await self.link.get("memory", limit=_ALL)
        self.list.border_subtitle = count(len(every), "item") if every else None
        if query := self.wanted:
            hits = []
            if any(map(str.isalnum, query)):
                unfinished = query + "*" * query[-1].isalnum()
                hits = (await self.link.get("memory", "search", query=unfinished, limit=_HITS))[
                    "hits"
                ]
            ids, part = {hit["id"] for hit in hits}, query.casefold()
            found = [each for each in every if each["id"] in ids or part in each["text"].casefold()]
            found += [hit for hit in hits if hit["kind"] == "conversation"]
        entries: list[Entry] = []
        for kind, title in _KINDS.items():
            if some := [self._entry(each) for each in found if each["kind"] == kind]:
                entries += [heading(title, first=not entries), *some]
        empty = "Nothing is remembered yet. Press a to add something."
        return entries or [
            remark("Nothing matches. Press esc twice to see all." if query else empty)
        ]

    def _entry(self, memory: Record) -> Entry:
        doubted = memory["kind"] != "conversation" and not memory["trusted"]
        said = self.lit(cell(memory["text"], width=300))
        return entry(memory["id"], memory, text("▲ " * doubted, "heed"), said, when(memory["date"]))

    async def details(self, record: Record) -> Sequence[Row]:
        marks = {
            "untrusted: it came from outside text": not record["trusted"],
            "stays on this machine": record.get("local_only"),
            "outside the assistant's grants": record.get("withheld"),
            "not in the prompt": record["kind"] == "preference" and not record["in_prompt"],
        }
        marked = "; ".join(filter(marks.get, marks)) if record["kind"] != "conversation" else ""
        fields = {"From": cell(record["source"]), "Note": cell(marked, "heed")}
        return [*rows_of([Line(record["text"])]), Row(), *labelled(fields)]

    def possible(self, record: Record) -> Mapping[str, object]:
        return dict.fromkeys(("edit", "delete"), record.get("kind") in _CHOICES)

    async def open(self, record: Record) -> None:
        if record["kind"] == "conversation":
            await self.frame.chat.open(record["id"])
            return
        fields = _fields(record["text"], record["kind"], record["local_only"])
        fields += [Field("trust", "Trust", False, "Count it as typed by me")] * (
            not record["trusted"]
        )

        async def submit(_: Values) -> object:
            if not form.touched:
                return None
            return await self.link.post("memory", record["id"], "edit", **form.touched)

        self._told(await self.app.push_screen_wait(form := Form("Edit a memory", fields, submit)))

    def action_edit(self) -> None:
        self.action_open()

    def action_add(self) -> None:
        self.act(self._add())

    async def _add(self) -> None:
        form = Form("Remember", _fields(), lambda values: self.link.post("memory", **values))
        self._told(await self.app.push_screen_wait(form))

    def action_delete(self) -> None:
        self.act(self._delete(self.chosen))

    async def _delete(self, memory: Record) -> None:
        if await self.agreed("Delete this?", f"A {memory['kind']}", [memory["text"]], "delete it"):
            self._told(await self.link.post("memory", "delete", ids=[memory["id"]]))

    def _told(self, outcome: Record | None) -> None:
        if outcome:
            said, tone = outcome_line(outcome)
            self.frame.tell(said + " ctrl+z takes that back." * outcome["can_undo"], tone)


def _fields(said: str = "", kind: str = "fact", local_only: bool = False) -> list[Field]:
    return [
        Field("text", "Text", said, "The spare key is with Ada", lines=len(said) > 60),
        Field("kind", "Kind", kind, choices=_CHOICES),
        Field("local_only", "Local only", local_only, "Keep it from remote models and clients"),
    ]
