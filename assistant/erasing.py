"""Forgets for good: the rows, the blobs that only they name, and what the file still holds."""

import asyncio
import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from assistant.journal import Journal
from assistant.journal.forgetting import Tally

_HASH = re.compile(r"\b[0-9a-f]{64}\b")
_PLAN = re.compile(r'"plan":"([0-9a-f]{64})"')


async def forget(journal: Journal, blobs: Path, what: Sequence[str] | datetime) -> Tally:
    """`what` is the ids of jobs and changes, or the time before which everything goes."""
    async with journal.reading:
        if isinstance(what, datetime):
            tally = await journal.forgetting.before(what, erase=True)
        else:
            tally = journal.forgetting.these(what, erase=True)
        if tally.texts:
            await asyncio.to_thread(_drop_blobs, journal, blobs, tally.texts)
    return tally


async def scrub(journal: Journal) -> bool:
    async with journal.reading:
        return journal.forgetting.scrub()


def _drop_blobs(journal: Journal, blobs: Path, erased: Iterable[str]) -> None:
    names = _named(blobs, erased)
    with journal.snapshot() as db:
        kept = db.execute("SELECT body FROM changes UNION ALL SELECT receipt FROM parts")
        names -= _named(blobs, (text for (text,) in kept if text))
        latest = _latest_change(db)
    for name in names:
        with suppress(OSError):
            # One that was stored since is for a change on its way here. Pruning sees to it.
            if (blobs / name).stat().st_mtime <= latest:
                (blobs / name).unlink()


def _named(blobs: Path, texts: Iterable[str]) -> set[str]:
    """Every hash in these changes and receipts, and in their plans."""
    names: set[str] = set()
    for text in texts:
        names.update(_HASH.findall(text))
        for plan in _PLAN.findall(text):
            with suppress(OSError):
                names.update(_HASH.findall((blobs / plan).read_text(errors="replace")))
    return names


def _latest_change(db: sqlite3.Connection) -> float:
    sql = "SELECT time FROM events WHERE change IS NOT NULL ORDER BY seq DESC LIMIT 1"
    # An event's time is cut to the millisecond.
    return datetime.fromisoformat(db.execute(sql).fetchone()[0]).timestamp() + 0.001
