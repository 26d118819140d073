"""What a step works with. All that it learns is on record under a key, so a run that starts over
after a crash or a wait passes through what it has done without doing it again."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from assistant.gate.answers import TAKEN_BACK
from assistant.gate.calls import Gate
from assistant.gate.results import Result
from assistant.jobs.thinking import Thinker
from assistant.jobs.thread import Thread
from assistant.jobs.tools.items import piece
from assistant.journal import Journal
from assistant.journal.changes import Entry
from assistant.journal.jobs import Job
from capabilities.changes import OPEN
from capabilities.errors import EquerryError
from capabilities.text import one_line

MAX_CALLS = 10_000
MAX_ROUNDS = 200_000


class Suspended(Exception):
    """The run stops here, and starts over later."""

    def __init__(self, *, for_owner: bool) -> None:
        self.for_owner = for_owner


class Full(EquerryError):
    """The run may do no more. What it has proposed stands."""


@dataclass
class Progress:
    """What all the steps of one run share."""

    results: dict[str, Mapping[str, Any]]
    answers: dict[str, str]
    changes: dict[str | None, Entry]
    said: list[str] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)
    named: set[str] = field(default_factory=set)
    # For a dry run, which leaves no marks.
    marked: set[str] = field(default_factory=set)
    rounds: int = 0

    @classmethod
    def of(cls, journal: Journal, job: str) -> "Progress":
        def by_call(type: str) -> dict[str, Any]:
            return {e.body["call"]: e.body for e in journal.events.of_types(job, type)}

        answers = {call: said["answer"] for call, said in by_call("step_answered").items()}
        changes = {entry.call: entry for entry in journal.changes.of_job(job)}
        lists = journal.events.of_types(job, "recipients_listed")
        named = {who for event in lists for who in event.body["named"]}
        return cls(by_call("tool_result"), answers, changes, named=named)


@dataclass(frozen=True)
class Run:
    gate: Gate
    thinker: Thinker
    thread: Thread
    progress: Progress
    gives_way: Callable[[Job], bool]
    # Where it stands: as the start of each call's id, and as the owner would count.
    path: str = "step"
    step: str = ""

    @property
    def journal(self) -> Journal:
        return self.thinker.journal

    @property
    def job(self) -> Job:
        return self.thread.job

    @property
    def dry(self) -> bool:
        return self.thread.caller.dry

    @property
    def now(self) -> datetime:
        """When the run was started, in the owner's zone. It is the same after a crash."""
        return datetime.fromisoformat(self.job.created).astimezone(self.thinker.config.current.zone)

    def within(self, key: str, step: int | None = None) -> "Run":
        """A step that calls or asks more than once does each within a key of its own, such as a
        number. Keys outlive `forget`, so they hold no names."""
        counted = f"{self.step}.{step}".lstrip(".") if step else self.step
        return replace(self, path=f"{self.path}.{key}", step=counted)

    async def call(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        note: str = "",
        wait: bool = False,
        warning: str = "",
    ) -> dict[str, Any]:
        """Through the gate; an error is raised. For a change, the result's `status` is `proposed`
        while it waits for the run's review, or else its outcome. `wait` stops the run until the
        change has been answered, and raises unless it was done."""
        results = self.progress.results
        if self.path not in results:
            result = await self._call(tool, dict(arguments), one_line(note, 200), wait, warning)
            results[self.path] = self.journal.events.clean(result.model_dump(mode="json"))
        if error := results[self.path].get("error"):
            if error["code"] == "already_done":
                return {"status": "already_done"}
            raise EquerryError.from_json(error)
        found = dict(results[self.path]["result"])
        if wait and "receipt" in found and found["status"] not in ("done", "proposed"):
            # The owner's no is no failure, but what was to follow the change cannot.
            raise Full("already_done", "")
        return {"words": results[self.path]["words"]} | found

    async def _call(
        self, tool: str, arguments: dict[str, Any], note: str, wait: bool, warning: str
    ) -> Result:
        if not (entry := self.progress.changes.get(self.path)):
            if len(self.progress.results) >= MAX_CALLS:
                raise Full("rate_limited", f"A run makes at most {MAX_CALLS:,} calls.")
            caller = self.thread.caller
            result = await self.gate.call(
                caller, tool, arguments, self.job, self.path, note=note, warning=warning
            )
            if not result.change:
                return result
            entry = self.journal.changes.get(result.change)
        if wait and entry.status in OPEN:
            raise Suspended(for_owner=True)
        result = Result.of_change(entry)
        self.gate.record(result, tool, self.job.id, self.path)
        return result

    async def ask(
        self,
        system: str,
        text: str,
        *,
        choices: Sequence[str] = (),
        most: int = 600,
        examples: Sequence[tuple[str, str]] = (),
    ) -> str:
        """One question to the routine's model, with no tools. A long text is cut to fit."""
        answers = self.progress.answers
        if self.path not in answers:
            if self.gives_way(self.job):
                raise Suspended(for_owner=False)
            window = self.thinker.config.current.models[self.thread.model].window
            shown = piece(text, window * 3 // 2)
            said = await self.thinker.aside(
                self.thread, "item", system, shown, choices=choices, most=most, examples=examples
            )
            self._record("step_answered", call=self.path, answer=said)
            answers[self.path] = self.journal.events.clean(said)
        return answers[self.path]

    @contextmanager
    def once(self, what: str | None, *, shared: bool = False) -> Iterator[bool]:
        """Gives False if this routine has done `what` before. A change that is waiting or was
        refused counts as done; one that failed or expired does not. Use one for each key. If it
        is `shared`, any routine's doing counts."""
        if what is None:
            yield True
            return
        marks, mark = self.journal.routines, self._mark(what, shared)
        if self.has_done(what, shared=shared):
            yield False
        elif self.dry:
            yield True
            self.progress.marked.add(what)
        else:
            marks.mark(*mark, finished=False)
            yield True
            marks.mark(*mark, finished=True)

    def sources(self, server: str) -> tuple[str, ...]:
        """The names of those that it may read there. A local-only one marks the conversation."""
        scopes = self.thinker.scopes
        names = scopes.of(self.thread.caller, server).read
        with self.journal.transaction():
            local = dict.fromkeys(filter(scopes.is_local_only, names), True)
            self.journal.jobs.label(self.job.conversation, local)
        return names

    def has_done(self, what: str, *, shared: bool = False) -> bool:
        marks, mark = self.journal.routines, self._mark(what, shared)
        return what in self.progress.marked or marks.has_done(*mark, refused=TAKEN_BACK)

    def _mark(self, what: str, shared: bool) -> tuple[str, str, str, str]:
        return "" if shared else self.job.routine or "", what, self.job.id, self.path

    def say(self, text: str) -> None:
        """A line of the job's answer. A run that says nothing is not notified."""
        self.progress.said.append(text)

    def trouble(self, text: str) -> None:
        """Something that was not done. The run goes on, and in the end counts as failed."""
        self.progress.troubles.append(text)

    def name(self, addresses: Iterable[str], links: str = "") -> None:
        """These are on a list that the owner chose, so writing to them raises no warning. Nor do
        the `links` from it."""
        if (new := set(addresses) - self.progress.named) or links:
            self._record("recipients_listed", named=sorted(new), links=links)
            self.progress.named |= new

    async def breathe(self) -> None:
        """Steps that call nothing would otherwise hold up the daemon."""
        self.progress.rounds += 1
        if self.progress.rounds > MAX_ROUNDS:
            raise Full("rate_limited", f"A run takes at most {MAX_ROUNDS:,} steps.")
        await asyncio.sleep(0)

    def _record(self, type: str, **said: Any) -> None:
        self.journal.events.record(type, said, job=self.job.id)


def after_thinking(said: str) -> str:
    """Some models think aloud before they answer."""
    return said.rpartition("</think>")[2].strip()
