"""One quiet line for each step of a job, the same on every screen."""

import json
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from capabilities.jobs import PIPED, TRIGGER
from capabilities.text import count, inert, one_line, some

Tone = Literal["plain", "quiet", "good", "bad", "heed", "strong"]


class Line(NamedTuple):
    """`text` is inert: whatever came from outside has been made safe to show."""

    text: str
    tone: Tone = "plain"


_OUTCOMES: dict[str, tuple[str, Tone]] = {
    "done": ("✓", "good"),
    "undone": ("↩", "good"),
    "approved": ("·", "heed"),
    "rejected": ("✗", "quiet"),
    "cancelled": ("✗", "quiet"),
    "expired": ("✗", "quiet"),
    "superseded": ("·", "quiet"),
}
_UNDER_WAY = ("proposed", "approved", "started")
_RECEIPT_LINES = 20


def line_for(event: dict[str, Any]) -> Line | None:
    match event["type"]:
        case "progress" if not event["total"]:
            return Line(f"· {one_line(event['text'])}", "quiet")
        case "model_turn" if event.get("aside") == "item":
            return None
        case "tool_call" | "tool_result" if "/" in (event.get("call") or ""):
            # One of many items, which `item_done` sums up.
            return None
        case "item_done":
            found = event["finding"]
            said = f"{found['label']}: {found['trouble'] or found['text'] or 'nothing'}"
            return Line(f"  {one_line(said, 160)}", "bad" if found["trouble"] else "quiet")
        case "plan":
            steps = (f"  {n}. {one_line(step)}" for n, step in enumerate(event["steps"], 1))
            return Line("\n".join(["Plan:", *steps]), "strong")
        case "model_trouble":
            return Line(f"· {one_line(event['text'])}", "heed")
        case "job_reply":
            return Line(one_line(f"· you replied: {event['text']}", 160), "quiet")
        case "job_steered":
            return Line(one_line(f"· you added: {event['text']}", 160), "quiet")
        case "model_turn":
            tokens = f"{event['tokens_in']:,} in, {event['tokens_out']:,} out"
            cost = f", ${event['cost']:.4f}" if event["cost"] else ""
            who = event["model"] + (f" ({event['aside']})" if "aside" in event else "")
            said = f"· {one_line(who)}: {event['seconds']:.1f} s, {tokens}{cost}"
            return Line(said, "quiet") if event["tokens_out"] else None
        case "tool_call":
            given = (
                f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in event["arguments"].items()
            )
            holder = event.get("caller", {}).get("holder", "assistant")
            by = f"[{holder}] " * (holder != "assistant")
            return Line(one_line(f"→ {by}{event['tool']} {' '.join(given)}", 160))
        case "client_seen":
            return Line(one_line(f"· {event['client']} connected to {event['server']}"), "heed")
        case "server_changed" if event["tools"]:
            said = f"· {event['server']} has changed; disabled: {some(event['tools'])}"
            return Line(
                one_line(f"{said}. See `equerry servers review {event['server']}`."), "heed"
            )
        case "summary":
            return Line(f"· summarised {count(event['jobs'], 'earlier job')}", "quiet")
        case "skill_loaded":
            return Line(f"· using the skill {one_line(event['skill'])}", "quiet")
        case "passphrase_wrong":
            return Line("· a wrong approval passphrase was given", "bad")
        case "output":
            lines = event["text"].removesuffix("\n").split("\n")
            return Line("\n".join(f"  │ {inert(line)}" for line in lines), "quiet")
        case "tool_result" if event.get("tool") == PIPED:
            return Line(f"· {event['words']}", "quiet")
        case "tool_result" if event.get("tool") == TRIGGER:
            return Line(f"· set off by {count(len(event['result']['items']), 'item')}", "quiet")
        case "would_propose":
            return Line(one_line(f"? would propose: {event['summary']}", 160), "heed")
        case "tool_result" if event.get("result", {}).get("status") == "proposed":
            return None
        case "tool_result" if "error" in event:
            return Line("  ! " + one_line(event["error"]["message"]), "bad")
        case "tool_result" if event["tool"] == "mail_voice":
            shown = count(len(event["result"]["examples"]), "sent mail")
            return Line(f"· your voice, from {shown}", "quiet")
        case "tool_result" if "change" not in event and not event["tool"].startswith("job_"):
            return Line(f"  {_gist(event['result'])}, {event['seconds']:.2f} s", "quiet")
        case "desk_message" if event["text"]:
            return Line(one_line(f"· {event['sender']}: {event['text']}", 160), "quiet")
        case "desk_decision":
            said = ": ".join(filter(None, (event["outcome"], event["topic"])))
            return Line(one_line(f"· {said}" + f". “{event['say']}”" * event["spoken"], 200))
        case "telegram_paired":
            return Line(one_line(f"· Telegram is paired with {event['name']}"), "heed")
        case "paused" | "resumed":
            return Line(f"· {event['type']}", "heed")
        case "change_proposed":
            return Line(one_line(f"? {event['change']} {event['summary']}", 160), "heed")
        case "change_status" if event.get("postponed"):
            return outcome_line(event)
        case "change_status" if event["status"] == "approved":
            by = f" by the standing approval {event['standing']}" if "standing" in event else ""
            return Line(f"  {event['change']} approved{by}", "quiet")
        case "change_status" if event["status"] not in ("started", "proposed"):
            return outcome_line(event)
    return None


