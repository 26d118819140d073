"""Rebuilds a conversation from the journal. The loop keeps nothing that is not read from there."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from typing import Any

from assistant.gate.results import Result
from assistant.jobs import steering
from assistant.jobs.thread import Thread
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.models.protocol import Exchange, Returned, Step, ToolCall, Turn
from capabilities.errors import EquerryError
from capabilities.jobs import PIPED

REMEMBERED_JOBS = 20


class _Reading:
    """A job or sub-job for one model, as far as it has been read. Each event is read once."""

    def __init__(self, journal: Journal, job: Job, part: str | None, reader: str) -> None:
        self._events, self._job, self._part, self._reader = journal.events, job, part, reader
        self.edition = journal.events.edition
        self._seq, self._overtaken = 0, 0
        self._added: list[str] = []
        self._steps: list[Step] = []
        self._places: dict[str, int] = {}
        self._results: dict[str, dict[str, Any]] = {}
        # Whether the last turn came from a remote model.
        self.remote = False

    def exchange(self, zone: tzinfo) -> Exchange:
        for event in self._events.steps(self._job.id, self._part, self._seq):
            self._take(event.type, event.body)
            self._seq = event.seq or self._seq
        # An answer that was still being checked when the owner spoke is no answer to that.
        steps = [s for at, s in enumerate(self._steps) if s.turn.calls or at >= self._overtaken]
        asked, piped = datetime.fromisoformat(self._job.created).astimezone(zone), None
        if PIPED in self._results and not self._part:
            piped = _returned(ToolCall(id=self._job.id, tool=PIPED), self._results[PIPED])
            # A routine's items come this way too, and a small model reads them in words.
            piped = replace(piped, data={"text": piped.words} | piped.data)
        goal = self._events.clean(steering.joined(self._job, self._added))
        return Exchange(goal, asked, steps, piped=piped)

    def _take(self, type: str, said: dict[str, Any]) -> None:
        # Cleaned again, as a password may have entered the vault after it was recorded.
        clean = self._events.clean
        if type == "model_turn":
            names = [name for name in Turn.model_fields if name in said]
            turn = Turn(**dict(zip(names, clean([said[name] for name in names]), strict=True)))
            turn = turn if said["model"] == self._reader else _without_echoes(turn)
            self._places |= {call.id: len(self._steps) for call in turn.calls}
            self._steps.append(self._answered(turn))
            self.remote = bool(said.get("remote"))
        elif type == "tool_result":
            self._results[said["call"]] = clean(said)
            if (place := self._places.get(said["call"])) is not None:
                self._steps[place] = self._answered(self._steps[place].turn)
        elif not self._part:
            self._added.append(said["text"])
            self._overtaken = said["turns"]

    def _answered(self, turn: Turn) -> Step:
        """Calls that have no result yet are left without."""
        known = (call for call in turn.calls if call.id in self._results)
        return Step(turn, [_returned(call, self._results[call.id]) for call in known])


def _reading(journal: Journal, thread: Thread, job: Job, part: str | None) -> _Reading:
    key = job.id, part, thread.model
    reading: _Reading | None = thread.read.get(key)
    if reading is None or reading.edition != journal.events.edition:
        reading = thread.read[key] = _Reading(journal, job, part, thread.model)
    return reading


def latest(journal: Journal, thread: Thread, zone: tzinfo) -> tuple[Exchange, bool]:
    """A thread so far, and whether its last turn came from a remote model."""
    reading = _reading(journal, thread, thread.job, thread.id)
    exchange = reading.exchange(zone)
    if exchange.goal != thread.goal:
        exchange = replace(exchange, goal=journal.events.clean(thread.goal))
    return exchange, reading.remote


def remembered(journal: Journal, job: Job) -> list[Job]:
    """The jobs before this one that a model is told of."""
    return [other for other in journal.jobs.before(job, REMEMBERED_JOBS) if not other.forgotten]


def earlier(journal: Journal, jobs: Sequence[Job], zone: tzinfo, thread: Thread) -> list[Exchange]:
    """Jobs before this one. Every call gets a result, as providers insist on that."""
    exchanges = []
    for other in jobs:
        exchange = _reading(journal, thread, other, None).exchange(zone)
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
            steps.append(step.with_results(results))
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
