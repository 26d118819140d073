"""Schedules and reminders, and when each thing on a schedule last ran."""

from datetime import datetime

from sqlite_utils import Database

from assistant.journal.schema import new_id


class Schedules:
    def __init__(self, db: Database) -> None:
        self._db = db

    def new_id(self) -> str:
        return new_id(self._db, "schedules")

    def bodies(self) -> list[str]:
        return [body for (body,) in self._db.execute("SELECT body FROM schedules ORDER BY rowid")]

    def body(self, id: str) -> str | None:
        row = self._db.execute("SELECT body FROM schedules WHERE id = ?", [id]).fetchone()
        return str(row[0]) if row else None

    def add(self, id: str, body: str) -> None:
        self._db.execute("INSERT INTO schedules VALUES (?, ?)", [id, body])

    def remove(self, id: str, origin: str) -> None:
        self._db.execute("DELETE FROM schedules WHERE id = ?", [id])
        self._db.execute("DELETE FROM runs WHERE origin = ?", [origin])

    def ran(self, origin: str) -> datetime | None:
        """With the offset that the owner's zone had then."""
        row = self._db.execute("SELECT time FROM runs WHERE origin = ?", [origin]).fetchone()
        return datetime.fromisoformat(row[0]) if row else None

    def set_ran(self, origin: str, time: datetime) -> None:
        with self._db.atomic():
            sql = "INSERT OR REPLACE INTO runs VALUES (?, ?)"
            self._db.execute(sql, [origin, time.isoformat()])
