"""Reads conversations and the trace for a screen: a page at a time, however long the journal."""

from typing import NamedTuple

from sqlite_utils import Database

from assistant.journal.events import Event, Events

# Of a job that has more to show than this, the start and the end are given.
MOST_SAID = 200

_SAID = """job = :job AND body IS NOT NULL AND (
    type IN ('job_steered', 'job_waits', 'job_reply', 'job_stuck', 'job_status', 'job_rated',
        'items_read', 'answer_checked', 'change_status')
    OR type = 'model_turn' AND json_extract(body, '$.aside') IS NULL)"""


class Found(NamedTuple):
    """A conversation, by the latest of its jobs that was looked for."""

    conversation: str
    job: str
    goal: str
    answer: str | None
    created: str


class Conversations:
    def __init__(self, db: Database, events: Events) -> None:
        self._db = db
        self._events = events

    def find(self, query: str, limit: int) -> list[Found]:
        """Those that the owner began, the latest first, in which one job has all the words."""
        words, found = query.casefold().split(), dict[str, Found]()
        rows = self._db.execute(
            "SELECT conversation, id, goal, answer, created FROM jobs "
            "WHERE +origin IS NULL AND NOT forgotten ORDER BY number DESC"
        )
        for each in map(Found._make, rows):
            said = f"{each.goal}\n{each.answer or ''}".casefold() if words else ""
            if each.conversation not in found and all(word in said for word in words):
                found[each.conversation] = each
                if len(found) == limit:
                    break
        rows.close()
        return list(found.values())

    def totals(self, conversation: str) -> tuple[int, float]:
        """How many jobs it has, and what they have cost."""
        sql = "SELECT count(*), total(cost) FROM jobs WHERE conversation = ?"
        jobs, cost = self._db.execute(sql, [conversation]).fetchone()
        return jobs, cost

    def requests(self, limit: int) -> list[str]:
        """What the owner has asked, the latest first."""
        sql = """SELECT goal FROM jobs WHERE +origin IS NULL AND NOT forgotten
            ORDER BY number DESC LIMIT ?"""
        return list(dict.fromkeys(goal for (goal,) in self._db.execute(sql, [limit])))

    def said(self, job: str) -> list[Event]:
        """The events of a job that are part of its conversation, and not steps behind it."""
        first = self._events.read(job=job, limit=1)
        return first + self._events.latest(_SAID, MOST_SAID, job=job)

    def steps(self, job: str | None, before: int, limit: int) -> list[Event]:
        clause = "seq < :before AND body IS NOT NULL" + " AND job = :job" * bool(job)
        return self._events.latest(clause, limit, job=job, before=before)
