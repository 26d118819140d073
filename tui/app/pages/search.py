"""One search over mail, files and events, as the owner types. No model takes part."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from capabilities.errors import EquerryError
from tui.app.lines import cell, text
from tui.app.pages.finding import FindingPage
from tui.app.pages.listing import Entry, Record, entry, heading, remark, when
from tui.app.sheet import NOTHING, Row

_KINDS = {"mail": "Mail", "file": "Files", "event": "Events"}
_MANY = 99
_INDENT = Content("  ")


class SearchPage(FindingPage):
    TITLE = "Results"
    HINT = "Search mail, files and events"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+g", "ask", "Ask", id="search.ask", tooltip="Put these words to the assistant")
    ]

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._found: dict[str, list[Record]] = {}
        # The kind of which the owner has asked to see more.
        self._widened: str | None = None

    def take_focus(self) -> None:
        self.line.focus()

    def on_input_changed(self) -> None:
        self._widened = None

    async def load(self) -> None:
        """Each kind is drawn as it comes, so that a slow account holds up no other."""
        if self.wanted:
            await asyncio.gather(*(self._search(kind, self.wanted) for kind in _KINDS))
        else:
            self._found = {}
        self.draw(self._entries(whole=True))

    async def _search(self, kind: str, query: str) -> None:
        # So many of each that all three kinds show at once.
        limit = _MANY if kind == self._widened else max(2, (self.size.height - 13) // 6)
        try:
            self._found[kind] = await self.link.get("search", query=query, kind=kind, limit=limit)
        except EquerryError as error:
            self._found[kind] = [{"hits": [], "more": False, "trouble": error.message}]
        # Until the owner moves it, the cursor is on the first result, whichever came first.
        self.draw(self._entries(whole=False), top=self.list.cursor in self.list.keys[:1])

    def _entries(self, *, whole: bool) -> Iterable[Entry]:
        entries: list[Entry] = []
        for kind, title in _KINDS.items():
            if found := [
                each for part in self._found.get(kind, ()) for each in self._of(kind, part)
            ]:
                entries += [heading(title, first=not entries), *found]
        if entries:
            return entries
        if not self.wanted:
            return [remark("Type a few letters. ↑↓ choose, enter opens, esc leaves the line.")]
        if not whole:
            return [remark("Searching…")]
        if not any(self._found.values()):
            return [remark("There is nothing to search yet. Press esc, then 8, to add a source.")]
        return [remark("Nothing has all those words. Try fewer, or press ctrl+g to ask.")]

    def _of(self, kind: str, found: Record) -> Iterator[Entry]:
        if found["trouble"]:
            yield remark(f"! {found['trouble']}", "bad")
        for hit in found["hits"]:
            title, beside = hit["title"], hit["remark"] or ""
            if kind == "file":
                beside, _, title = title.rpartition("/")
            first = self.lit(cell(title.strip() or "(no title)", "strong", 60))
            first += text("  ") + self.lit(cell(beside, "quiet", 200))
            rows = [Row(first, right=cell(when(hit["date"]) if hit["date"] else "", "quiet"))]
            if hit["snippet"]:
                rows.append(Row(self._near_the_words(hit["snippet"]), _INDENT, NOTHING))
            yield Entry(rows, f"{kind} {hit['id']}", {"kind": kind, "id": hit["id"]})
        if found["more"] and kind != self._widened:
            yield entry(f"more {kind}", {"kind": kind}, NOTHING, text("More…", "quiet"))
        elif found["more"]:
            yield remark("There are more. Add a word.")

    def _near_the_words(self, snippet: str) -> Content:
        whole = cell(snippet, "quiet")
        lit = self.lit(whole)
        first = min((span.start for span in lit.spans[len(whole.spans) :]), default=0)
        start = whole.plain.rfind(" ", 0, max(first - 20, 0)) + 1 if first > 45 else 0
        return text("…" * bool(start), "quiet") + lit[start:]

    async def open(self, record: Record) -> None:
        self._widened = record["kind"]

    def action_open(self) -> None:
        if "id" in self.chosen:
            self.frame.view(self.chosen["kind"], self.chosen["id"])
        else:
            super().action_open()

    def possible(self, record: Record) -> Mapping[str, object]:
        return {"ask": self.wanted}

    async def action_ask(self) -> None:
        await self.frame.chat.draft(self.wanted)
