"""Starts a routine's job, and carries out one that has fixed steps."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from assistant.config import ConfigFile, Lane
from assistant.gate.applying import Applier
from assistant.gate.calls import Gate, Result
from assistant.jobs.thinking import Thinker
from assistant.jobs.thread import Thread
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.prompts.personas import NONE, Personas
from assistant.routines import reading
from assistant.routines.routine import Routine
from assistant.routines.run import Full, Progress, Run, Suspended
from assistant.routines.shelf import Filed
from assistant.routines.steps.sequence import StepFailed, perform
from assistant.triggers import Item
from capabilities.changes import OPEN
from capabilities.errors import EquerryError
from capabilities.jobs import DRY_RUN, ROUTINE
from capabilities.origins import strings_in
from capabilities.text import count, one_line

# The call under which a run's items are on record. A slash marks it as made by code.
TRIGGER = "/trigger"
_TROUBLES_SHOWN = 10
_MISHAPS = ("failed", "partial", "stale", "unknown")


@dataclass(frozen=True)
class Runner:
    journal: Journal
    config: ConfigFile
    gate: Gate
    thinker: Thinker
    applier: Applier

    def start(
        self, filed: Filed, items: Sequence[Item], *, late: bool, attended: bool, dry: bool
    ) -> Job:
        """The job keeps the file as it is now. If its model or persona has gone, it fails."""
        routine, config = filed.sound, self.config.last_good
        model = ""
        if routine.uses_model:
            model = routine.model or "?"
            with suppress(EquerryError):
                model = config.model_for(routine.lane, routine.model)
        persona = routine.persona or (config.default_persona if routine.goal else None)
        with self.journal.transaction():
            job = self.journal.jobs.add(
                routine.goal or routine.description or f"Run the routine {filed.name}",
                routine.lane,
                model,
                None,
                background=not attended,
                persona=None if persona == NONE else persona,
                origin=(DRY_RUN if dry else ROUTINE) + filed.name,
                late=late,
            )
            # The file's own words are the owner's, for telling where an address came from.
            typed = strings_in(routine.model_dump(include={"settings", "steps"}))
            said = {"routine": filed.name, "file": filed.text, "typed": "\n".join(typed)}
            self.journal.events.record("routine_started", said, job=job.id)
            if items:
                self._hand_over(job, items)
        return job

    def _hand_over(self, job: Job, items: Sequence[Item]) -> None:
        """As a tool's result, so that they count as outside text wherever that matters."""
        sources = sorted({source for item in items for source in item.sources})
        labels = {source: self.thinker.scopes.is_local_only(source) for source in sources}
        self.journal.jobs.label(job.conversation, labels)
        result = Result(
            status="ok",
            result={"items": [item.fields for item in items]},
            words=count(len(items), "item"),
            untrusted=("items",),
        )
        called = {"call": TRIGGER, "tool": "trigger", "arguments": {}}
        self.journal.events.record("tool_call", called, job=job.id)
        self.gate.record(result, "trigger", job.id, TRIGGER, sources=sources)

    def require_ready(self, filed: Filed) -> None:
        routine = filed.sound
        if missing := reading.unset(routine):
            flags = " ".join(f"--set {name}=…" for name in missing)
            raise EquerryError(
                "invalid_state",
                f"{filed.name} needs its settings first. See `equerry routine show {filed.name}`, "
                f"and run `equerry routine edit {filed.name} {flags}`.",
            )
        if routine.uses_model:
            self.config.current.model_for(routine.lane, routine.model)
        if routine.persona not in (None, NONE):
            Personas(self.config).get(routine.persona or "")

    def of(self, job: Job) -> Routine | None:
        """The routine as it was when this job started."""
        found = self.journal.events.of_types(job.id, "routine_started") if job.routine else []
        return reading.read(found[0].body["file"]) if found else None

    def limits(self, job: Job, lane: Lane) -> dict[str, Any]:
        """Those of the routine's budget that are tighter than its lane's."""
        given = routine.budget.model_dump(exclude={"changes"}) if (routine := self.of(job)) else {}
        return {k: v for k, v in given.items() if v is not None and v < getattr(lane, k)}

    def most_changes(self, job: Job) -> int | None:
        return routine.budget.changes if (routine := self.of(job)) else None

    def items(self, job: Job) -> list[dict[str, Any]]:
        found = self.journal.events.of_types(job.id, "tool_result") if job.routine else []
        return next((e.body["result"]["items"] for e in found if e.body["call"] == TRIGGER), [])

    def has_steps(self, job: Job) -> bool:
        return bool((routine := self.of(job)) and routine.steps)

    async def advance(self, thread: Thread, gives_way: Callable[[Job], bool]) -> None:
        """To the job's end, or to where it has to wait."""
        job, jobs = thread.job, self.journal.jobs
        try:
            if not self.journal.events.of_types(job.id, "steps_done"):
                await self._perform(thread, gives_way)
        except Suspended as suspended:
            if not suspended.for_owner:
                jobs.move(job.id, "queued")
            else:
                await self.holds_review(job)
            return
        if not await self.holds_review(job):
            self._conclude(job)

    async def holds_review(self, job: Job) -> bool:
        """Put the job aside if any change is left for the owner to answer."""
        for entry in self.journal.changes.of_job(job.id):
            await self.applier.outcome(entry.id)
        # No await from here on, so that an answer cannot slip in between looking and waiting.
        if waits := any(entry.status in OPEN for entry in self.journal.changes.of_job(job.id)):
            self.journal.jobs.move(job.id, "waiting_human")
        return waits

    async def _perform(self, thread: Thread, gives_way: Callable[[Job], bool]) -> None:
        job, progress = thread.job, Progress.of(self.journal, thread.job.id)
        routine, run = self.of(job), Run(self.gate, self.thinker, thread, progress, gives_way)
        assert routine
        now = run.now.isoformat(timespec="seconds")
        values = {"settings": routine.settings, "items": self.items(job), "late": job.late}
        try:
            await perform(routine.steps, run, values | {"now": now, "today": now[:10]})
        except (StepFailed, Full) as error:
            progress.troubles += [error.message] * bool(error.message)
        said = {"text": "\n".join(progress.said).strip(), "troubles": progress.troubles}
        self.journal.events.record("steps_done", said, job=job.id)

    def _conclude(self, job: Job) -> None:
        done = self.journal.events.of_types(job.id, "steps_done")[0].body
        entries = self.journal.changes.of_job(job.id)
        mishaps = (f"{e.change.summary}: {e.outcome()}" for e in entries if e.status in _MISHAPS)
        troubles = [one_line(each, 500) for each in dict.fromkeys([*done["troubles"], *mishaps])]
        if more := troubles[_TROUBLES_SHOWN:]:
            troubles[_TROUBLES_SHOWN:] = [f"And {len(more):,} more: see `equerry show {job.id}`."]
        answer = "\n\n".join(filter(None, (done["text"], "\n".join(troubles))))
        if troubles:
            self.journal.jobs.move(job.id, "failed", answer, "invalid_state")
        else:
            self.journal.jobs.move(job.id, "succeeded", answer)
