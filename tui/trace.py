"""One quiet line for each step of a job, for the command and the app alike."""

import json
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from capabilities.text import count, inert, one_line

Tone = Literal["plain", "quiet", "good", "bad", "heed", "strong"]


class Line(NamedTuple):
    """`text` is inert: whatever came from outside has been made safe to show."""

    text: str
    tone: Tone = "plain"


_OUTCOMES: dict[str, tuple[str, Tone]] = {
    "done": ("✓", "good"),
    "undone": ("↩", "good"),
    "rejected": ("✗", "quiet"),
    "cancelled": ("✗", "quiet"),
}


def line_for(event: dict[str, Any]) -> Line | None:
    match event["type"]:
        case "progress" if not event["total"]:
            return Line(f"· {one_line(event['text'])}", "quiet")
        case "model_turn":
            tokens = f"{event['tokens_in']:,} in, {event['tokens_out']:,} out"
            cost = f", ${event['cost']:.4f}" if event["cost"] else ""
            said = f"· {one_line(event['model'])}: {event['seconds']:.1f} s, {tokens}{cost}"
            return Line(said, "quiet") if event["tokens_out"] else None
        case "tool_call":
            given = (
                f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in event["arguments"].items()
            )
            return Line(one_line(f"→ {event['tool']} {' '.join(given)}", 160))
        case "output":
            lines = event["text"].removesuffix("\n").split("\n")
            return Line("\n".join(f"  │ {inert(line)}" for line in lines), "quiet")
        case "tool_result" if "error" in event:
            return Line("  ! " + one_line(event["error"]["message"]), "bad")
        case "tool_result" if "change" not in event:
            return Line(f"  {_gist(event['result'])}, {event['seconds']:.2f} s", "quiet")
        case "change_proposed":
            return Line(one_line(f"? {event['change']} {event['summary']}", 160), "heed")
        case "change_status" if event["status"] == "approved":
            return Line(f"  {event['change']} approved", "quiet")
        case "change_status" if event["status"] not in ("started", "proposed"):
            return outcome_line(event)
    return None


def outcome_line(change: dict[str, Any]) -> Line:
    """What became of a change, in the words of its receipts."""
    mark, tone = _OUTCOMES.get(change["status"], ("!", "bad"))
    return Line(f"{mark} {one_line(change['outcome'], 600)}", tone)


def repeats_receipts(answer: str, outcomes: Iterable[str]) -> bool:
    """Whether an answer says only what the receipts have said already, as a small model's does."""
    for outcome in outcomes:
        answer = answer.replace(outcome, "")
    return not answer.strip()


def _gist(result: dict[str, Any]) -> str:
    if "exit_code" in result:
        return f"exit code {result['exit_code']}, nothing changed"
    if "owed" in result:
        return f"{len(result['owed'])} owed, {len(result['awaited'])} awaited"
    for key in (
        "hits",
        "events",
        "entries",
        "messages",
        "senders",
        "contacts",
        "folders",
        "slots",
        "todos",
        "calendars",
        "commands",
    ):
        if key in result and "body" not in result:
            return count(len(result[key]), "item" if key == "entries" else key[:-1])
    return count(
        len(result.get("text") or result.get("body") or result.get("description") or ""),
        "character",
    )
