"""Summaries of a conversation's older jobs. Each is an event of the job that needed it."""

import json
from typing import NamedTuple

from sqlite_utils import Database

from assistant.journal.events import Events
from assistant.journal.jobs import Job

TYPE = "summary"

_LATER = """SELECT DISTINCT later.id FROM jobs AS one JOIN jobs AS later USING (conversation)
    JOIN events ON events.job = later.id
    WHERE one.id = :id AND later.number > one.number AND events.type = :type"""


class Summary(NamedTuple):
    text: str = ""
    # It covers the conversation's jobs up to this number, of which there are `jobs`.
    through: int = 0
    jobs: int = 0


class Summaries:
    def __init__(self, db: Database, events: Events) -> None:
        self._db = db
        self._events = events

    def add(self, job: Job, summary: Summary) -> None:
        self._events.record(TYPE, summary._asdict(), job=job.id)

    def latest(self, job: Job) -> Summary:
        """The one that reaches furthest among those that a job may use, or an empty one."""
        rows = self._db.execute(
            "SELECT body FROM jobs JOIN events ON events.job = jobs.id JOIN contents USING (seq) "
            "WHERE conversation = ? AND number <= ? AND type = ? "
            "ORDER BY json_extract(body, '$.through') DESC, seq DESC LIMIT 1",
            [job.conversation, job.number, TYPE],
        )
        return next((Summary(**json.loads(body)) for (body,) in rows), Summary())


def since(db: Database, job: str) -> list[int]:
    """The events that hold any summary made after a job. Its content may be in them, so they are
    forgotten with it. An older summary then stands in, and is rolled forward again."""
    rows = db.execute(
        f"SELECT seq FROM events JOIN contents USING (seq) WHERE job IN ({_LATER}) AND (type = "
        ":type OR type = 'model_turn' AND json_extract(body, '$.aside') = :type)",
        {"id": job, "type": TYPE},
    )
    return [seq for (seq,) in rows]
