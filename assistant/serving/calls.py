"""A client's calls have no job, so this stands in for one: it finds a change again, and waits."""

import asyncio
import json
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from weakref import WeakValueDictionary

from assistant.gate.answers import Answers
from assistant.gate.calls import Gate
from assistant.gate.results import Result
from assistant.gate.scopes import Scopes
from assistant.journal import Journal
from assistant.journal.changes import Entry
from capabilities.changes import OPEN
from capabilities.errors import EquerryError
from capabilities.grants import Caller

MAX_WAITING = 100
# For this long, a retry gets an outcome that its client has not heard, and proposes nothing.
_UNHEARD = timedelta(days=1)
_EARLIER = (
    "This is the outcome of your earlier call with the same arguments, and nothing was done anew. "
    "To ask for it once more, call again."
)


class Calls:
    def __init__(self, journal: Journal, gate: Gate, answers: Answers, scopes: Scopes) -> None:
        self._scopes = scopes
        self._journal = journal
        self._gate = gate
        self._answers = answers
        self._proposing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._waiters: Counter[str] = Counter()

    async def propose(
        self, caller: Caller, tool: str, arguments: dict[str, Any]
    ) -> tuple[Entry | Result, bool]:
        """The change, or else what the tool answered; and whether this call made the change."""
        key = json.dumps([caller.holder, tool, arguments], sort_keys=True)
        async with self._proposing.setdefault(key, asyncio.Lock()):
            changes = self._journal.changes
            for entry in map(self.latest, changes.like(caller, tool, arguments)):
                if entry.status in OPEN or self._unheard(entry):
                    return entry, False
            if changes.waiting_from(caller) >= MAX_WAITING:
                text = f"{MAX_WAITING} of your changes are waiting. Let the owner answer first."
                return Result.failure(EquerryError("rate_limited", text)), False
            result = await self._gate.call(caller, tool, arguments)
            return changes.get(result.change) if result.change else result, True

    def own(self, caller: Caller, id: str) -> Entry:
        with suppress(EquerryError):
            if (entry := self._journal.changes.get(id)).caller.holder == caller.holder:
                return self.latest(entry)
        raise EquerryError("not_found", f"You have no change {id[:40]!r}. Use the id from a call.")

    def latest(self, entry: Entry) -> Entry:
        """The owner may have edited it."""
        return self._journal.changes.successor(entry.id)

    async def wait(self, entry: Entry, seconds: float) -> Entry:
        """Until the change has ended, or for `seconds`."""
        self._waiters[entry.id] += 1
        try:
            await self._journal.events.until(
                lambda: self.latest(entry).status not in OPEN,
                seconds,
                lambda event: event.type == "change_status",
            )
        finally:
            self._waiters -= Counter([entry.id])
        return self.latest(entry)

    def tell(self, entry: Entry, *, earlier: bool = False) -> Result:
        """`earlier` if it had ended before the call that now hears of it."""
        if entry.status in OPEN:
            return Result(status="waiting", change=entry.id, words=entry.status)
        result = Result.of_change(entry)
        if entry.settled and not self._granted(entry):
            text = f"{entry.state}. You no longer have the grant to hear more of it."
            bare = {"status": entry.status, "receipt": text}
            result = Result(status="ok", result=bare, change=entry.id, words=text)
        if earlier and (said := result.result):
            said = said | {"receipt": f"{_EARLIER} {said['receipt']}"}
            result = result.model_copy(update={"result": said})
        if not self._journal.events.reported(entry.id):
            self._gate.record(result, entry.tool, None, None, caller=entry.caller)
        return result

    def withdraw(self, entry: Entry) -> None:
        """After a cancelled call. A change that has a yes, or that a retry waits for, stays."""
        if not self._waiters[entry.id] and (entry := self.latest(entry)).status == "proposed":
            self.tell(self._answers.retract(entry.id, f"{entry.caller.holder} cancelled the call."))

    def _granted(self, entry: Entry) -> bool:
        with suppress(EquerryError):
            self._scopes.require(entry.caller, entry.change)
            return True
        return False

    def _unheard(self, entry: Entry) -> bool:
        """An effect or a no. After any other end, a retry may as well ask again."""
        if entry.status not in ("done", "partial", "unknown", "rejected"):
            return False
        ended = self._journal.events.last_time(entry.id)
        return datetime.now(UTC) - ended < _UNHEARD and not self._journal.events.reported(entry.id)
