"""What the owner can say to a change: yes, no, undo, or what really happened."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from assistant.backup.repointing import repointed
from assistant.config import ConfigFile
from assistant.gate.applying import Applier
from assistant.gate.scopes import Scopes
from assistant.gate.standing import StandingApprovals
from assistant.journal import Journal
from assistant.journal.changes import Entry, refusal
from capabilities.changes import OPEN, Change, Receipt, inverse_of
from capabilities.errors import EquerryError
from capabilities.grants import Caller

OWNER = Caller(by_owner=True)
_HALT_SECONDS = 10
TAKEN_BACK = "The owner took it back before it started."


class Answers:
    def __init__(
        self,
        journal: Journal,
        config: ConfigFile,
        scopes: Scopes,
        applier: Applier,
        standing: StandingApprovals,
    ) -> None:
        self._journal = journal
        self._changes = journal.changes
        self._config = config
        self._scopes = scopes
        self._applier = applier
        self._standing = standing

    def hold(self, change: Change) -> float:
        """How long a yes can still be taken back. Only a change that tells someone is held."""
        return self._config.last_good.send_hold_seconds if change.recipients else 0

    def require_unpaused(self) -> None:
        if self._journal.paused:
            raise EquerryError(
                "invalid_state", "Equerry is paused. The owner can go on with `equerry resume`."
            )

    async def approve(self, id: str) -> Entry:
        """For a change that has lost its grant, the outcome is `cancelled`, whenever that was."""
        if (entry := self._changes.get(id)).status == "cancelled":
            try:
                self._scopes.require(entry.caller, entry.change)
            except EquerryError as error:
                if error.message == entry.reason:
                    return entry
        self.begin(id)
        return await self._applier.outcome(id)

    async def approve_set(self, ids: Sequence[str]) -> list[Entry]:
        """In the order given. The sends among them wait out their holds side by side."""
        self.require_unpaused()
        self.expire()
        for entry in map(self._changes.get, ids):
            if entry.status != "proposed":
                raise refusal(entry)
            if entry.change.warnings:
                raise EquerryError(
                    "denied", f"Change {entry.id} has a warning. Approve it by itself."
                )
        for id in ids:
            # It may have been answered elsewhere while those before it ran.
            with suppress(EquerryError):
                if not self.begin(id):
                    await self._applier.outcome(id)
        return [await self._applier.outcome(id) for id in ids]

    async def approve_if_standing(self, entry: Entry) -> Entry:
        """A routine's sends wait out their holds side by side, while it goes on."""
        rule = self.standing(entry.caller, entry.tool, entry.change)
        if rule and self.begin(entry.id, rule) and entry.caller.routine:
            return self._changes.get(entry.id)
        return await self._applier.outcome(entry.id)

    def standing(self, caller: Caller, tool: str, change: Change) -> str | None:
        """The id of the standing approval that would say yes to this."""
        return rule.id if (rule := self._standing.covering(caller, tool, change)) else None

    def begin(self, id: str, standing: str | None = None) -> float:
        """Use up the yes, and say for how long the change is held."""
        self.require_unpaused()
        self.expire()
        entry = self._changes.get(id)
        # A caller is waiting, and nobody is there to take a template back.
        hold = 0 if standing and entry.caller.desk else self.hold(entry.change)
        self._changes.move(id, "approved", standing=standing)
        self._applier.begin(id, hold)
        return hold

    def expire(self) -> None:
        """A broken config is reported here, while the changes can go on waiting."""
        days = self._config.current.approval_days
        for id in self._changes.waiting_since(datetime.now(UTC) - timedelta(days=days)):
            self._changes.move(id, "expired", f"Nobody answered within {days:g} days.")

    def reject(self, id: str, reason: str | None) -> Entry:
        return self._changes.move(id, "rejected", reason or None)

    def retract(self, id: str, reason: str) -> Entry:
        """For the caller that proposed it."""
        return self._applier.cancel(id, reason)

    async def cancel(self, id: str) -> Entry:
        if self._applier.interrupt(self._changes.get(id)):
            return await self._applier.outcome(id)
        return self._applier.cancel(id, TAKEN_BACK)

    def inverse(self, id: str) -> Change:
        """What undoing would do. It follows from the receipts, so it cannot change meanwhile."""
        entry = self._changes.get(id)
        attempts = self._changes.undoing(id)
        if entry.status == "undone" or any(a.status in (*OPEN, "unknown") for a in attempts):
            raise EquerryError(
                "already_done",
                f"Change {id} has been undone already, or is being. See `equerry history`.",
            )
        if entry.status not in ("done", "partial"):
            step = {"proposed": "reject", "unknown": "settle"}.get(entry.status, "show")
            raise EquerryError(
                "invalid_state",
                f"{entry.state}, so it cannot be undone. Try `equerry {step} {id}`.",
            )
        applied = [
            part
            for attempt in attempts
            for part, receipt in zip(attempt.change.parts, attempt.settled, strict=False)
            if attempt.status == "partial" and receipt.status == "done"
        ]
        inverse = inverse_of(entry.change, entry.settled, applied)
        if inverse is None:
            raise EquerryError(
                "invalid_state",
                f"Change {id} cannot be undone: its preview said so. Make a new change to put "
                "things right.",
            )
        inverse = repointed(inverse, entry.created, self._journal)
        self._scopes.require(OWNER, inverse)
        return inverse

    async def undo(self, id: str) -> Entry:
        """The undoing change as it ended; or, for a held send, the send itself, cancelled."""
        if self._changes.get(id).status == "approved":
            return await self.cancel(id)
        if (inverse := self.inverse(id)).recipients:
            self.require_unpaused()
        with self._journal.transaction():
            entry = self._changes.add(inverse, OWNER, "undo", undoes=id)
            self._changes.move(entry.id, "approved")
        self._applier.begin(entry.id, self.hold(inverse))
        return await self._applier.outcome(entry.id)

    async def settle(self, id: str, happened: bool | None) -> Entry:
        """Settle an unknown outcome: by the owner's word, or else by looking again."""
        entry = self._changes.get(id)
        if entry.status != "unknown":
            raise EquerryError(
                "invalid_state", f"{entry.state}. Only an unknown one needs settling."
            )
        if happened is None:
            await self._applier.look(entry)
        else:
            receipt = Receipt(
                status="done" if happened else "failed",
                text=f"The owner says that this {'happened' if happened else 'did not happen'}.",
            )
            self._applier.conclude(entry, len(entry.receipts) - 1, receipt)
        return self._changes.get(id)

    def withdraw_over(self, source: str) -> None:
        """Cancel the changes to a source that have not started."""
        for entry in self._changes.with_status("proposed") + self._changes.with_status("approved"):
            if any(source in part.sources for part in entry.change.parts):
                self._applier.cancel(entry.id, f"{source} was removed.")

    def withdraw_ungranted(self) -> None:
        """Cancel the changes that have not started, and whose grant has gone."""
        # A broken config is no reason to cancel anything.
        _ = self._config.current
        for entry in self._changes.with_status("proposed") + self._changes.with_status("approved"):
            try:
                self._scopes.require(entry.caller, entry.change)
            except EquerryError as error:
                self._applier.cancel(entry.id, error.message)

    async def halt(self) -> None:
        """Cancel the held changes, stop the commands, and wait a moment for the rest to end."""
        for entry in self._changes.with_status("approved"):
            self._applier.cancel(entry.id, "Equerry was paused.")
        started = self._changes.with_status("started")
        for entry in started:
            self._applier.interrupt(entry)
        with suppress(TimeoutError):
            async with asyncio.timeout(_HALT_SECONDS):
                for entry in started:
                    await self._applier.outcome(entry.id)

    def withdraw(self, job: str) -> None:
        """Cancel those changes of a job that have not started, and stop its commands."""
        for entry in self._changes.of_job(job):
            self._applier.interrupt(entry)
            if entry.status in ("proposed", "approved"):
                self._applier.cancel(entry.id, "Its job ended.")
