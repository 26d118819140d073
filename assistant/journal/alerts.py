"""The alerts that stand. They outlast a restart, so that none is raised twice."""

from collections.abc import Sequence

from sqlite_utils import Database

from assistant.journal.events import Events, now
from capabilities.records import Record


class Alert(Record):
    # The same for as long as the cause is, such as `source:work`.
    key: str
    kind: str
    message: str
    since: str = ""


class Alerts:
    def __init__(self, db: Database, events: Events) -> None:
        self._db = db
        self._events = events

    @property
    def standing(self) -> list[Alert]:
        return [Alert(**row) for row in self._db.query("SELECT * FROM alerts ORDER BY since, key")]

    def set(self, alerts: Sequence[Alert]) -> None:
        """Record each that is new and each that has gone. With no news, nothing is written."""
        before = {alert.key: alert.message for alert in self.standing}
        messages = {alert.key: self._events.clean(alert.message) for alert in alerts}
        if messages == before:
            return
        with self._events.transaction():
            for key in sorted(before.keys() - messages):
                self._db.execute("DELETE FROM alerts WHERE key = ?", [key])
                self._events.record("alert_cleared", {"key": key})
            for alert in alerts:
                self._db.execute(
                    "INSERT INTO alerts VALUES (?, ?, ?, ?) "
                    "ON CONFLICT DO UPDATE SET message = excluded.message",
                    [alert.key, alert.kind, messages[alert.key], now()],
                )
                if alert.key not in before:
                    self._events.record("alert", alert.model_dump(exclude={"since"}))
