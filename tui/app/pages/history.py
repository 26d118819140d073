"""Every change that was answered, with its outcome and a way back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from capabilities.trace import Line, Tone, outcome_line
from capabilities.trace import labelled as with_asker
from tui.app import previews, questions
from tui.app.lines import cell, text
from tui.app.pages.listing import WINDOW, Entry, ListingPage, Record, entry, remark, when
from tui.app.previews.cards import labelled
from tui.app.sheet import Row, rows_of

_STATUSES: dict[str, tuple[str, Tone]] = {
    "done": ("✓ done", "good"),
    "undone": ("↩ undone", "quiet"),
    "approved": ("… held", "heed"),
    "started": ("… started", "heed"),
    "superseded": ("· edited", "quiet"),
    "unknown": ("? unknown", "bad"),
    **{status: (f"✗ {status}", "quiet") for status in ("rejected", "cancelled", "expired")},
}


class HistoryPage(ListingPage):
    TITLE = "History"
    FOLLOWS = ("change_status", "forgotten", "erased")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("u", "undo", "Undo", id="history.undo", tooltip="Take this change back"),
        Binding("s", "settle", "Settle", id="history.settle", tooltip="Say whether it happened"),
        Binding("c", "chat", "Chat", id="history.chat", tooltip="Open its conversation"),
    ]

    async def entries(self) -> Iterable[Entry]:
        changes = await self.link.get("history", limit=WINDOW + 1, offset=self.skipped)
        empty = remark("Nothing has been changed yet. Press ctrl+l, and ask for something.")
        return self.windowed(list(map(_entry, changes))) or [empty]

    async def details(self, record: Record) -> Sequence[Row]:
        change = await self.link.get("changes", record["change"])
        outcome = outcome_line(change)
        undo = "can be undone, with u" if change["can_undo"] else None
        if change["status"] in ("done", "partial"):
            undo = undo or "cannot be undone"
        fields = {
            "Went to" if change["status"] == "done" else "To": ", ".join(change["recipients"]),
            "Asked by": change["client"],
            "Allowed by": change["standing"] and f"the standing approval {change['standing']}",
            "Change": ", ".join(filter(None, (change["change"], undo))),
        }
        printed = change["result"].get("output") or ""
        return [
            *rows_of([outcome]),
            *labelled({label: cell(value) for label, value in fields.items() if value}),
            Row(),
            *previews.rows(change),
            *rows_of([Line(printed.rstrip(), "quiet")] * bool(printed), text("│ ", "quiet")),
        ]

    async def open(self, record: Record) -> None:
        keys = {"u": "undo"} if record["can_undo"] else {}
        if await self.read(record["summary"], await self.details(record), keys):
            await self.frame.approvals.undo(record["change"])

    def possible(self, record: Record) -> Mapping[str, object]:
        unknown = record.get("status") == "unknown"
        return {"undo": record.get("can_undo"), "chat": record.get("job"), "settle": unknown}

    def action_undo(self) -> None:
        self.act(self.frame.approvals.undo(self.chosen["change"]))

    def action_chat(self) -> None:
        self.act(self.frame.chat.open(self.chosen["job"]))

    def action_settle(self) -> None:
        self.act(self._settle(self.chosen))

    async def _settle(self, change: Record) -> None:
        if answer := await self.app.push_screen_wait(questions.settle(change)):
            happened = {"yes": True, "no": False}.get(answer.kind)
            settled = await self.link.post("changes", change["change"], "settle", happened=happened)
            self.frame.tell(*outcome_line(settled))


def _entry(change: Record) -> Entry:
    words, tone = _STATUSES.get(change["status"], (f"! {change['status']}", "bad"))
    summary = cell(with_asker(change), "quiet" if tone == "quiet" else "plain", 300)
    return entry(
        change["change"], change, text(words.ljust(12), tone), summary, when(change["created"])
    )
