"""A change is what the owner says yes to; a receipt is what then happened."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from capabilities.facts import Facts
from capabilities.records import Record

Outcome = Literal["done", "partial", "failed", "stale", "unknown"]
Status = (
    Outcome
    | Literal["proposed", "approved", "started", "undone", "rejected", "expired", "superseded"]
    | Literal["cancelled"]
)

OPEN: tuple[Status, ...] = ("proposed", "approved", "started")

# Every step a change may take. Nothing leads back to `started`, which is why an effect happens
# at most once.
STEPS: dict[Status, tuple[Status, ...]] = {
    "proposed": ("approved", "rejected", "expired", "superseded", "cancelled"),
    "approved": ("started", "cancelled", "proposed"),
    "started": ("done", "partial", "failed", "stale", "unknown"),
    "unknown": ("done", "partial", "failed"),
    "done": ("undone",),
    "partial": ("undone",),
    "undone": ("done", "partial"),
}


class Part(Record):
    """One effect, applied by one server to one version of one target."""

    server: str
    action: str
    sources: tuple[str, ...] = Field(min_length=1)
    # For a part in an account, its identity when the preview was drawn.
    account: str | None = None
    target: str
    # A hash of the target's content, or None if the target must not exist.
    version: str | None = None
    payload: dict[str, Any] = {}
    recipients: tuple[str, ...] = ()
    undoable: bool = True
    # The target of an earlier part of the same change, whose receipt's output this one needs.
    after: str | None = None
    facts: Facts = Facts()
    # The grant that it needs: a read that asks, such as a fetch from a new host, changes nothing.
    access: Literal["read", "change"] = Field(default="change", exclude_if=lambda a: a == "change")


_ORIGINS = {
    "typed": "typed by you",
    "listed": "on the list that you named",
    "own": "your own address",
    "written": "you have written to them before",
    "answered": "in the header of what this answers",
    "caller": "they wrote to this desk, or called it",
    "kept": "there already",
    "header": "seen only in a header of {}",
    "text": "seen only in the text of {}",
    "model": "written by the model, and in nothing that you typed or that it read",
}


class Origin(Record):
    """Where a recipient, a guest, a link or a host came from."""

    what: str
    kind: Literal[
        "typed", "listed", "own", "written", "answered", "caller", "kept", "header", "text", "model"
    ]
    # The mail, file or event. For someone who is answered, what else has been read.
    where: str = ""
    warned: bool = False

    @property
    def words(self) -> str:
        if self.kind == "answered" and self.where:
            return f"you have never written to them, and the model has also read {self.where}"
        return _ORIGINS[self.kind].format(self.where)


class Change(Record):
    """An ordered list of parts, with a preview drawn by code."""

    summary: str
    preview: str
    format: Literal["diff", "mail", "event", "command", "message", "list"] = "list"
    parts: tuple[Part, ...] = Field(min_length=1)
    warnings: tuple[str, ...] = ()
    # The gate adds these two. Its concerns are among the warnings as well.
    origins: tuple[Origin, ...] = ()
    concerns: tuple[str, ...] = ()

    @property
    def undoable(self) -> bool:
        return all(part.undoable for part in self.parts)

    @property
    def only_reads(self) -> bool:
        return all(part.access == "read" for part in self.parts)

    @property
    def recipients(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(who for part in self.parts for who in part.recipients))

    def in_running_order(self) -> "Change":
        """Irreversible parts go last, so that an earlier failure can still stop them."""
        parts = tuple(sorted(self.parts, key=lambda part: not part.undoable))
        return self.model_copy(update={"parts": parts})


class Receipt(Record):
    """What became of one part, read back from the disk or the server."""

    status: Outcome
    text: str
    output: dict[str, Any] = {}
    inverse: Change | None = None


def outcome_of(change: Change, receipts: Sequence[Receipt]) -> Outcome:
    """The outcome of a whole change, given the receipts of the parts that were tried."""
    statuses = [receipt.status for receipt in receipts]
    if "unknown" in statuses:
        return "unknown"
    if statuses == ["done"] * len(change.parts):
        return "done"
    if "done" in statuses or "partial" in statuses:
        return "partial"
    return statuses[-1] if statuses else "failed"


def inverse_of(
    change: Change, receipts: Sequence[Receipt], applied: Sequence[Part] = ()
) -> Change | None:
    """The change that takes back whatever the receipts say can be taken back, newest first.

    `applied` are the parts that an earlier, unfinished undo has done already.
    """
    inverses = [
        receipt.inverse
        for receipt in reversed(receipts)
        if receipt.inverse and not all(part in applied for part in receipt.inverse.parts)
    ]
    if not inverses:
        return None
    staying = [r.text for r in receipts if r.status in ("done", "partial") and not r.inverse]
    return Change(
        summary=f"Undo: {change.summary}",
        preview="\n".join(inverse.preview for inverse in inverses),
        format=inverses[0].format,
        parts=tuple(part for inverse in inverses for part in inverse.parts),
        warnings=tuple(f"This part cannot be undone: {text}" for text in staying),
    )