def is_said(event: dict[str, Any]) -> bool:
    """Whether it holds a model's words to the owner, and not those of a step on the side."""
    return event["type"] == "model_turn" and "aside" not in event


def question_lines(wait: dict[str, Any]) -> list[Line]:
    """The model's words are set off by a bar, so that none of them can pass for ours."""
    heading = "The model asks:" if wait["kind"] == "question" else "The model asks for your review:"
    said = [*inert(wait["text"]).split("\n"), *(f"- {one_line(each)}" for each in wait["choices"])]
    return [Line(heading, "heed"), *(Line(f"│ {line}") for line in said)]


def outcome_line(change: dict[str, Any]) -> Line:
    """What became of a change, in the words of its receipts."""
    mark, tone = _OUTCOMES.get(change["status"], ("!", "bad"))
    return Line(f"{mark} {one_line(change['outcome'], 600)}", tone)


def labelled(change: dict[str, Any]) -> str:
    """Its summary, after the client that asked for it and the rule that allowed it, if any."""
    labels = (change.get("client"), change.get("standing"))
    return "".join(f"[{label}] " for label in labels if label) + str(change["summary"])


def repeats_receipts(answer: str, outcomes: Iterable[str]) -> bool:
    """Whether an answer says only what the receipts have said already, as a small model's does."""
    for outcome in outcomes:
        answer = answer.replace(outcome, "")
    return not answer.strip()


def receipt_lines(receipt: str) -> list[Line]:
    lines = [one_line(line, 600) for line in receipt.split("\n") if line]
    if (more := len(lines) - _RECEIPT_LINES) > 1:
        lines[_RECEIPT_LINES:] = [f"and {more:,} more; see `equerry history`."]
    if lines[1:]:
        return [Line("Receipt:", "strong"), *(Line(f"  {line}") for line in lines)]
    return [Line(f"Receipt: {line}", "quiet") for line in lines]


class Outcomes:
    """Follows a job's events, so that its receipt comes last without being said twice running."""

    def __init__(self) -> None:
        self._all: list[str] = []
        self._since_words: list[str] = []

    def repeated_by(self, answer: str) -> bool:
        return repeats_receipts(answer, self._all)

    def receipt_after(self, event: dict[str, Any]) -> list[Line]:
        if event["type"] == "change_status" and event["status"] not in _UNDER_WAY:
            self._all.append(event["outcome"])
            self._since_words.append(event["outcome"])
        elif event["type"] == "text" or (is_said(event) and not self.repeated_by(event["text"])):
            self._since_words = []
        elif event["type"] == "job_status" and (receipt := event.get("receipt")):
            just_said, self._since_words = self._since_words, []
            return [] if repeats_receipts(receipt, just_said) else receipt_lines(receipt)
        return []


def _gist(result: dict[str, Any]) -> str:
    if "exit_code" in result:
        return f"exit code {result['exit_code']}, nothing changed"
    if isinstance(work := result.get("work"), dict) and isinstance(work.get("checks"), dict):
        checks = (f", {name} {state}" for name, state in work["checks"].items())
        return one_line(f"+{work.get('added')} -{work.get('removed')}{''.join(checks)}", 100)
    if {"value", "exact"} <= result.keys():
        return one_line(f"{result['value']} {result.get('unit', '')}", 60)
    if "analysis" in result:
        return one_line(str(result["analysis"]), 100).rstrip(".")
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
        "rows",
        "tables",
        "days",
        "runs",
    ):
        if isinstance(result.get(key), list) and "body" not in result:
            return count(len(result[key]), "item" if key == "entries" else key[:-1])
    return count(
        len(result.get("text") or result.get("body") or result.get("description") or ""),
        "character",
    )
