"""Decides whether a run is due, and whether it is late. Schedules and routines share this."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from assistant.config import ConfigFile
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.schedules.timing import Timing
from capabilities.errors import EquerryError
from mcp_servers.kit import room

log = logging.getLogger(__name__)

# Timers stand still while the machine sleeps, so the wall clock is read at least this often.
LOOK_SECONDS = 5.0

_LATE = timedelta(seconds=60)
_OVERDUE = timedelta(hours=1)
_JUMP_SECONDS = 2
# A job that waits for the owner holds back later runs for this long, which is under a day.
_WAITING = timedelta(hours=20)
# A run that seems to lie further ahead was made by a clock that was wrong.
_MISTAKE = timedelta(days=7)


class Clock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def steady(self) -> float:
        """Seconds, not counting sleep."""
        return time.monotonic()


class Timers:
    def __init__(self, journal: Journal, config: ConfigFile, clock: Clock | None = None) -> None:
        self._journal = journal
        self._config = config
        self.clock = clock or Clock()
        # Since when nothing has been missed: no sleep, downtime or pause.
        self.awake = self.looked = self.clock.now()
        self._steady = self.clock.steady()
        self.paused = True

    def look(self) -> bool:
        """Read the clock into `looked`. True after a gap, or a jump either way."""
        now, steady = self.clock.now(), self.clock.steady()
        drift = (now - self.looked).total_seconds() - (steady - self._steady)
        if gap := self.paused or abs(drift) > _JUMP_SECONDS:
            self.awake = now
        self.looked, self._steady, self.paused = now, steady, self._journal.paused
        return gap

    def due(self, origin: str, timing: Timing, since: datetime) -> datetime | None:
        """The first run after `since` that has not been made. It may lie in the past."""
        zone, ran = self._config.last_good.zone, self._journal.schedules.ran(origin)
        if not timing.repeats:
            return None if ran and ran >= since else timing.start.astimezone(UTC)
        now = self.clock.now()
        if ran and since <= now < ran - _MISTAKE:
            self.skip(origin, now)
            ran = now.astimezone(zone)
        passed = [since, ran or since]
        if ran and timing.has_fixed_times:
            # After a journey west, eight o'clock does not come a second time.
            passed.append(ran.replace(tzinfo=zone))
        return timing.after(max(each.astimezone(UTC) for each in passed), zone)

    def skip(self, origin: str, until: datetime) -> None:
        """No run that was due by then is made any more."""
        self._journal.schedules.set_ran(origin, until.astimezone(self._config.last_good.zone))

    def holder(self, origin: str) -> Job | None:
        """The earlier run that the next has to wait for."""
        for job in self._journal.jobs.unfinished(origin):
            age = self.clock.now() - datetime.fromisoformat(job.created)
            if job.status != "waiting_human" or age < _WAITING:
                return job
        return None

    def run(self, origin: str, due: datetime | None, fire: Callable[[bool], object]) -> bool:
        """If it is time, call `fire(late)` in one transaction with noting the run. That one run
        stands for all that were due until now."""
        if self.paused or not due or due > self.looked or self.holder(origin):
            return False
        with self._journal.transaction():
            self.skip(origin, self.looked)
            fire(due < self.awake or self.looked - due > _LATE)
        return True


def held_words(timers: Timers, origin: str, due: datetime | None) -> str | None:
    """Why a run is long overdue, if it is."""
    if due and timers.looked - due > _OVERDUE and (job := timers.holder(origin)):
        return f"Its next run waits for job {job.id} to end. See `equerry show {job.id}`."
    return None


def explained(error: Exception, before: str | None) -> str:
    """A failure to look or to fire, in words. A fault of ours is logged, but only once."""
    if isinstance(error, EquerryError):
        return error.message
    if room.is_full(error):
        return "The disk that holds Equerry's data is full. It runs once there is room."
    said = f"Equerry hit a fault ({type(error).__name__}). `equerry doctor` says where the log is."
    if said != before:
        log.error("a run could not be started", exc_info=error)
    return said
