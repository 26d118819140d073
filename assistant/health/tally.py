"""Counts events as they pass, from the daemon's start. It keeps no content."""

import time
from bisect import bisect_left
from collections import defaultdict, deque
from dataclasses import dataclass, field

from assistant.journal import Journal
from assistant.journal.events import Event
from assistant.supervisor import Supervisor
from capabilities.changes import OPEN
from capabilities.jobs import ENDED

# The upper ends of a histogram's buckets, in seconds.
BOUNDS = (0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 1800, float("inf"))
_RECENT_SECONDS = 3600
_MOST_RECENT = 1000


@dataclass
class Durations:
    buckets: list[int] = field(default_factory=lambda: [0] * len(BOUNDS))
    total: float = 0

    def add(self, seconds: float) -> None:
        self.buckets[bisect_left(BOUNDS, seconds)] += 1
        self.total += seconds


class Outcomes:
    """Whether each of the last hour's attempts failed."""

    def __init__(self) -> None:
        self._seen: deque[tuple[float, bool]] = deque(maxlen=_MOST_RECENT)

    def add(self, *, failed: bool) -> None:
        self._seen.append((time.time(), failed))

    def recent(self) -> list[bool]:
        return [failed for at, failed in self._seen if at > time.time() - _RECENT_SECONDS]


class Tally:
    """Amounts and durations are by a metric's name, and then by the values of its labels."""

    def __init__(self, journal: Journal, supervisor: Supervisor) -> None:
        self._journal, self._supervisor = journal, supervisor
        self.amounts: defaultdict[str, defaultdict[tuple[str, ...], float]] = defaultdict(
            lambda: defaultdict(float)
        )
        self.durations: defaultdict[str, defaultdict[tuple[str, ...], Durations]] = defaultdict(
            lambda: defaultdict(Durations)
        )
        self.jobs, self.calls = Outcomes(), Outcomes()

    def hear(self, event: Event) -> None:
        said = event.body
        match event.type:
            case "job_created" if said.get("origin"):
                kind = said["origin"].partition(":")[0]
                self._add("scheduler_runs", kind, str(said["late"]).lower())
            case "job_status" if said["status"] in ENDED and event.job:
                job = self._journal.jobs.get(event.job)
                self._add("jobs", job.lane, job.status)
                self.durations["job_seconds"][job.lane,].add(job.seconds)
                if job.status != "aborted" or job.failed:
                    self.jobs.add(failed=job.failed)
            case "model_turn":
                model = said["model"]
                self._add("model_calls", model)
                self._add("model_tokens", model, "in", amount=said["tokens_in"])
                self._add("model_tokens", model, "out", amount=said["tokens_out"])
                self._add("model_cost_dollars", model, amount=said["cost"])
                self.durations["model_seconds"][model,].add(said["seconds"])
            case "model_trouble":
                self._add("model_retries")
            case "change_proposed":
                self._add("tool_calls", self._supervisor.label(said["tool"]), "proposed")
                self.calls.add(failed=False)
            case "change_status" if said["status"] not in OPEN:
                self._add("changes", said["status"])
            # The outcome of a change comes as a result too, and its call is counted already.
            case "tool_result" if not event.change:
                tool, code = self._supervisor.label(said["tool"]), said.get("error", {}).get("code")
                self._add("tool_calls", tool, code or "ok")
                self.durations["tool_seconds"][tool,].add(said["seconds"])
                # A wrong argument or a refusal says nothing of the daemon's health.
                self.calls.add(failed=code == "unavailable")

    def _add(self, name: str, *labels: str, amount: float = 1) -> None:
        self.amounts[name][labels] += amount
