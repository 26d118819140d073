"""A yes may come days after the preview, so a change gets a last look before it starts."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from assistant.journal.changes import Entry

# A timer stands still while the machine sleeps.
_LOOK_SECONDS = 60


@dataclass(frozen=True)
class Objection:
    reason: str
    # When to look again. With none, the change is cancelled.
    until: datetime | None = None


LastLook = Callable[[Entry], Awaitable[Objection | None]]


async def no_objection(entry: Entry) -> Objection | None:
    return None


def either(*looks: LastLook) -> LastLook:
    async def look(entry: Entry) -> Objection | None:
        for each in looks:
            if objection := await each(entry):
                return objection
        return None

    return look


async def sleep_until(moment: datetime) -> None:
    while (seconds := (moment - datetime.now(UTC)).total_seconds()) > 0:
        await asyncio.sleep(min(seconds, _LOOK_SECONDS))
