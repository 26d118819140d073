"""Which routines are on, and what each has done once and must not do again."""

import hashlib
from datetime import datetime

from sqlite_utils import Database

from assistant.journal.events import Events, now
from assistant.journal.jobs import Job

# A change that ended so had no effect, and not by the owner's choice.
_MISSED = """(changes.status IN ('failed', 'stale', 'expired', 'cancelled')
    AND NOT (changes.status = 'cancelled' AND coalesce(reason, :refused) = :refused))"""


class Routines:
    def __init__(self, db: Database, events: Events) -> None:
        self._db = db
        self._events = events

    @property
    def on(self) -> dict[str, datetime]:
        """Each that is on, and since when."""
        rows = self._db.execute("SELECT name, since FROM routines_on")
        return {name: datetime.fromisoformat(since) for name, since in rows}

    def switch(self, name: str, *, on: bool) -> None:
        if on == (name in self.on):
            return
        with self._events.transaction():
            if on:
                self._db.execute("INSERT INTO routines_on VALUES (?, ?)", [name, now()])
            else:
                self._db.execute("DELETE FROM routines_on WHERE name = ?", [name])
            self._events.record("routine_switched", {"routine": name, "on": on})

    def runs(self, origin: str, limit: int) -> list[Job]:
        """The newest first."""
        sql = "SELECT * FROM jobs WHERE origin = ? ORDER BY number DESC LIMIT ?"
        return [Job(**row) for row in self._db.query(sql, [origin, limit])]

    def has_done(self, routine: str, what: str, job: str, step: str, *, refused: str) -> bool:
        """Whether another step has marked this, and did not come to nothing. That shows in its own
        changes, or if it has none in its job. A no counts as done, and so does a change that was
        cancelled for the reason `refused`, or for one that is forgotten."""
        sql = f"""SELECT 1 FROM routine_marks AS mark JOIN jobs ON jobs.id = mark.job
            WHERE digest = :digest AND (mark.job, step) != (:job, :step) AND coalesce(
                (SELECT max(NOT {_MISSED}) FROM changes
                    WHERE job = mark.job AND instr(call || '.', step || '.') = 1),
                jobs.status IN ('queued', 'running', 'waiting_human')
                OR jobs.status = 'succeeded' AND finished
                AND NOT EXISTS (SELECT 1 FROM changes WHERE job = mark.job AND {_MISSED}))"""
        asked = {"digest": _digest(routine, what), "job": job, "step": step, "refused": refused}
        return bool(self._db.execute(sql, asked).fetchone())

    def mark(self, routine: str, what: str, job: str, step: str, *, finished: bool) -> None:
        with self._events.transaction():
            self._db.execute(
                "INSERT OR REPLACE INTO routine_marks VALUES (?, ?, ?, ?)",
                [_digest(routine, what), job, step, finished],
            )


def _digest(routine: str, what: str) -> bytes:
    """A mark outlives `forget`, so it holds no content."""
    return hashlib.sha256(f"{routine}\0{what}".encode(errors="replace")).digest()
