"""Rebuilds a conversation from the journal. The loop remembers nothing else between steps."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from typing import Any

from assistant.gate.calls import Result
from assistant.jobs import steering
from assistant.jobs.thread import Thread
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.models.protocol import Exchange, Returned, Step, ToolCall, Turn
from capabilities.errors import EquerryError
from capabilities.jobs import PIPED

REMEMBERED_JOBS = 20


def latest(journal: Journal, thread: Thread, zone: tzinfo) -> tuple[Exchange, bool]:
    """A thread so far, and whether its last turn came from a remote model."""
    exchange, turns = _read(journal, thread.job, zone, thread.model, thread.id)
    goal = journal.events.clean(thread.goal)
    return replace(exchange, goal=goal), bool(turns and turns[-1].get("remote"))


def exchange_of(journal: Journal, job: Job, zone: tzinfo, reader: str) -> Exchange:
    """One job, for the model named `reader`. Calls that have no result yet are left without."""
    return _read(journal, job, zone, reader, None)[0]


def _read(
    journal: Journal, job: Job, zone: tzinfo, reader: str, thread: str | None
) -> tuple[Exchange, list[dict[str, Any]]]:
    # Cleaned again, as a password may have entered the vault after it was recorded.
    clean, steps = journal.events.clean, []
    turns, results = journal.events.steps(job.id, thread)
    overtaken = 0 if thread else steering.overtaken(journal, job)
    # An answer that was still being checked when the owner spoke is no answer to that.
    turns = [said for place, said in enumerate(turns) if said["calls"] or place >= overtaken]
    for said in turns:
        turn = Turn(**{name: clean(said[name]) for name in Turn.model_fields if name in said})
        turn = turn if said["model"] == reader else _without_echoes(turn)
        known = [_returned(c, clean(results[c.id])) for c in turn.calls if c.id in results]
        steps.append(Step(turn, known))
    asked = datetime.fromisoformat(job.created).astimezone(zone)
    piped = None
    if PIPED in results and not thread:
        piped = _returned(ToolCall(id=job.id, tool=PIPED), clean(results[PIPED]))
        # A routine's items come this way too, and a small model reads them in words.
        piped = replace(piped, data={"text": piped.words} | piped.data)
    return Exchange(clean(steering.goal_of(journal, job)), asked, steps, piped=piped), turns


def remembered(journal: Journal, job: Job) -> list[Job]:
    """The jobs before this one that a model is told of."""
    return [other for other in journal.jobs.before(job, REMEMBERED_JOBS) if not other.forgotten]


def earlier(journal: Journal, jobs: Sequence[Job], zone: tzinfo, reader: str) -> list[Exchange]:
    """Jobs before this one. Every call gets a result, as providers insist on that."""
    exchanges = []
    for other in jobs:
        exchange = exchange_of(journal, other, zone, reader)
        # As things stand now: a change may have been answered or undone since.
        changes = {
            entry.call: journal.events.clean(Result.of_change(entry).model_dump())
            for entry in journal.changes.of_job(other.id)
        }
        steps = []
        for step in exchange.steps:
            known = {result.call.id: result for result in step.results}
            results = [
                _returned(call, changes.get(call.id, _NEVER_RAN))
                if call.id in changes or call.id not in known
                else known[call.id]
                for call in step.turn.calls
            ]
            steps.append(Step(step.turn, results))
        if not steps or steps[-1].turn.calls:
            answer = journal.events.clean(other.answer or "(This is waiting for the owner.)")
            steps.append(Step(Turn(text=answer)))
        exchanges.append(replace(exchange, steps=steps))
    return exchanges


_NEVER_RAN = Result.failure(EquerryError("invalid_state", "This call never ran.")).model_dump()


def _returned(call: ToolCall, result: dict[str, Any]) -> Returned:
    if result.get("error"):
        content = json.dumps({"error": result["error"]}, ensure_ascii=False)
        return Returned(call, content, result["words"], True, result["error"])
    marked = {"untrusted_fields": result["untrusted"]} if result["untrusted"] else {}
    content = json.dumps({**marked, **result["result"]}, ensure_ascii=False)
    return Returned(call, content, result["words"], False, result["result"])


def _without_echoes(turn: Turn) -> Turn:
    """What one provider wants back means nothing to another, which may refuse it."""
    calls = tuple(call.model_copy(update={"echo": {}}) for call in turn.calls)
    return turn.model_copy(update={"echo": {}, "calls": calls})
