"""Starts a routine's job, and carries out one that has fixed steps."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from assistant.config import ConfigFile, Lane
from assistant.gate.applying import Applier
from assistant.gate.calls import Gate
from assistant.gate.results import Result
from assistant.jobs.thinking import Thinker
from assistant.jobs.thread import Thread
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.prompts.personas import NONE, Personas
from assistant.routines import reading
from assistant.routines.filters import as_text
from assistant.routines.routine import Routine
from assistant.routines.run import Full, Progress, Run, Suspended
from assistant.routines.shelf import Filed, Shelf
from assistant.routines.steps.sequence import StepFailed, perform
from assistant.triggers import Item
from capabilities.changes import OPEN
from capabilities.errors import EquerryError
from capabilities.jobs import DRAFTING, DRY_RUN, PIPED, ROUTINE, TRIGGER
from capabilities.origins import strings_in
from capabilities.text import one_line

_TROUBLES_SHOWN = 10
_MISHAPS = ("failed", "partial", "stale", "unknown")


@dataclass(frozen=True)
class Runner:
    journal: Journal
    config: ConfigFile
    gate: Gate
    thinker: Thinker
    applier: Applier
    shelf: Shelf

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
        """As text that is piped in, so that they count as outside text wherever that matters."""
        sources = sorted({source for item in items for source in item.sources})
        labels = {source: self.thinker.scopes.is_local_only(source) for source in sources}
        self.journal.jobs.label(job.conversation, labels)
        result = Result(
            status="ok",
            result={"items": [item.fields for item in items]},
            words="\n\n".join(
                "\n".join(f"{key}: {as_text(value)}" for key, value in item.fields.items())
                for item in items
            ),
            untrusted=("items",),
        )
        self.gate.record(result, TRIGGER, job.id, PIPED, sources=sources)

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

    def _items(self, job: Job) -> list[dict[str, Any]]:
        found = self.journal.events.of_types(job.id, "tool_result") if job.routine else []
        return next((e.body["result"]["items"] for e in found if e.body["call"] == PIPED), [])

    def takes(self, job: Job) -> bool:
        """Whether code leads this job, and not a model."""
        return job.origin == DRAFTING or bool((routine := self.of(job)) and routine.steps)

    async def advance(self, thread: Thread, gives_way: Callable[[Job], bool]) -> None:
        """To the job's end, or to where it has to wait."""
        job, jobs = thread.job, self.journal.jobs
        run = Run(self.gate, self.thinker, thread, Progress.of(self.journal, job.id), gives_way)
        if job.origin == DRAFTING:
            await self._draft(run)
            return
        try:
            if not self.journal.events.of_types(job.id, "steps_done"):
                await self._perform(run)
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

    async def _draft(self, run: Run) -> None:
        from assistant.routines.drafting import drafted

        draft = await drafted(run, self.shelf)
        with self.journal.transaction():
            self.journal.events.record("routine_drafted", draft.model_dump(), job=run.job.id)
            self.journal.jobs.move(run.job.id, "succeeded", draft.text)

    async def _perform(self, run: Run) -> None:
        job, progress, routine = run.job, run.progress, self.of(run.job)
        assert routine
        now = run.now.isoformat(timespec="seconds")
        values = {"settings": routine.settings, "items": self._items(job), "late": job.late}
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
