"""Which events the owner should hear of, and whether they have. No content is kept here."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlite_utils import Database

from assistant.config import NoticeKind
from assistant.journal.events import Event, Events, now
from capabilities.records import Record


class Entry(Record):
    number: int
    # The event that gave rise to it.
    seq: int
    kind: NoticeKind
    # A job's id, a client's name or an alert's key. For changes outside a job, their caller.
    subject: str
    created: str
    delivered: str | None
    # Who took it: `desktop`, `app`, `command` or `telegram`.
    via: str | None
    # There is no more to do about it: it was answered, cleared, forgotten or told in full.
    closed: bool


class Waiting(NamedTuple):
    """A change that waits for an answer, without its body, which may be megabytes."""

    change: str
    job: str | None
    holder: str
    summary: str

    @property
    def subject(self) -> str:
        return self.job or f"@{self.holder}"


class Notices:
    def __init__(self, db: Database, events: Events) -> None:
        self._db = db
        self._events = events

    @property
    def read_until(self) -> int:
        """The last event that has been looked at."""
        (seq,) = self._db.execute("SELECT seq FROM noticed").fetchone()
        return min(int(seq), self._events.last)

    def mark_read(self, seq: int) -> None:
        self._db.execute("UPDATE noticed SET seq = ?", [seq])

    def add(self, event: Event, kind: NoticeKind, subject: str) -> None:
        self._db.execute(
            "INSERT INTO notices (seq, kind, subject, created) VALUES (?, ?, ?, ?)",
            [event.seq, kind, subject, event.time],
        )

    def open(self) -> list[Entry]:
        return self._where("NOT closed ORDER BY number")

    def after(self, number: int) -> list[Entry]:
        return self._where("number > ? ORDER BY number", number)

    def open_about(self, kind: NoticeKind, subject: str) -> list[Entry]:
        return self._where("NOT closed AND kind = ? AND subject = ?", kind, subject)

    def latest_delivered(self, limit: int) -> list[Entry]:
        return self._where(
            "delivered IS NOT NULL ORDER BY delivered DESC, number DESC LIMIT ?", limit
        )

    def deliver(self, numbers: Sequence[int], via: str) -> list[int]:
        """Gives those that nobody had taken before."""
        rows = self._db.execute(
            "UPDATE notices SET delivered = ?, via = ? WHERE delivered IS NULL "
            "AND number IN (SELECT value FROM json_each(?)) RETURNING number",
            [now(), via, json.dumps(list(numbers))],
        )
        return sorted(number for (number,) in rows.fetchall())

    def close(self, entries: Sequence[Entry]) -> None:
        self._db.execute(
            "UPDATE notices SET closed = 1 WHERE number IN (SELECT value FROM json_each(?))",
            [json.dumps([entry.number for entry in entries])],
        )

    def close_all_but(self, latest: int, kinds: Sequence[NoticeKind]) -> None:
        for kind in kinds:
            self._db.execute(
                "UPDATE notices SET closed = 1 WHERE number IN (SELECT number FROM notices "
                "WHERE NOT closed AND kind = ? ORDER BY number DESC LIMIT -1 OFFSET ?)",
                [kind, latest],
            )

    def prune(self, before: str) -> None:
        sql = "DELETE FROM notices WHERE closed AND created < :t AND coalesce(delivered, '') < :t"
        self._db.execute(sql, {"t": before})

    def waiting(self) -> dict[str, list[Waiting]]:
        """By subject, oldest first."""
        found: dict[str, list[Waiting]] = {}
        for row in self._db.execute(
            "SELECT id, job, json_extract(caller, '$.holder'), json_extract(body, '$.summary') "
            "FROM changes WHERE status = 'proposed' ORDER BY number"
        ):
            found.setdefault((each := Waiting(*row)).subject, []).append(each)
        return found

    def _where(self, clause: str, *values: Any) -> list[Entry]:
        rows = self._db.query(f"SELECT * FROM notices WHERE {clause}", values)
        return [Entry(**row) for row in rows]
