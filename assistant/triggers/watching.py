"""Looks for what sets each routine off, and fires it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from assistant.config import ConfigFile
from assistant.gate.scopes import Scopes
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.supervisor import Supervisor
from assistant.triggers.trigger import Armed, Item, Trigger
from capabilities.grants import Caller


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
        self._woken = asyncio.Event()

    async def run(self) -> None:
        """For as long as the daemon runs."""
        await self._woken.wait()

    async def refresh(self, name: str) -> None:
        """Await it after switching a routine on: whatever arrives from then on counts."""

    async def peek(self, trigger: Trigger, caller: Caller) -> list[Item]:
        """For a dry run or a run by hand: the latest batch that matches, seen or not."""
        return []

    def next_due(self, name: str) -> datetime | None:
        """For a routine on a schedule."""
        return None

    def troubles(self) -> dict[str, str]:
        """Why each routine that cannot look cannot."""
        return {}
