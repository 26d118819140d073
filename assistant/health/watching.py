"""Keeps the alerts current, and opens what the owner has turned on under [health]."""

import asyncio
import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from starlette.responses import Response

from assistant.health.alarm import Alarm
from assistant.health.port import Port
from assistant.health.tally import Tally
from assistant.journal.alerts import Alert
from assistant.journal.events import Event
from assistant.notices import OVERDUE_ALERT
from capabilities.errors import EquerryError
from capabilities.jobs import ENDED
from capabilities.text import count

if TYPE_CHECKING:
    from assistant.daemon import Daemon
    from assistant.health.traces import Traces

log = logging.getLogger(__name__)

_LOOK_SECONDS = 60
# After a job's end the alerts are looked at again, once for all that end within this time.
_GATHER_SECONDS = 5
_LEAST_ROOM = 20_000_000


class Health:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self.started = time.time()
        self.tally = Tally(daemon.journal, daemon.supervisor)
        self.alarm = Alarm(daemon, self.tally)
        self.port: Port | None = None
        self._traces: Traces | None = None
        # Why what the owner turned on is not working, by the setting's name.
        self._refused: dict[str, str] = {}
        self._opening = asyncio.Lock()
        self._due = asyncio.Event()
        daemon.journal.events.listeners.append(self._hear)

    async def run(self) -> None:
        await self._open()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_SECONDS):
                    await self._due.wait()
                await asyncio.sleep(_GATHER_SECONDS)
            self._due.clear()
            try:
                await self.look()
            except Exception:
                log.exception("the alerts are not current")

    async def look(self) -> None:
        await self._open()
        await self.alarm.look(self._others())

    async def close(self) -> None:
        await self._listen(None)
        await self._trace(None)

    def hindrances(self) -> dict[str, str]:
        """Why work would not be done just now, by the name of the check. Empty if it would."""
        daemon, found = self._daemon, {}
        try:
            _ = daemon.config.current
        except EquerryError as error:
            found["config"] = error.message
        if daemon.journal.paused:
            found["paused"] = "Equerry is paused. Run `equerry resume`."
        if shutil.disk_usage(daemon.home.data).free < _LEAST_ROOM:
            found["disk"] = f"The disk that holds {daemon.home.data} is full. Free some space."
        if down := [name for name, each in daemon.supervisor.processes.items() if each.given_up]:
            found["servers"] = f"The {down[0]} server keeps failing. See `equerry logs`."
        if ended := daemon.ended_tasks():
            found["upkeep"] = (
                f"Part of the daemon has stopped ({', '.join(ended)}). See `equerry logs`, then "
                "run `equerry daemon stop` and `equerry daemon start`."
            )
        return found

    def metrics(self) -> Response:
        from assistant.health import metrics

        return Response(metrics.exposition(self._daemon), media_type=metrics.CONTENT_TYPE)

    def _others(self) -> Iterator[Alert]:
        for name, message in self.hindrances().items():
            if name in ("disk", "upkeep"):
                yield Alert(key=name, kind=name, message=message)
        if overdue := self._daemon.notices.overdue():
            message = (
                f"Nothing has shown you {count(len(overdue), 'notice')}. Start `equerry tray`, or "
                "run `equerry notices --ack`."
            )
            yield Alert(key=OVERDUE_ALERT, kind="notices", message=message)
        for name, message in self._refused.items():
            yield Alert(key=f"config:{name}", kind="config", message=message)

    def _hear(self, event: Event) -> None:
        # Watching must never fail the work that it watches.
        try:
            self.tally.hear(event)
            if self._traces:
                self._traces.hear(event)
        except Exception:
            log.exception("a %s event was not counted", event.type)
        all_shown = event.type == "notices" and not event.body["due"]
        if all_shown or (event.type == "job_status" and event.body["status"] in ENDED):
            self._due.set()

    async def _open(self) -> None:
        async with self._opening:
            settings, refused = self._daemon.config.last_good.health, {}
            try:
                await self._listen(settings.port)
            except EquerryError as error:
                refused["port"] = f"Metrics are not served. {error.message}"
            try:
                await self._trace(settings.otlp_url)
            except ImportError:
                refused["otlp_url"] = "No traces are sent. Install Equerry with its `otel` extra."
            self._refused = refused

    async def _listen(self, number: int | None) -> None:
        if self.port and self.port.number != number:
            old, self.port = self.port, None
            await old.close()
        if number and not self.port:
            self.port = Port(self, number)

    async def _trace(self, url: str | None) -> None:
        if self._traces and self._traces.url != url:
            old, self._traces = self._traces, None
            await asyncio.to_thread(old.close)
        if url and not self._traces:
            from assistant.health.traces import Traces

            self._traces = Traces(url, self._daemon.journal, self._daemon.supervisor)
