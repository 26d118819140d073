"""What is on record about a job's answer: what the checks found, and the owner's mark."""

import json
from typing import Any, Literal

from sqlite_utils import Database

from assistant.journal.events import Events
from assistant.journal.jobs import Job
from capabilities.errors import EquerryError
from capabilities.jobs import ENDED

Rating = Literal["good", "bad"]

_BODIES = "SELECT body FROM events JOIN contents USING (seq)"


class Answers:
    """Both are events alone, so the chain covers them and `forget` erases them."""

    def __init__(self, db: Database, events: Events) -> None:
        self._db = db
        self._events = events

    def checked(self, job: str) -> dict[str, Any]:
        return self._latest(job, "answer_checked")

    def mark(self, job: str) -> dict[str, Any]:
        return {"rating": None, "note": None, **self._latest(job, "job_rated")}

    def rate(self, job: Job, rating: Rating | None, note: str | None) -> None:
        """Takes the place of any earlier mark, and of its note."""
        if job.forgotten:
            raise EquerryError(
                "invalid_state", f"Job {job.id} is forgotten. `equerry jobs` lists the others."
            )
        if job.status not in ENDED:
            raise EquerryError(
                "invalid_state", f"Job {job.id} has no answer yet. Mark it when it has ended."
            )
        self._events.record("job_rated", {"rating": rating, "note": note or None}, job=job.id)

    def rated(self, rating: Rating | Literal["any"], limit: int) -> list[str]:
        """The ids of the jobs that now have this mark, newest first."""
        sql = """SELECT id FROM (
                SELECT job, max(seq) AS seq FROM events WHERE type = 'job_rated' GROUP BY job)
            JOIN contents USING (seq) JOIN jobs ON id = job
            WHERE json_extract(body, '$.rating') IN (?, ?) ORDER BY number DESC LIMIT ?"""
        either = ["good", "bad"] if rating == "any" else [rating, rating]
        return [id for (id,) in self._db.execute(sql, [*either, limit])]

    def result(self, seq: int) -> dict[str, Any]:
        """The content of a `tool_result` event; empty once it is forgotten."""
        return self._one(f"{_BODIES} WHERE seq = ?", seq)

    def _latest(self, job: str, type: str) -> dict[str, Any]:
        return self._one(f"{_BODIES} WHERE job = ? AND type = ? ORDER BY seq DESC", job, type)

    def _one(self, sql: str, *values: Any) -> dict[str, Any]:
        row = self._db.execute(f"{sql} LIMIT 1", values).fetchone()
        return dict(json.loads(row[0])) if row else {}
