"""Rebuilds a conversation from the journal. The loop remembers nothing else between steps."""

import json
from datetime import datetime, tzinfo
from typing import Any

from assistant.gate.calls import Result
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.models.protocol import Exchange, Returned, Step, ToolCall, Turn
from capabilities.errors import EquerryError

REMEMBERED_JOBS = 20


def exchange_of(journal: Journal, job: Job, zone: tzinfo, reader: str) -> Exchange:
    """One job, for the model named `reader`. Calls that have no result yet are left without."""
    turns: list[Turn] = []
    results: dict[str, dict[str, Any]] = {}
    # Cleaned again, as a password may have entered the vault after it was recorded.
    clean = journal.events.clean
    for event in journal.events.read(job=job.id):
        if event.type == "model_turn" and not event.erased:
            turn = Turn(**{name: clean(event.body[name]) for name in Turn.model_fields})
            turns.append(turn if job.model == reader else _without_echoes(turn))
        elif event.type == "tool_result" and not event.erased:
            results[event.body["call"]] = clean(event.body)
    steps = [
        Step(turn, [_returned(call, results[call.id]) for call in turn.calls if call.id in results])
        for turn in turns
    ]
    return Exchange(clean(job.goal), datetime.fromisoformat(job.created).astimezone(zone), steps)


def remembered(journal: Journal, job: Job) -> list[Job]:
    """The jobs before this one that a model is told of."""
    return [other for other in journal.jobs.before(job, REMEMBERED_JOBS) if not other.forgotten]


def earlier(journal: Journal, job: Job, zone: tzinfo) -> list[Exchange]:
    """The jobs before this one. Every call gets a result, as providers insist on that."""
    exchanges = []
    for other in remembered(journal, job):
        exchange = exchange_of(journal, other, zone, job.model)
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
        exchanges.append(Exchange(exchange.goal, exchange.asked, steps))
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
