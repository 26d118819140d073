"""Carries out an approved change, part by part and at most once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from assistant.gate import timing
from assistant.gate.scopes import Scopes
from assistant.journal import Journal
from assistant.journal.changes import Entry
from assistant.supervisor import Lost, Supervisor
from capabilities import wire
from capabilities.changes import Receipt, outcome_of
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from mcp_servers.kit import room
from mcp_servers.kit.tickets import Tickets

log = logging.getLogger(__name__)

T = TypeVar("T")

APPLY_SECONDS = 900
_FINISH_SECONDS = 10
_ROOM_SECONDS = 1
_NOT_STARTED = "Change {} was not started, and will then ask again."
_NOT_RECORDED = "Change {} has begun. It will then be seen to its end, and nothing is done twice."


class Applier:
    def __init__(self, journal: Journal, scopes: Scopes, supervisor: Supervisor) -> None:
        self._journal = journal
        self._changes = journal.changes
        self._scopes = scopes
        self._supervisor = supervisor
        self._tickets = Tickets(supervisor.data / "tickets")
        self._tasks: dict[str, asyncio.Task[None]] = {}
        # For each task, what to tell those who wait for it while a full disk holds it up. One
        # that is postponed has nothing to tell them.
        self._stalls: dict[str, asyncio.Future[str]] = {}
        # The daemon is making way for another, so a yes that comes now is asked for again there.
        self.closing = False
        self.last_look: timing.LastLook = timing.no_objection

    def begin(self, id: str, hold: float) -> None:
        """Apply an approved change after `hold` seconds, whether or not anyone waits for it."""
        self._launch(id, self._apply(id, hold))

    async def outcome(self, id: str) -> Entry:
        """Raises while a full disk holds the change up. It goes on by itself afterwards. One
        that is postponed is given as it stands."""
        if task := self._tasks.get(id):
            stall = self._stalls[id]
            either: list[asyncio.Future[Any]] = [task, stall]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if stall.done() and stall.result():
                raise room.DiskFull(stall.result())
        return self._changes.get(id)

    def cancel(self, id: str, reason: str) -> Entry:
        """Raises if it is too late: a change that has started can at most be interrupted."""
        entry = self._changes.move(id, "cancelled", reason)
        if task := self._tasks.get(id):
            task.cancel()
        return entry

    def interrupt(self, entry: Entry) -> bool:
        """Stop the command that a started change is running. False if it is running none."""
        part = entry.change.parts[len(entry.receipts) - 1]

        async def tell() -> None:
            with suppress(EquerryError):
                nothing = wire.Context(scope=Scope())
                await self._supervisor.ask(
                    part.server, wire.INTERRUPT, part.model_dump(mode="json"), nothing
                )

        running = entry.status == "started" and part.server == "shell"
        if running and f"stop {entry.id}" not in self._tasks:
            self._launch(f"stop {entry.id}", tell())
        return running

    def recover(self) -> None:
        """After a restart. A yes that was not yet used is asked for again, not assumed."""
        for entry in self._changes.with_status("approved"):
            self._changes.move(entry.id, "proposed")
        started = self._changes.with_status("started")
        self._tickets.keep_only({e.id for e in started + self._changes.with_status("unknown")})
        for entry in started:
            self._launch(entry.id, self._patiently(entry.id, partial(self.look, entry)))

    async def look(self, entry: Entry) -> None:
        """Ask the server what became of an interrupted part. Later parts are not run."""
        last = len(entry.receipts) - 1
        receipt = entry.receipts[last]
        if receipt is None or receipt.status == "unknown":
            receipt = await self._check(entry, last)
        if self._changes.get(entry.id).status == entry.status:
            self.conclude(entry, last, receipt)

    def conclude(self, entry: Entry, position: int, receipt: Receipt) -> None:
        """Record the last receipt and the outcome together."""
        with self._journal.transaction():
            self._changes.end_part(entry, position, receipt)
            entry = self._changes.get(entry.id)
            outcome = outcome_of(entry.change, entry.settled)
            if outcome != entry.status:
                self._changes.move(entry.id, outcome)
            if outcome == "done":
                self._mark_undone(entry)
        if outcome != "unknown":
            self._tickets.discard(entry.id)

    async def stop(self) -> None:
        """Give started changes a moment to end. `recover` deals with the rest."""
        for entry in self._changes.with_status("approved"):
            if task := self._tasks.get(entry.id):
                task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=_FINISH_SECONDS)
        for task in self._tasks.values():
            task.cancel()

    def _launch(self, id: str, work: Coroutine[Any, Any, None]) -> None:
        def forget(task: asyncio.Task[None]) -> None:
            del self._tasks[id], self._stalls[id]
            if not task.cancelled() and task.exception():
                log.error("change %s was left unfinished", id, exc_info=task.exception())

        self._stalls[id] = asyncio.Future()
        self._tasks[id] = asyncio.create_task(work)
        self._tasks[id].add_done_callback(forget)

    async def _patiently(
        self, id: str, attempt: Callable[[], Awaitable[T]], outlook: str = _NOT_RECORDED
    ) -> T:
        """Try until the disk has room. An attempt must be safe to repeat."""
        while True:
            try:
                with room.explained(self._supervisor.data):
                    result = await attempt()
            except room.DiskFull as error:
                if not self._stalls[id].done():
                    self._stalls[id].set_result(f"{error.message} {outlook.format(id)}")
                await asyncio.sleep(_ROOM_SECONDS)
            else:
                if self._stalls[id].done():
                    self._stalls[id] = asyncio.Future()
                return result

    async def _apply(self, id: str, hold: float) -> None:
        await asyncio.sleep(hold)
        entry = self._changes.get(id)
        try:
            with room.explained(self._supervisor.data):
                if not (await self._is_timely(entry) and self._start(entry)):
                    return
        except room.DiskFull as error:
            # Room may be long in coming, and an old yes is not assumed.
            self._stalls[id].set_result(f"{error.message} {_NOT_STARTED.format(id)}")
            await self._patiently(id, partial(self._ask_again, id), _NOT_STARTED)
            return
        outputs: dict[str | None, dict[str, Any]] = {}
        for position, part in enumerate(entry.change.parts):
            receipt = await self._apply_part(entry, position, outputs.get(part.after, {}))
            outputs[part.target] = receipt.output
            if not await self._patiently(id, partial(self._record, entry, position, receipt)):
                return

    async def _is_timely(self, entry: Entry) -> bool:
        while not self.closing and (objection := await self.last_look(entry)):
            if not objection.until:
                self._changes.move(entry.id, "cancelled", objection.reason)
                return False
            self._changes.postpone(entry.id, objection.reason)
            self._stalls[entry.id].set_result("")
            await timing.sleep_until(objection.until)
            self._stalls[entry.id] = asyncio.Future()
        return not self.closing

    def _start(self, entry: Entry) -> bool:
        try:
            self._scopes.require(entry.caller, entry.change)
        except EquerryError as error:
            self._changes.move(entry.id, "cancelled", error.message)
            return False
        with self._journal.transaction():
            self._changes.move(entry.id, "started")
            self._begin_part(entry, 0)
        return True

    async def _ask_again(self, id: str) -> None:
        self._changes.move(id, "proposed")

    def _begin_part(self, entry: Entry, position: int) -> None:
        # The journal comes first, as it refuses a part whose ticket may have been used.
        self._changes.begin_part(entry.id, position)
        if not entry.change.parts[position].undoable:
            self._tickets.issue(entry.id, position)

    async def _record(self, entry: Entry, position: int, receipt: Receipt) -> bool:
        """Whether another part follows."""
        if receipt.status != "done" or position + 1 == len(entry.change.parts):
            self.conclude(entry, position, receipt)
            return False
        with self._journal.transaction():
            self._changes.end_part(entry, position, receipt)
            self._begin_part(entry, position + 1)
        return True

    async def _apply_part(self, entry: Entry, position: int, earlier: dict[str, Any]) -> Receipt:
        if self._journal.paused and not entry.undoes:
            return Receipt(status="failed", text="The rest was not done, as Equerry was paused.")
        part, cause = entry.change.parts[position], ""
        try:
            scope = self._scopes.of(entry.caller, part.server)
            context = wire.Context(scope=scope, earlier=earlier)
            response = await self._supervisor.server(part.server).request(
                wire.APPLY,
                self._arguments(entry, position),
                context,
                APPLY_SECONDS + part.payload.get("seconds", 0),
                partial(self._journal.events.output, entry.job),
            )
            return Receipt(**response.checked())
        except room.DiskFull as error:
            cause = f" {error.message}"
        except Lost:
            pass
        except EquerryError as error:
            return Receipt(status="failed", text=f"Not done. {error.message}")
        found = await self._patiently(entry.id, partial(self._check, entry, position))
        return found.model_copy(update={"text": found.text + cause * (found.status != "done")})

    async def _check(self, entry: Entry, position: int) -> Receipt:
        """Raises if the server needs room to tell."""
        part = entry.change.parts[position]
        try:
            before = zip(entry.change.parts, self._changes.get(entry.id).settled, strict=False)
            earlier = next((done.output for one, done in before if one.target == part.after), {})
            context = wire.Context(
                scope=self._scopes.of(entry.caller, part.server), earlier=earlier
            )
            arguments = self._arguments(entry, position)
            response = await self._supervisor.ask(part.server, wire.CHECK, arguments, context)
            return Receipt(**response.checked())
        except room.DiskFull:
            raise
        except EquerryError as error:
            text = f"It was interrupted, and could not be checked. {error.message}"
            return Receipt(status="unknown", text=text)

    def _arguments(self, entry: Entry, position: int) -> dict[str, Any]:
        part = entry.change.parts[position]
        ticket = {} if part.undoable else {"ticket": str(self._tickets.path(entry.id, position))}
        return part.model_dump(mode="json") | ticket

    def _mark_undone(self, entry: Entry) -> None:
        """Undoing an undo brings the first change back, and so on down the chain."""
        in_force = True
        while entry.undoes:
            entry, in_force = self._changes.get(entry.undoes), not in_force
            status = outcome_of(entry.change, entry.settled) if in_force else "undone"
            if status != entry.status:
                self._changes.move(entry.id, status)
