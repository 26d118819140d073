"""Keeps the schedules and reminders, and starts each when its time comes."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import partial
from typing import Any

from assistant.config import ConfigFile
from assistant.journal import Journal
from assistant.journal.events import Event
from assistant.prompts.personas import Personas
from assistant.schedules import reading
from assistant.schedules.schedule import Schedule
from assistant.schedules.timers import LOOK_SECONDS, Clock, Timers, explained, held_words
from capabilities.errors import EquerryError
from capabilities.text import encodable

MAX_SCHEDULES = 1000
MAX_CHARACTERS = 10_000
# A goal counts as typed by the owner, and a model may have written a reminder's words.
_REMINDER_GOAL = "Reminder"


class Schedules:
    def __init__(
        self,
        journal: Journal,
        config: ConfigFile,
        dispatch: Callable[[], None],
        clock: Clock | None = None,
    ) -> None:
        self._journal, self._config, self._dispatch = journal, config, dispatch
        self._timers = Timers(journal, config, clock)
        stored = map(Schedule.model_validate_json, journal.schedules.bodies())
        self.all = {each.id: each for each in stored}
        # Each one's next run, which holds until it is made, the clock jumps or the zone changes.
        self._due: dict[str, datetime | None] = {}
        self._zone: tzinfo | None = None
        self.troubles: dict[str, str] = {}
        self._woken = asyncio.Event()

    def draft(self, when: str, text: str, **fields: Any) -> Schedule:
        text = self._journal.events.clean(encodable(text).removeprefix("\ufeff").strip())
        if not text:
            raise EquerryError("invalid_argument", "The text is empty. Say what it is for.")
        if len(text) > MAX_CHARACTERS:
            raise EquerryError(
                "too_large", f"That is over {MAX_CHARACTERS:,} characters. Shorten it."
            )
        self._require_room()
        now, id = self._timers.clock.now(), self._journal.schedules.new_id()
        timing = reading.read(when := encodable(when), now.astimezone(self._config.current.zone))
        return Schedule(id=id, text=text, when=when.strip(), timing=timing, created=now, **fields)

    def get(self, id: str) -> Schedule:
        if id not in self.all:
            raise EquerryError(
                "not_found", f"Nothing is scheduled as {id[:40]!r}. See `equerry schedule list`."
            )
        return self.all[id]

    def add(self, new: Schedule) -> None:
        """One that runs once, at a time that has passed meanwhile, runs now."""
        self._require_room()
        with self._journal.transaction():
            self._journal.schedules.add(new.id, new.model_dump_json())
            if new.timing.repeats:
                self._timers.skip(new.origin, self._timers.clock.now())
            self._journal.events.record("schedule_added", {"schedule": new.id, "kind": new.kind})
        self.all[new.id] = new
        self._woken.set()

    def remove(self, old: Schedule) -> None:
        with self._journal.transaction():
            self._journal.schedules.remove(old.id, old.origin)
            self._journal.events.record("schedule_removed", {"schedule": old.id, "kind": old.kind})
        self._forget(old)

    def next_due(self, each: Schedule) -> datetime | None:
        """It may lie in the past."""
        if self._zone != (zone := self._config.last_good.zone):
            self._zone, self._due = zone, {}
        if each.id not in self._due:
            self._due[each.id] = self._timers.due(each.origin, each.timing, each.created)
        return self._due[each.id]

    def soonest_first(self) -> list[Schedule]:
        return sorted(self.all.values(), key=lambda each: self.next_due(each) or each.created)

    def skip_jobs(self) -> list[Schedule]:
        """After a restore: the old machine may have run what is due. A reminder changes nothing, so
        it had better come twice than never."""
        now, jobs = self._timers.clock.now(), (e for e in self.all.values() if e.kind == "job")
        skipped = [each for each in jobs if (due := self.next_due(each)) and due <= now]
        for each in skipped:
            self._timers.skip(each.origin, now)
            self._due.pop(each.id)
            if not each.timing.repeats:
                self.remove(each)
        return skipped

    async def run(self) -> None:
        """For as long as the daemon runs."""
        self._journal.events.listeners.append(self._hear)
        while True:
            self._woken.clear()
            pause = min(self.start_due(), LOOK_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(max(pause, 0.01) if self.all else None):
                    await self._woken.wait()

    def start_due(self) -> float:
        """Gives the seconds until more will be due."""
        if self._timers.look():
            self._due = {}
        for each in list(self.all.values()):
            try:
                trouble = self._tend(each)
            except Exception as error:
                trouble = explained(error, self.troubles.get(each.id))
            self.troubles.pop(each.id, None)
            self.troubles.update({each.id: trouble} if trouble else {})
        now = self._timers.looked
        waits = ((due - now).total_seconds() for due in self._due.values() if due and due > now)
        return min(waits, default=float("inf"))

    def _tend(self, each: Schedule) -> str | None:
        if not self._timers.run(each.origin, due := self.next_due(each), partial(self._fire, each)):
            return held_words(self._timers, each.origin, due)
        self._dispatch()
        del self._due[each.id]
        if not (each.timing.repeats and self.next_due(each)):
            self._forget(each)
        return None

    def _fire(self, each: Schedule, late: bool) -> None:
        jobs = self._journal.jobs
        add = partial(jobs.add, conversation=None, background=True, origin=each.origin, late=late)
        if not each.timing.repeats:
            self._journal.schedules.remove(each.id, each.origin)
        if each.kind == "reminder":
            job, since = add(_REMINDER_GOAL, each.lane, ""), jobs.labels(each.conversation)
            jobs.label(
                job.id, {name: was or since.get(name, was) for name, was in each.labels.items()}
            )
            jobs.move(job.id, "succeeded", each.text)
            return
        try:
            model = self._config.current.model_for(each.lane, each.model)
            persona = Personas(self._config).chosen(None, None)
        except EquerryError as error:
            jobs.move(add(each.text, each.lane, "").id, "failed", error.message, error.code)
        else:
            add(each.text, each.lane, model, persona=persona)

    def _forget(self, old: Schedule) -> None:
        for kept in (self.all, self._due, self.troubles):
            kept.pop(old.id, None)

    def _hear(self, event: Event) -> None:
        if event.type in ("paused", "resumed"):
            self._woken.set()

    def _require_room(self) -> None:
        if len(self.all) >= MAX_SCHEDULES:
            raise EquerryError(
                "too_large",
                f"There are {MAX_SCHEDULES:,} schedules and reminders, which is the limit. Make "
                "room with `equerry schedule remove`.",
            )
