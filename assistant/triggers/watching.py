"""Looks for what sets each routine off, and fires it."""

import asyncio
import logging
import math
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, tzinfo
from functools import lru_cache, partial
from typing import Any

from assistant.config import ConfigFile
from assistant.gate.scopes import Scopes
from assistant.journal import Journal
from assistant.journal.events import Event
from assistant.journal.jobs import Job
from assistant.schedules import reading
from assistant.schedules.timers import LOOK_SECONDS, Timers, explained, held_words
from assistant.schedules.timing import Timing
from assistant.supervisor import Supervisor
from assistant.triggers.asking import SERVERS, Asking
from assistant.triggers.trigger import Armed, Item, Trigger
from assistant.triggers.watch import Watch, item_of
from capabilities.errors import EquerryError
from capabilities.grants import Caller
from capabilities.watching import Look
from mcp_servers.kit.blobs import Blobs

log = logging.getLogger(__name__)

_AFTER_TROUBLE_SECONDS = 30
_SWITCHING_SECONDS = 20
_WIDENING = ("grant_given", "grant_revoked", "resumed")
_WAKING = (*_WIDENING, "paused", "job_status", "change_status")


@lru_cache(maxsize=256)
def _timing(words: str, since: datetime, zone: tzinfo) -> Timing:
    """It is wanted every few seconds, and reading it is most of what a round would cost."""
    return reading.read(words, since.astimezone(zone))


