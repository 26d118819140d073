"""The Prometheus exposition. No label holds content, a path or an address."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import TYPE_CHECKING, get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from assistant.config import LaneName
from assistant.health.tally import BOUNDS
from capabilities.jobs import JobStatus

if TYPE_CHECKING:
    from assistant.daemon import Daemon

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_COUNTERS = {
    "jobs": ("Jobs that ended", ["lane", "status"]),
    "changes": ("Changes that came to an end", ["status"]),
    "tool_calls": ("Tool calls: ok, proposed or an error code", ["tool", "outcome"]),
    "model_calls": ("Model calls that were answered", ["model"]),
    "model_retries": ("Model calls that were tried again, or passed to a fallback", []),
    "model_tokens": ("Tokens", ["model", "direction"]),
    "model_cost_dollars": ("What answered calls cost", ["model"]),
    "scheduler_runs": ("Jobs started by a schedule, reminder or routine", ["kind", "late"]),
}
_OPEN_JOBS: dict[JobStatus, tuple[str, str]] = {
    "queued": ("queue_depth", "Jobs that wait for a worker"),
    "running": ("jobs_running", "Jobs at work"),
    "waiting_human": ("jobs_waiting", "Jobs that wait for the owner or a model"),
}
_HISTOGRAMS = {
    "job_seconds": ("How long jobs worked, without their waits", ["lane"]),
    "tool_seconds": ("How long reads took", ["tool"]),
    "model_seconds": ("How long model calls took", ["model"]),
}


def exposition(daemon: "Daemon") -> bytes:
    registry = CollectorRegistry()
    registry.register(_Collector(daemon))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class _Collector(Collector):
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon

    def collect(self) -> Iterable[Metric]:
        return [*self._counted(), *self._present()]

    def _counted(self) -> Iterator[Metric]:
        tally = self._daemon.health.tally
        for name, (text, labels) in _COUNTERS.items():
            counter = CounterMetricFamily(f"equerry_{name}", text, labels=labels)
            for values, amount in (tally.amounts[name] or ({} if labels else {(): 0})).items():
                counter.add_metric(values, amount)
            yield counter
        for name, (text, labels) in _HISTOGRAMS.items():
            histogram = HistogramMetricFamily(f"equerry_{name}", text, labels=labels)
            for values, took in tally.durations[name].items():
                buckets = zip(map(floatToGoString, BOUNDS), accumulate(took.buckets), strict=True)
                histogram.add_metric(values, list(buckets), took.total)
            yield histogram

    def _present(self) -> Iterator[Metric]:
        daemon, journal = self._daemon, self._daemon.journal
        lanes, config = get_args(LaneName), daemon.config.last_good
        for status, (name, text) in _OPEN_JOBS.items():
            found = Counter(job.lane for job in journal.jobs.with_status(status))
            yield _gauges(name, text, "lane", {lane: found[lane] for lane in lanes})
        spent = {lane: daemon.budget.today(lane).cost for lane in lanes}
        yield _gauges("spent_today_dollars", "What each lane has spent today", "lane", spent)
        limits = {lane: config.lane(lane).daily.cost for lane in lanes}
        yield _gauges("day_limit_dollars", "What each lane may spend in a day", "lane", limits)
        up = {name: bool(each.pid) for name, each in daemon.supervisor.processes.items()}
        yield _gauges("server_up", "Whether its process runs", "server", up)
        failing: dict[str, float] = dict.fromkeys(("folder", "mail", "calendar"), 0)
        for name, trouble in daemon.health.alarm.sources.items():
            if trouble and name in config.sources:
                failing[config.sources[name].kind] += 1
        yield _gauges("sources_failing", "Sources that are not syncing", "kind", failing)
        yield from self._scheduler()
        alerts = Counter(alert.kind for alert in journal.alerts.standing)
        yield _gauges("alerts", "Alerts that stand", "kind", alerts)
        waiting = journal.changes.count("proposed")
        yield GaugeMetricFamily("equerry_approvals_waiting", "Changes that ask for a yes", waiting)
        yield GaugeMetricFamily("equerry_paused", "Whether the owner has paused", journal.paused)

    def _scheduler(self) -> Iterator[Metric]:
        daemon, schedules = self._daemon, self._daemon.schedules
        kinds, on = (
            Counter(each.kind for each in schedules.all.values()),
            daemon.journal.routines.on,
        )
        armed = {"schedule": kinds["job"], "reminder": kinds["reminder"], "routine": len(on)}
        yield _gauges("scheduler_armed", "What is set to start by itself", "kind", armed)
        dues = [
            *map(schedules.next_due, schedules.all.values()),
            *map(daemon.triggers.next_due, on),
        ]
        overdue = max([0, *(time.time() - due.timestamp() for due in dues if due)])
        yield GaugeMetricFamily(
            "equerry_scheduler_overdue_seconds", "How long the oldest due run has waited", overdue
        )


def _gauges(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"equerry_{name}", text, labels=[label])
    for value, number in values.items():
        gauge.add_metric([value], number)
    return gauge
