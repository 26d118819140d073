"""Carries out an approved change, part by part and at most once."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from assistant.gate.scopes import Scopes
from assistant.journal import Journal
from assistant.journal.changes import Entry
from assistant.supervisor import Lost, Supervisor
from capabilities import wire
from capabilities.changes import Part, Receipt, outcome_of
from capabilities.errors import EquerryError
from capabilities.grants import Scope

log = logging.getLogger(__name__)

APPLY_SECONDS = 900
_FINISH_SECONDS = 10


class Applier:
    def __init__(self, journal: Journal, scopes: Scopes, supervisor: Supervisor) -> None:
        self._journal = journal
        self._changes = journal.changes
        self._scopes = scopes
        self._supervisor = supervisor
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def begin(self, id: str, hold: float) -> None:
        """Apply an approved change after `hold` seconds, whether or not anyone waits for it."""
        self._launch(id, self._apply(id, hold))

    async def outcome(self, id: str) -> Entry:
        if task := self._tasks.get(id):
            await asyncio.wait([task])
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
            if entry.undoes:
                self._changes.move(entry.id, "cancelled", "The daemon restarted.")
            else:
                self._changes.move(entry.id, "proposed")
        for entry in self._changes.with_status("started"):
            self._launch(entry.id, self.look(entry))

    async def look(self, entry: Entry) -> None:
        """Ask the server what became of an interrupted part. Later parts are not run."""
        last = len(entry.receipts) - 1
        receipt = entry.receipts[last]
        if receipt is None or receipt.status == "unknown":
            receipt = await self._check(entry, entry.change.parts[last])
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
            del self._tasks[id]
            if not task.cancelled() and task.exception():
                log.error("change %s was left unfinished", id, exc_info=task.exception())

        self._tasks[id] = asyncio.create_task(work)
        self._tasks[id].add_done_callback(forget)

    async def _apply(self, id: str, hold: float) -> None:
        await asyncio.sleep(hold)
        entry = self._changes.get(id)
        try:
            self._scopes.require(entry.caller, entry.change)
        except EquerryError as error:
            self._changes.move(id, "cancelled", error.message)
            return
        with self._journal.transaction():
            self._changes.move(id, "started")
            self._changes.begin_part(id, 0)
        outputs: dict[str | None, dict[str, Any]] = {}
        for position, part in enumerate(entry.change.parts):
            receipt = await self._apply_part(entry, part, outputs.get(part.after, {}))
            outputs[part.target] = receipt.output
            if receipt.status != "done" or position + 1 == len(entry.change.parts):
                self.conclude(entry, position, receipt)
                return
            with self._journal.transaction():
                self._changes.end_part(entry, position, receipt)
                self._changes.begin_part(id, position + 1)

    async def _apply_part(self, entry: Entry, part: Part, earlier: dict[str, Any]) -> Receipt:
        if self._journal.paused and not entry.undoes:
            return Receipt(status="failed", text="The rest was not done, as Equerry was paused.")
        try:
            scope = self._scopes.of(entry.caller, part.server)
            context = wire.Context(scope=scope, earlier=earlier)
            response = await self._supervisor.processes[part.server].request(
                wire.APPLY,
                part.model_dump(mode="json"),
                context,
                APPLY_SECONDS + part.payload.get("seconds", 0),
                partial(self._journal.events.output, entry.job),
            )
            return Receipt(**response.checked())
        except Lost:
            return await self._check(entry, part)
        except EquerryError as error:
            return Receipt(status="failed", text=f"Not done. {error.message}")

    async def _check(self, entry: Entry, part: Part) -> Receipt:
        try:
            before = zip(entry.change.parts, self._changes.get(entry.id).settled, strict=False)
            earlier = next((done.output for one, done in before if one.target == part.after), {})
            context = wire.Context(
                scope=self._scopes.of(entry.caller, part.server), earlier=earlier
            )
            response = await self._supervisor.ask(
                part.server, wire.CHECK, part.model_dump(mode="json"), context
            )
            return Receipt(**response.checked())
        except EquerryError as error:
            text = f"It was interrupted, and could not be checked. {error.message}"
            return Receipt(status="unknown", text=text)

    def _mark_undone(self, entry: Entry) -> None:
        """Undoing an undo brings the first change back, and so on down the chain."""
        in_force = True
        while entry.undoes:
            entry, in_force = self._changes.get(entry.undoes), not in_force
            status = outcome_of(entry.change, entry.settled) if in_force else "undone"
            if status != entry.status:
                self._changes.move(entry.id, status)
