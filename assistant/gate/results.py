"""What a caller is told of a call."""

from typing import Any, Literal

from assistant.journal.changes import Entry
from capabilities import web
from capabilities.changes import OPEN, Change
from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.text import some

_LEFT_OUT_NAMED = 20
_PRINTED: tuple[str, ...] = ("output", "data")
_LATER = "This is proposed, and not done yet. The run goes on without it."


class Result(Record):
    status: Literal["ok", "waiting", "error"]
    result: dict[str, Any] | None = None
    change: str | None = None
    error: dict[str, str] | None = None
    # The same in plain words, written by code.
    words: str = ""
    untrusted: tuple[str, ...] = ()

    @classmethod
    def failure(cls, error: EquerryError) -> "Result":
        return cls(status="error", error=error.to_json(), words=error.message)

    @classmethod
    def proposed(cls, change: Change, outlook: str, id: str | None = None) -> "Result":
        words = f"{change.summary}. {outlook}"
        return cls(
            status="ok", result={"status": "proposed", "receipt": words}, change=id, words=words
        )

    @classmethod
    def of_change(cls, entry: Entry) -> "Result":
        """For a change that has come to its end, or a routine's that waits for its review."""
        if entry.status in OPEN:
            return cls.proposed(entry.change, _LATER, entry.id)
        result: dict[str, Any] = {"status": entry.status, "receipt": entry.outcome()}
        if entry.reason:
            result["reason"] = entry.reason
        revision = entry.revision or {}
        if edited := revision.get("edited"):
            result["edited_by_owner"] = edited
        if left := revision.get("left_out"):
            result["left_out_by_owner"] = some(left, _LEFT_OUT_NAMED)
        for receipt in entry.settled:
            result.update(receipt.output)
        words = "\n".join(filter(None, (entry.outcome(), result.get("output"))))
        untrusted = tuple(name for name in _PRINTED if name in result)
        if entry.change.parts[0].server == web.SERVER and result.pop("output", None) is not None:
            # That was the tool's usual answer in words, and the rest is the same as data.
            untrusted = tuple(name for name in entry.settled[0].output if name != "output")
        return cls(status="ok", result=result, change=entry.id, words=words, untrusted=untrusted)
