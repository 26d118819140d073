"""No job without a budget: steps, time and money, for each job and for each lane's day."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from typing import Any

from assistant.config import ConfigFile, Lane, LaneName
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.journal.spending import Spent
from capabilities.errors import EquerryError
from capabilities.prices import CACHE_WRITE

MAX_REPLY_TOKENS = 8192
_MIN_REPLY_TOKENS = 256
# A prompt's tokens are only estimated, and each provider adds some of its own.
_MARGIN = 1.25
_UNWRITTEN_SECONDS, _NO_TIME = 0.25, 0.002


class Stuck(EquerryError):
    """The job ends here, though a larger model with looser limits might finish it."""

    def __init__(self, job: Job, message: str) -> None:
        self.cause, self.offers = message, job.lane == "mechanic" and not (job.routine or job.desk)
        offer = f" `equerry escalate {job.id}` tries it in the genius lane."
        super().__init__("rate_limited", message + offer * self.offers)


class Exhausted(Stuck):
    def __init__(self, job: Job, limit: str, setting: str, *, by_routine: bool = False) -> None:
        daily = setting.startswith("day_")
        where = "[budget] in the routine" if by_routine else f"[lanes.{job.lane}] in config.toml"
        super().__init__(
            job,
            f"Stopped at the limit of {limit}{' a day' * daily}. "
            f"{'Wait until tomorrow' if daily else 'Ask for less at a time'}, or raise "
            f"`{setting}` under {where}.",
        )


class Budget:
    def __init__(self, journal: Journal, config: ConfigFile) -> None:
        self._journal = journal
        self._config = config
        # The most that each lane's calls in flight could cost.
        self._promised: defaultdict[str, float] = defaultdict(float)
        # From when each running job's seconds have not been written.
        self._began: dict[str, float] = {}
        # Given a job and its lane, the limits that its routine sets lower.
        self.tighter: Callable[[Job, Lane], dict[str, Any]] = lambda job, lane: {}

    def lane_of(self, job: Job) -> Lane:
        """With the limits that hold for this job."""
        lane = self._config.current.lane(job.lane)
        lane = lane.model_copy(update=self.tighter(job, lane)) if job.routine else lane
        capped = job.cost_cap is not None and job.cost_cap < lane.cost
        return lane.model_copy(update={"cost": job.cost_cap}) if capped else lane

    def today(self, lane: LaneName) -> Spent:
        return self._journal.spending.on(self._day(), lane)

    def left(self, job: Job) -> Spent:
        """Whichever is less: what the job has left, or what its lane has today."""
        own, day = self._remainders(job)
        seconds, cost = min(own.seconds, day.seconds), min(own.cost, day.cost)
        return Spent(max(0, min(own.steps, day.steps)), max(0, seconds), max(0, cost))

    def spend(self, job: Job, spent: Spent, *, own_steps: bool = True) -> None:
        """By itself it does not wait for the disk: the job's next event takes it along."""
        with self._journal.transaction(hurried=True):
            steps = spent.steps * own_steps
            self._journal.jobs.spend(job.id, steps=steps, seconds=spent.seconds, cost=spent.cost)
            self._journal.spending.add(self._day(), job.lane, spent)

    @contextmanager
    def timing(self, job: Job) -> Iterator[None]:
        self._began[job.id] = time.monotonic()
        try:
            yield
        finally:
            try:
                self.keep_time(job, _NO_TIME)
            finally:
                del self._began[job.id]

    def keep_time(self, job: Job, least: float = _UNWRITTEN_SECONDS) -> None:
        """Between steps, so that a crash loses little of the count."""
        if (seconds := time.monotonic() - self._began[job.id]) > least:
            self.spend(job, Spent(seconds=seconds))
            self._began[job.id] += seconds

    def exhausted(self, job: Job, what: str) -> Stuck:
        job = self._journal.jobs.get(job.id)
        own, daily = (getattr(each, what) for each in self._remainders(job))
        lane, setting = self._config.current.lane(job.lane), "day_" * (daily < own) + what
        most = getattr(lane.daily if daily < own else self.lane_of(job), what)
        limit = f"${most:g}" if what == "cost" else f"{most:g} {what}"
        if setting == "cost" and most == job.cost_cap:
            return Stuck(job, f"Stopped at its cost cap of {limit}. Ask again with a higher one.")
        return Exhausted(job, limit, setting, by_routine=setting in self.tighter(job, lane))

    def require_step(self, job: Job, *, own: bool) -> None:
        """A step over one item of many is limited by `items` and by the day, not by `steps`."""
        if (self.left(job) if own else self._remainders(job)[1]).steps < 1:
            raise self.exhausted(job, "steps")

    @contextmanager
    def reserving(self, job: Job, model: str, prompt_tokens: int, most: int) -> Iterator[int]:
        """Gives how long the reply may be. A call that could overspend is not made."""
        config = self._config.current
        price, known = config.price(model), config.models[model]
        most = min(most, known.window // 4)
        if not price.of(1, 1):
            yield most
            return
        read = min(prompt_tokens * _MARGIN, known.window) * (CACHE_WRITE if known.caches else 1)
        left = self.left(job).cost - price.of(read, 0)
        if left < price.of(0, min(most, _MIN_REPLY_TOKENS)):
            raise self.exhausted(job, "cost")
        most = most if left >= price.of(0, most) else int(left / price.of(0, 1))
        self._promised[job.lane] += price.of(read, most)
        try:
            yield most
        finally:
            self._promised[job.lane] -= price.of(read, most)

    def _remainders(self, job: Job) -> tuple[Spent, Spent]:
        steps, seconds, cost, cap = self._journal.jobs.spent(job.id)
        job = job if cap == job.cost_cap else job.model_copy(update={"cost_cap": cap})
        lane, most = self.lane_of(job), self._config.current.lane(job.lane).daily
        now, day = time.monotonic(), self.today(job.lane)
        running, promised = now - self._began.get(job.id, now), self._promised[job.lane]
        return (
            Spent(lane.steps - steps, lane.seconds - seconds - running, lane.cost - cost),
            Spent(
                most.steps - day.steps,
                most.seconds - day.seconds - running,
                most.cost - day.cost - promised,
            ),
        )

    def _day(self) -> date:
        return datetime.now(self._config.last_good.zone).date()
