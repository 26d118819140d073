"""Erases content from the journal and its file, and leaves the chain whole."""

import asyncio
import json
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from sqlite_utils import Database

from assistant.journal import blanks
from assistant.journal.bundles import LONGEST_CALL, Bundle, Bundles
from assistant.journal.events import Events, stamp
from capabilities.changes import Change, Receipt
from capabilities.errors import EquerryError

# Between batches the daemon gets on with its other work.
_BUNDLES_AT_ONCE = 50
_CALLS_AT_ONCE = 2000


@dataclass
class Tally:
    jobs: int = 0
    changes: int = 0
    calls: int = 0
    # How many of the changes could be undone until now.
    undoable: int = 0
    # How many jobs and changes were old enough, but are not over.
    kept: int = 0
    # The bodies and receipts that were erased, for the blobs that they name.
    texts: list[str] = field(default_factory=list)


class Forgetting:
    """With `erase` off, each method only counts."""

    def __init__(self, db: Database, events: Events) -> None:
        self._db = db
        self._events = events
        self._bundles = Bundles(db)

    def these(self, ids: Sequence[str], *, erase: bool) -> Tally:
        """All of them, or none if one is not over."""
        bundles, tally = [self._bundles.of(id) for id in ids], Tally()
        for bundle in bundles:
            if bundle.obstacle:
                raise EquerryError("invalid_state", f"Nothing was forgotten. {bundle.obstacle}")
        self._take(bundles, tally, erase)
        return tally

    async def before(self, moment: datetime, *, erase: bool) -> Tally:
        """Whatever was over by then."""
        time, tally, spoken_for = stamp(moment), Tally(), set[int]()
        # A later change may come from a call that was made before.
        ids = self._bundles.begun(stamp(moment + LONGEST_CALL))
        for start in range(0, len(ids), _BUNDLES_AT_ONCE):
            bundles = [self._bundles.of(id) for id in ids[start : start + _BUNDLES_AT_ONCE]]
            spoken_for.update(seq for bundle in bundles if not bundle.jobs for seq in bundle.events)
            old = [bundle for bundle in bundles if bundle.ended < time]
            tally.kept += sum(bool(bundle.obstacle) for bundle in old)
            self._take([bundle for bundle in old if not bundle.obstacle], tally, erase)
            await asyncio.sleep(0)
        # What is left are reads and refusals. A call that is still at work may lose its event.
        calls = [call for call in self._bundles.calls(time) if call[0] not in spoken_for]
        tally.calls = sum(kind == "tool_call" for _, kind in calls)
        for start in range(0, len(calls), _CALLS_AT_ONCE):
            events = [seq for seq, _ in calls[start : start + _CALLS_AT_ONCE]]
            self._take([Bundle({}, {}, events, "")], tally, erase)
            await asyncio.sleep(0)
        return tally

    @property
    def scrubbed(self) -> bool:
        return not self._db.execute("SELECT 1 FROM switches WHERE name = 'unscrubbed'").fetchone()

    def scrub(self) -> bool:
        """Rewrite the file and empty its log. False if a full disk or a reader prevents that.

        `secure_delete` is not enough: it misses the copies that are left where rows once moved.
        """
        if not self.scrubbed:
            (patience,) = self._db.execute("PRAGMA busy_timeout").fetchone()
            self._db.execute("PRAGMA busy_timeout = 200")
            with suppress(sqlite3.OperationalError):
                # The first spares the rewriting while a reader would make it vain.
                if self._checkpoint() and self._db.execute("VACUUM") and self._checkpoint():
                    self._db.execute("DELETE FROM switches WHERE name = 'unscrubbed'")
            self._db.execute(f"PRAGMA busy_timeout = {patience}")
        return self.scrubbed

    def _checkpoint(self) -> bool:
        return not self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def _take(self, bundles: Iterable[Bundle], tally: Tally, erase: bool) -> None:
        bundles = [bundle for bundle in bundles if bundle.events]
        jobs = {id: status for bundle in bundles for id, status in bundle.jobs.items()}
        changes = {id: status for bundle in bundles for id, status in bundle.changes.items()}
        events = sorted({seq for bundle in bundles for seq in bundle.events})
        tally.jobs += len(jobs)
        tally.changes += len(changes)
        (undoable,) = self._db.execute(
            "SELECT count(DISTINCT change) FROM parts WHERE change IN (SELECT value FROM "
            "json_each(?)) AND json_extract(receipt, '$.inverse') IS NOT NULL",
            [json.dumps([id for id, status in changes.items() if status in ("done", "partial")])],
        ).fetchone()
        tally.undoable += undoable
        if not (erase and events):
            return
        with self._events.transaction():
            for id in jobs:
                self._db.execute(
                    "UPDATE jobs SET goal = :blank, answer = :blank, owner = NULL, forgotten = 1 "
                    "WHERE id = :id",
                    {"blank": blanks.TEXT, "id": id},
                )
            for id in changes:
                tally.texts += self._blank(id)
            runs = _runs(events)
            for run in runs:
                self._db.execute("DELETE FROM contents WHERE seq BETWEEN ? AND ?", run)
            self._db.execute("INSERT OR IGNORE INTO switches VALUES ('unscrubbed')")
            # The statuses stay in their rows, and so need an event that still vouches for them.
            self._events.record("forgotten", {"jobs": jobs, "changes": changes, "events": runs})

    def _blank(self, id: str) -> list[str]:
        (body,) = self._db.execute("SELECT body FROM changes WHERE id = ?", [id]).fetchone()
        self._db.execute(
            "UPDATE changes SET body = ?, reason = NULL, arguments = NULL, revision = NULL "
            "WHERE id = ?",
            [blanks.change(Change.model_validate_json(body)).model_dump_json(), id],
        )
        sql = "SELECT position, receipt FROM parts WHERE change = ? AND receipt IS NOT NULL"
        receipts = dict(self._db.execute(sql, [id]).fetchall())
        for position, text in receipts.items():
            self._db.execute(
                "UPDATE parts SET receipt = ? WHERE change = ? AND position = ?",
                [blanks.receipt(Receipt.model_validate_json(text)).model_dump_json(), id, position],
            )
        return [body, *receipts.values()]


def _runs(numbers: Iterable[int]) -> list[list[int]]:
    """The first and last of each unbroken run."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return runs
