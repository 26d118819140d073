"""What a conversation asked, read and changed, according to the journal."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from assistant.checks.items import Item, items_in
from assistant.jobs import steering
from assistant.journal import Journal
from assistant.journal.changes import Entry
from assistant.journal.jobs import Job

EARLIER_JOBS = 50


@dataclass(frozen=True)
class Call:
    """A call with its result."""

    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)
    result: dict[str, Any] = field(default_factory=dict)
    error: dict[str, str] | None = None
    # The result as code put it into words.
    words: str = ""
    # How many turns the model had taken, and the event that has the result.
    turn: int = 0
    seq: int = 0
    job: str = ""
    # The sub-job that made it, if one did.
    thread: str | None = None
    by_code: bool = False
    earlier: bool = False

    @property
    def server(self) -> str:
        return self.tool.partition("_")[0]

    @property
    def items(self) -> list[Item]:
        return [] if "receipt" in self.result else items_in(self.tool, self.result)


@dataclass(frozen=True)
class Deed:
    """A change that was proposed, whatever became of it."""

    tool: str
    status: str
    summary: str
    # Its preview, targets and receipts.
    text: str = ""
    outcome: str = ""
    sends: bool = False
    # Nothing is known of what it does, as with a third-party tool or a named command.
    opaque: bool = False
    earlier: bool = False

    @property
    def happened(self) -> bool:
        return self.status in ("done", "partial", "undone")


@dataclass(frozen=True)
class Evidence:
    request: str
    calls: Sequence[Call] = ()
    deeds: Sequence[Deed] = ()
    earlier_requests: Sequence[str] = ()
    # No schedule or routine has started it.
    by_owner: bool = True


def gather(journal: Journal, job: Job) -> Evidence:
    before = journal.jobs.before(job, EARLIER_JOBS)
    calls, deeds = [], []
    for each in (*before, job):
        calls += _calls(journal, each.id, earlier=each is not job)
        entries = [e for e in journal.changes.of_job(each.id) if not e.change.only_reads]
        deeds += [_deed(e, earlier=each is not job) for e in entries if e.status != "superseded"]
        # What an undo did may be told of as well.
        undoing = (back for entry in entries for back in journal.changes.undoing(entry.id))
        deeds += [_deed(back, earlier=True) for back in undoing]
    earlier = [each.goal for each in before]
    return Evidence(steering.goal_of(journal, job), calls, deeds, earlier, not job.origin)


def flat(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _calls(journal: Journal, job: str, *, earlier: bool) -> list[Call]:
    calls, turn = [], 0
    arguments: dict[str, dict[str, Any]] = {}
    threads: dict[str, str | None] = {}
    for event in journal.events.read(job=job):
        said = event.body
        if event.erased:
            continue
        if event.type == "model_turn" and said["calls"]:
            turn += 1
            # A call that the loop turns away has no event of its own.
            arguments |= {call["id"]: call["arguments"] for call in said["calls"]}
            threads |= {call["id"]: said.get("thread") for call in said["calls"]}
        elif event.type == "tool_call":
            arguments[said["call"]] = said["arguments"]
        elif event.type == "tool_result":
            calls.append(
                Call(
                    said["tool"],
                    arguments.get(said["call"], {}),
                    said.get("result", {}),
                    said.get("error"),
                    said.get("words", ""),
                    turn,
                    event.seq or 0,
                    job,
                    threads.get(said["call"]),
                    by_code="/" in (said["call"] or ""),
                    earlier=earlier,
                )
            )
    return calls


def _deed(entry: Entry, *, earlier: bool) -> Deed:
    change, outcome = entry.change, entry.outcome()
    told = (change.preview, outcome, *change.recipients, *(part.target for part in change.parts))
    unseen = any(
        part.facts.opaque or (part.server == "shell" and not part.undoable) for part in change.parts
    )
    return Deed(
        entry.tool,
        entry.status,
        change.summary,
        "\n".join(told),
        outcome,
        sends=bool(change.recipients),
        opaque=unseen or bool(entry.undoes),
        earlier=earlier,
    )
