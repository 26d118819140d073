"""Works out which alerts should stand."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, get_args

from assistant.config import HealthSettings, LaneName, Limits
from assistant.health.tally import Tally
from assistant.journal.alerts import Alert
from capabilities.errors import EquerryError
from capabilities.text import count, one_line

if TYPE_CHECKING:
    from assistant.daemon import Daemon

# Fewer attempts than this have no rate to speak of.
_FEWEST_JOBS, _FEWEST_CALLS = 4, 10
# A refused password does not mend itself, so it waits for no more than a second try or two.
_REFUSED_SECONDS = 300
# A routine tries again every half minute.
_STALLED_SECONDS = 600
# Long enough to finish an edit.
_BROKEN_SECONDS = 120


class Alarm:
    def __init__(self, daemon: "Daemon", tally: Tally) -> None:
        self._daemon, self._tally = daemon, tally
        # When each trouble was first seen. Time asleep does not count, nor does a restart's.
        self._first: dict[str, float] = {}
        self._seen: set[str] = set()
        self._standing: dict[str, Alert] = {}
        self._looking = asyncio.Lock()
        # Why each source is not syncing, or None where it is, as of the last look.
        self.sources: dict[str, EquerryError | None] = {}

    async def look(self, others: Iterable[Alert] = ()) -> None:
        daemon = self._daemon
        async with self._looking:
            settings = daemon.config.last_good.health
            self._standing = {alert.key: alert for alert in daemon.journal.alerts.standing}
            self._seen = set()
            await self._ask_sources()
            found = [
                *self._config(),
                *self._error_rates(settings),
                *self._backlog(settings),
                *self._spend(settings),
                *self._sources(settings),
                *self._stalled(),
                *others,
            ]
            self._first = {key: at for key, at in self._first.items() if key in self._seen}
            daemon.journal.alerts.set(found)

    async def _ask_sources(self) -> None:
        daemon, asked = self._daemon, dict[str, EquerryError | None]()
        # A broken config file is an alert of its own, and a source may be removed meanwhile.
        with suppress(EquerryError, KeyError):
            for name in daemon.sources.followed:
                # Asking would start a server that the pause has stopped.
                if not daemon.journal.paused:
                    asked[name] = await daemon.sources.trouble(name)
        self.sources = asked

    def _has_lasted(self, key: str, seconds: float) -> bool:
        self._seen.add(key)
        first = self._first.setdefault(key, time.monotonic())
        return key in self._standing or time.monotonic() - first >= seconds

    def _config(self) -> Iterator[Alert]:
        try:
            _ = self._daemon.config.current
        except EquerryError as error:
            if self._has_lasted("config", _BROKEN_SECONDS):
                yield Alert(key="config", kind="config", message=error.message)

    def _error_rates(self, settings: HealthSettings) -> Iterator[Alert]:
        for name, outcomes, fewest, advice in (
            ("job", self._tally.jobs.recent(), _FEWEST_JOBS, "`equerry report` lists them"),
            ("tool call", self._tally.calls.recent(), _FEWEST_CALLS, "Run `equerry doctor`"),
        ):
            key, failed = f"error_rate:{name.split()[-1]}s", sum(outcomes)
            # One that stands ends at half the rate, or it would come and go with each attempt.
            rate = settings.error_rate / (1 + (key in self._standing))
            enough = len(outcomes) >= fewest or key in self._standing
            if failed and enough and failed >= rate * len(outcomes):
                said = f"{failed} of {count(len(outcomes), name)} failed in the last hour."
                yield Alert(key=key, kind="error_rate", message=f"{said} {advice}.")

    def _backlog(self, settings: HealthSettings) -> Iterator[Alert]:
        journal = self._daemon.journal
        queued = [] if journal.paused else journal.jobs.with_status("queued")
        limit = settings.backlog_minutes * 60
        stuck = [job.lane for job in queued if self._has_lasted(f"job:{job.id}", limit)]
        for lane in get_args(LaneName):
            key, depth = f"backlog:{lane}", sum(job.lane == lane for job in queued)
            if lane in stuck or depth >= (1 if key in self._standing else settings.backlog):
                message = (
                    f"The {lane} lane is behind, with {count(depth, 'job')} queued. Cancel some, "
                    f"or raise `workers` under [lanes.{lane}] in config.toml."
                )
                yield Alert(key=key, kind="backlog", message=message)

    def _spend(self, settings: HealthSettings) -> Iterator[Alert]:
        for lane in get_args(LaneName):
            spent, most = self._daemon.budget.today(lane), self._daemon.config.last_good.lane(lane)
            for what in Limits._fields:
                used, limit = getattr(spent, what), getattr(most.daily, what)
                if used and used >= settings.spend * limit:
                    words = f"{used:,.0f} of its {limit:,.0f} {what}"
                    words = f"${used:.2f} of its ${limit:.2f}" if what == "cost" else words
                    message = (
                        f"The {lane} lane has used {words} for today, and stops there. See "
                        f"`equerry report`, or raise `day_{what}` under [lanes.{lane}]."
                    )
                    yield Alert(key=f"spend:{lane}:{what}", kind="spend", message=message)

    def _stalled(self) -> Iterator[Alert]:
        daemon = self._daemon
        troubles = (
            ("routine", daemon.triggers.troubles()),
            ("schedule", daemon.schedules.troubles),
        )
        for kind, found in troubles:
            for name, trouble in found.items():
                if self._has_lasted(key := f"{kind}:{name}", _STALLED_SECONDS):
                    message = one_line(f"The {kind} {name} is not running. {trouble}", 600)
                    yield Alert(key=key, kind="scheduler", message=message)

    def _sources(self, settings: HealthSettings) -> Iterator[Alert]:
        for name in self._daemon.config.last_good.sources:
            key, patience = f"source:{name}", settings.sync_minutes * 60
            if name not in self.sources and key in self._standing:
                yield self._standing[key]
            elif trouble := self.sources.get(name):
                patience = min(patience, _REFUSED_SECONDS) if trouble.code == "denied" else patience
                if self._has_lasted(key, patience):
                    message = f"{name} has stopped syncing. {trouble.message}"
                    yield Alert(key=key, kind="source", message=one_line(message, 600))