class Triggers:
    """`fire(name, items, late)` is called inside the transaction that marks the items as seen, and
    must give its job the origin `routine:NAME`. A schedule has no items. `dispatch` follows the
    commit. `armed` is asked every few seconds, so it has to be cheap."""

    def __init__(
        self,
        journal: Journal,
        config: ConfigFile,
        scopes: Scopes,
        supervisor: Supervisor,
        armed: Callable[[], Mapping[str, Armed]],
        fire: Callable[[str, Sequence[Item], bool], Job],
        dispatch: Callable[[], None],
    ) -> None:
        self._journal, self._config = journal, config
        self._armed, self._fire, self._dispatch = armed, fire, dispatch
        self._asking = Asking(config, scopes, supervisor)
        self._blobs = Blobs(supervisor.data / "blobs")
        self._timers = Timers(journal, config)
        self._watches: dict[str, Watch] = {}
        # The looks under way, and for each server the wait for a change.
        self._tasks: dict[Watch | str, asyncio.Task[None]] = {}
        self._woken = asyncio.Event()

    async def run(self) -> None:
        """For as long as the daemon runs."""
        self._journal.events.listeners.append(self._hear)
        try:
            while True:
                self._woken.clear()
                pause = LOOK_SECONDS
                try:
                    pause = min(pause, self._round() - self._now())
                except Exception:
                    log.exception("triggers are not being looked at")
                    pause = _AFTER_TROUBLE_SECONDS
                with suppress(TimeoutError):
                    async with asyncio.timeout(max(pause, 0.01)):
                        await self._woken.wait()
        finally:
            self._journal.events.listeners.remove(self._hear)
            for task in self._tasks.values():
                task.cancel()

    async def refresh(self, name: str) -> None:
        """Await it after switching a routine on: whatever arrives from then on counts."""
        self._round()
        self._woken.set()
        if (watch := self._watches.get(name)) and watch in self._tasks and not watch.state.begun:
            await asyncio.wait([self._tasks[watch]], timeout=_SWITCHING_SECONDS)

    async def peek(self, trigger: Trigger, caller: Caller) -> list[Item]:
        """For a dry run or a run by hand: the latest batch that matches, seen or not. For events,
        the next ones. A command is run."""
        if trigger.schedule is not None:
            return []
        if self._journal.paused:
            raise EquerryError("invalid_state", "Equerry is paused. Run `equerry resume`.")
        asked = trigger.model_dump(include=set(SERVERS))
        look = Look(**asked, since=self._now(), latest=trigger.batch)
        return [item_of(each) for each in (await self._asking.look(look, caller)).items or ()]

    def next_due(self, name: str) -> datetime | None:
        """For a routine on a schedule."""
        self._follow()
        with suppress(EquerryError):
            if (watch := self._watches.get(name)) and watch.armed.trigger.schedule is not None:
                due = self._due(watch)
                return due and due.astimezone(self._config.last_good.zone)
        return None

    def rebase(self, now: datetime) -> None:
        """After a restore: another machine may have dealt with all that there is by now."""
        self._follow()
        for watch in self._watches.values():
            if watch.armed.trigger.schedule is None:
                watch.rebase(now.timestamp())
            elif (due := self.next_due(watch.name)) and due <= now:
                self._timers.skip(watch.origin, now)

    def troubles(self) -> dict[str, str]:
        """Why each routine that cannot look cannot."""
        return {name: watch.trouble for name, watch in self._watches.items() if watch.trouble}

    def _hear(self, event: Event) -> None:
        if event.type in _WAKING and self._watches:
            for watch in self._watches.values() if event.type in _WIDENING else ():
                watch.stir(anew=True)
            self._woken.set()

    def _round(self) -> float:
        """Start what is due, and say when more will be."""
        if self._timers.look():
            for watch in self._watches.values():
                watch.at = watch.rested = 0
        self._follow()
        watches = [] if self._timers.paused else list(self._watches.values())
        kinds = {watch.armed.trigger.kind for watch in watches if not watch.trouble}
        servers = {SERVERS[kind] for kind in kinds - {"schedule", "command"}}
        for subject in self._tasks.keys() - {*watches, *servers}:
            self._tasks[subject].cancel()
        for server in servers - self._tasks.keys():
            self._start(server, self._asking.listen(server, partial(self._stir, server)))
        return min(map(self._tend, watches), default=math.inf)

    def _follow(self) -> None:
        old, self._watches = self._watches, {}
        for name, armed in self._armed().items():
            fire = partial(self._fire, name)
            self._watches[name] = (
                old[name]
                if name in old and old[name].armed == armed
                else Watch(name, armed, self._journal, self._timers, self._blobs, fire)
            )

    def _tend(self, watch: Watch) -> float:
        trigger, now = watch.armed.trigger, self._now()
        if watch in self._tasks:
            return math.inf
        if watch.at > now:
            return watch.at
        if trigger.schedule is not None:
            with self._minding(watch):
                return self._keep_time(watch)
            return watch.at
        due = max(
            watch.room_at() * watch.state.begun, watch.command_due() if trigger.command else 0
        )
        if due > now:
            return due
        self._start(watch, self._look(watch))
        return math.inf

    def _keep_time(self, watch: Watch) -> float:
        fire = partial(self._fire, watch.name, ())
        if self._timers.run(watch.origin, due := self._due(watch), fire):
            self._dispatch()
            due = self._due(watch)
        watch.trouble = held_words(self._timers, watch.origin, due)
        return due.timestamp() if due and due > self._timers.looked else math.inf

    def _due(self, watch: Watch) -> datetime | None:
        since = datetime.fromtimestamp(watch.state.since, UTC)
        timing = _timing(watch.armed.trigger.schedule or "", since, self._config.last_good.zone)
        return self._timers.due(watch.origin, timing, since)

    async def _look(self, watch: Watch) -> None:
        watch.at, seq = math.inf, self._journal.events.last
        with self._minding(watch):
            found = await self._asking.look(watch.question(), watch.armed.caller)
            self._follow()
            # It may have been switched off, or paused, while the server looked.
            if self._watches.get(watch.name) is watch and not self._journal.paused:
                watch.take(found, seq)
                watch.trouble = found.trouble
                watch.at *= not watch.armed.trigger.command
                self._dispatch()

    @contextmanager
    def _minding(self, watch: Watch) -> Iterator[None]:
        """One routine's trouble stops no other. Nothing was marked, so the next try has it all."""
        try:
            yield
        except Exception as error:
            watch.trouble = explained(error, watch.trouble)
            watch.at = self._now() + _AFTER_TROUBLE_SECONDS

    def _stir(self, server: str) -> None:
        for watch in self._watches.values():
            if SERVERS.get(watch.armed.trigger.kind) == server:
                watch.stir()
        self._woken.set()

    def _start(self, subject: Watch | str, work: Coroutine[Any, Any, None]) -> None:
        def forget(_: object) -> None:
            del self._tasks[subject]
            self._woken.set()

        self._tasks[subject] = asyncio.create_task(work)
        self._tasks[subject].add_done_callback(forget)

    def _now(self) -> float:
        return self._timers.clock.now().timestamp()
