"""Switches routines on and off, fires them, and keeps their standing approvals honest."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from assistant.gate.standing import LONGEST, StandingApprovals
from assistant.jobs.queue import Queue
from assistant.journal.jobs import Job
from assistant.routines import checking, offers, reading
from assistant.routines.routine import Routine
from assistant.routines.runner import Runner
from assistant.routines.shelf import SHIPPED, Filed
from assistant.supervisor import Supervisor
from assistant.triggers import Armed, Item, Triggers
from capabilities.errors import EquerryError
from capabilities.grants import Caller
from capabilities.jobs import ROUTINE
from capabilities.narrowing import NOTHING, Narrowing
from capabilities.standing import Standing

# How long before a standing approval lapses the owner hears of it, unless it has only just begun.
WARNING = timedelta(days=7)
_NOTICE = "routine-notice:"


class Routines:
    def __init__(
        self, runner: Runner, standing: StandingApprovals, queue: Queue, supervisor: Supervisor
    ) -> None:
        self.runner = runner
        self._journal = runner.journal
        self._config = runner.config
        self._scopes = runner.thinker.scopes
        self._standing = standing
        self._queue = queue
        self.shelf = runner.shelf
        self.triggers = Triggers(
            self._journal,
            self._config,
            self._scopes,
            supervisor,
            self.armed,
            self._fire,
            queue.dispatch,
        )

    def narrowing(self, name: str) -> Narrowing:
        """For the gate. A routine whose file has gone has no grant left."""
        return routine.narrowing if (routine := self.shelf.last_good(name)) else NOTHING

    def caller(self, name: str, routine: Routine) -> Caller:
        config, remote = self._config.last_good, False
        if routine.uses_model:
            with suppress(EquerryError):
                remote = config.models[config.model_for(routine.lane, routine.model)].is_remote
        return Caller(routine=name, remote=remote)

    def armed(self) -> dict[str, Armed]:
        found = {}
        for name, since in self._journal.routines.on.items():
            routine = None if self.problem(name) else self.shelf.get(name).sound
            if routine and routine.trigger:
                found[name] = Armed(routine.trigger, since, self.caller(name, routine))
        return found

    def _fire(self, name: str, items: Sequence[Item], late: bool) -> Job:
        return self.runner.start(self.shelf.get(name), items, late=late, attended=False, dry=False)

    async def require_workable(self, name: str) -> Filed:
        self.runner.require_ready(filed := self.shelf.get(name))
        tools = await self.runner.gate.tools(self.caller(name, filed.sound))
        for fault in checking.faults(filed.sound, tools):
            raise EquerryError("invalid_state", f"{name} cannot work: {fault}.")
        return filed

    async def run(self, name: str, *, dry: bool) -> Job:
        """By hand, on the latest items that match its trigger, whether it is on or off."""
        filed = await self.require_workable(name)
        routine, items = filed.sound, list[Item]()
        if routine.trigger and routine.trigger.watch:
            items = await self.triggers.peek(routine.trigger, self.caller(name, routine))
        self.review()
        job = self.runner.start(filed, items, late=False, attended=True, dry=dry)
        self._queue.dispatch()
        return job

    def offers(self, name: str, lasting: timedelta) -> list[Standing]:
        if lasting > LONGEST:
            raise EquerryError("invalid_argument", "The longest is 366 days. Give a shorter time.")
        routine, config = self.shelf.get(name).sound, self._config.current
        caller = self.caller(name, routine)
        return list(offers.offered(routine, caller, self._scopes, config, lasting))

    def seal(self, name: str, offers: Sequence[Standing]) -> str:
        """Ties a yes to the file and the offers that were shown."""
        extents = [sorted(map(str, each)) for rule in offers for _, each in rule.extent]
        said = f"{self.shelf.get(name).text}{extents}"
        return hashlib.sha256(said.encode(errors="replace")).hexdigest()

    def require_free(self, name: str) -> None:
        if self.shelf.find(name) or name in self._journal.routines.on:
            raise EquerryError(
                "already_done", f"There is a routine {name} already. Give another name."
            )

    def approvals(self, name: str) -> list[Standing]:
        return [rule for rule in self._standing.live if rule.routine == name]

    async def switch_on(self, name: str, approvals: Sequence[Standing]) -> None:
        """A shipped routine is copied first, so that an upgrade cannot change what was agreed."""
        filed = self.shelf.get(name)
        if not filed.sound.trigger:
            raise EquerryError(
                "invalid_state",
                f"{name} has no [trigger]. Add one, or run it with `equerry routine run {name}`.",
            )
        await self.require_workable(name)
        if filed.path.parent == SHIPPED:
            self.shelf.write(name, filed.text)
        self.review()
        self._journal.routines.switch(name, on=True)
        for rule in approvals:
            self._standing.add(rule)
        await self.triggers.refresh(name)

    def switch_off(self, name: str) -> None:
        """A run that waits for its review stays. One that is still at work is stopped."""
        self._journal.routines.switch(name, on=False)
        for rule in self.approvals(name):
            self._standing.revoke(rule.id)
        self._stop(name, "queued", "running")

    def write(self, name: str, text: str) -> Filed:
        try:
            reading.read(text := reading.tidied(text))
        except reading.Broken as error:
            raise EquerryError(
                "invalid_argument", f"Not saved, as it is broken: {error}. Correct that."
            ) from None
        filed = self.shelf.write(name, text)
        self.review()
        return filed

    def remove(self, name: str) -> None:
        """A shipped routine goes back to how it came."""
        if name not in self._journal.routines.on and self.shelf.get(name).path.parent == SHIPPED:
            raise EquerryError(
                "already_done", f"{name} comes with Equerry, and is off. It does nothing."
            )
        self.switch_off(name)
        self._stop(name, "waiting_human")
        self.shelf.own_path(name).unlink(missing_ok=True)

    def _stop(self, name: str, *statuses: str) -> None:
        for job in self._journal.routines.runs(ROUTINE + name, 1000):
            if job.status in statuses:
                self._queue.cancel(job.id)

    def review(self) -> None:
        """End the approvals of routines that were widened, and tell of whatever would otherwise
        stop one in silence."""
        now = datetime.now(UTC)
        for rule in self._standing.live:
            if not (name := rule.routine) or ((filed := self.shelf.find(name)) and filed.problem):
                continue
            again = f"`equerry routine on {name}` offers them again."
            if not self._standing.fits(rule):
                self._standing.revoke(rule.id)
                text = "has changed, so its standing approvals have ended and its changes will ask."
                self._tell(name, f"changed {rule.until:%F %R}", f"{text} {again}" * bool(filed))
            elif rule.given and rule.until - now < min(WARNING, (rule.until - rule.given) * 0.8):
                day = f"{rule.until.astimezone(self._config.last_good.zone):%Y-%m-%d}"
                text = f"has standing approvals that lapse on {day}. Its changes will then ask."
                self._tell(name, f"lapses {day}", f"{text} {again}")
        for name, since in self._journal.routines.on.items():
            if problem := self.problem(name):
                self._tell(name, f"{since} {problem}", f"is on, but cannot run. {problem}")

    def problem(self, name: str) -> str | None:
        """What keeps one that is on from running, as far as its file shows."""
        if not (filed := self.shelf.find(name)) or filed.path.parent == SHIPPED:
            return f"Its file has gone. Put it back, or run `equerry routine off {name}`."
        if filed.routine and (missing := reading.unset(filed.routine)):
            return f"Fill in {', '.join(missing)} with `equerry routine edit {name}`."
        return filed.problem

    def _tell(self, name: str, about: str, text: str) -> None:
        """Once, as a background job that ends at once: those are notified, listed and forgotten."""
        marks, jobs = self._journal.routines, self._journal.jobs
        if not text or marks.has_done(_NOTICE + name, about, "", "", refused=""):
            return
        with self._journal.transaction():
            goal, origin = f"About the routine {name}", _NOTICE + name
            job = jobs.add(goal, "mechanic", "", None, background=True, origin=origin)
            marks.mark(origin, about, job.id, "notice", finished=True)
            jobs.move(job.id, "succeeded", f"The routine {name} {text}")
