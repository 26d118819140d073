"""Counts and lists the front desks' jobs."""

from datetime import datetime
from typing import NamedTuple

from sqlite_utils import Database

from assistant.journal.events import stamp
from capabilities.jobs import DESK

_BODY = """(SELECT body FROM events JOIN contents USING (seq)
    WHERE job = jobs.id AND type = '{}' LIMIT 1)"""
# A caller has been answered once something is said on the line, or a text has been accepted.
_ANSWERED = """(SELECT min(time) FROM events JOIN contents USING (seq) WHERE job = jobs.id AND (
    type = 'desk_decision' AND json_extract(body, '$.spoken')
    OR type = 'receipt' AND json_extract(body, '$.output.message') IS NOT NULL))"""


class Use(NamedTuple):
    jobs: int
    cost: float


class Handled(NamedTuple):
    outcome: str
    # Until the caller's first answer, if there has been one.
    seconds: float | None


class Desks:
    def __init__(self, db: Database) -> None:
        self._db = db

    def use(self, desk: str, since: datetime, conversation: str | None = None) -> Use:
        """By all callers, or by one."""
        among = "conversation = :conversation" if conversation else "+origin = :origin"
        sql = f"SELECT count(*), total(cost) FROM jobs WHERE {among} AND created >= :since"
        values = {"conversation": conversation, "origin": DESK + desk, "since": stamp(since)}
        return Use(*self._db.execute(sql, values).fetchone())

    def handled(self, desk: str, since: datetime) -> list[Handled]:
        """Each message and each turn of a call that has come to a decision."""
        sql = f"""SELECT json_extract({_BODY.format("desk_decision")}, '$.outcome') AS outcome,
            (julianday({_ANSWERED}) - julianday(created)) * 86400 FROM jobs
            WHERE +origin = ? AND created >= ? AND outcome IS NOT NULL
            AND json_extract({_BODY.format("desk_message")}, '$.kind') = 'message'"""
        return list(map(Handled._make, self._db.execute(sql, [DESK + desk, stamp(since)])))

    def conversations(self, desk: str | None, limit: int) -> list[str]:
        """The one that last had a job comes first."""
        sql = """SELECT conversation FROM jobs WHERE origin GLOB ? AND NOT forgotten
            GROUP BY conversation ORDER BY max(number) DESC LIMIT ?"""
        return [id for (id,) in self._db.execute(sql, [DESK + (desk or "*"), limit])]
