"""Conversations, customer records and figures, all read from the journal, so `forget` reaches
them."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from statistics import median
from typing import Any

from assistant.channels.heard import Heard
from assistant.desks.decision import Decision
from assistant.journal import Journal
from assistant.journal.jobs import Job
from capabilities.messages import TEMPLATE
from capabilities.records import Record
from capabilities.text import one_line

_AUTOMATIC = ("answered", "booking")


class Said(Record):
    """One entry of a conversation."""

    job: str
    time: str
    # `caller`, `desk` or `owner`; or `note`, for what nobody said.
    who: str
    text: str
    channel: str
    # Of a caller's message, what the desk made of it.
    outcome: str | None = None
    topic: str | None = None
    # Of a text or a change to a booking.
    change: str | None = None
    status: str | None = None


_NOTES = {
    "ring": "They call.",
    "silence": "They say nothing.",
    "missed": "Nobody took the call.",
    "undelivered": "A text did not arrive: ",
}


def said(journal: Journal, jobs: Sequence[Job]) -> Iterator[Said]:
    for job in jobs:
        if not (heard := Heard.by(journal, job.id)):
            continue
        decision = Decision.by(journal, job.id)
        at: dict[str, Any] = {"job": job.id, "time": job.created, "channel": heard.channel}
        made = decision.model_dump(include={"outcome", "topic"}) if decision else {}
        if note := _NOTES.get(heard.kind):
            yield Said(who="note", text=note + heard.text, **at)
        elif heard.kind != "reply":
            yield Said(who="caller", text=heard.text, **at, **made)
        if decision and decision.spoken:
            yield Said(who="desk", text=decision.say, **at)
        for entry in journal.changes.of_job(job.id):
            part, state = entry.change.parts[0], {"change": entry.id, "status": entry.status}
            if entry.change.format != "message":
                yield Said(who="note", text=entry.change.summary, **at, **state)
            elif entry.status != "superseded":
                who = "desk" if part.action == TEMPLATE else "owner"
                way = {"channel": "sms"} if heard.call else {}
                yield Said(who=who, text=part.payload["text"], **at | way, **state)


def spoken_lines(journal: Journal, jobs: Sequence[Job]) -> list[str]:
    """What both sides have heard, for a model to draft from."""
    return [
        f"{'Customer' if each.who == 'caller' else 'You'}: {one_line(each.text, 300)}"
        for each in said(journal, jobs)
        if each.who != "note" and each.status in (None, "done")
    ]


def customer(journal: Journal, jobs: Sequence[Job]) -> dict[str, Any]:
    """What these jobs of one conversation have learnt. Later words replace earlier ones."""
    record: dict[str, Any] = {"number": "", "name": "", "fields": {}, "quote": "", "last": ""}
    for job in jobs:
        if heard := Heard.by(journal, job.id):
            record |= {"number": heard.sender, "channel": heard.channel, "line": heard.line}
            record |= {"time": job.created, "name": heard.name or record["name"]}
            record |= {"last": heard.text} if heard.text and heard.kind != "reply" else {}
        if (decision := Decision.by(journal, job.id)) and (state := decision.state).fields:
            record |= {"fields": state.fields, "quote": state.total}
            record["name"] = state.fields.get("name", record["name"])
    return record


def figures(journal: Journal, desk: str, since: datetime) -> dict[str, Any]:
    """Over the messages and turns of calls. An opt-out is not one of them."""
    handled = journal.desks.handled(desk, since)
    seconds = [each.seconds for each in handled if each.seconds is not None]

    def share(*outcomes: str) -> float | None:
        among = sum(each.outcome in outcomes for each in handled)
        return round(among / len(handled), 3) if handled else None

    return {
        "messages": len(handled),
        "response_seconds": round(median(seconds), 2) if seconds else None,
        "automation_rate": share(*_AUTOMATIC),
        "escalation_rate": share("escalated"),
        "cost": journal.desks.use(desk, since).cost,
    }
