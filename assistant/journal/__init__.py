"""The journal is the only truth: jobs, changes and events, in one SQLite file."""

from collections.abc import Callable, Iterable
from pathlib import Path

from assistant.journal.changes import Changes
from assistant.journal.events import Events
from assistant.journal.jobs import Jobs
from assistant.journal.schema import open_database


class Journal:
    """Used from the daemon's event loop alone, so code between two awaits is never interleaved."""

    def __init__(
        self, path: Path, chain_key: bytes, secrets: Callable[[], Iterable[str]] = tuple
    ) -> None:
        self._db = open_database(path)
        self.events = Events(self._db, chain_key, secrets)
        self.jobs = Jobs(self._db, self.events)
        self.changes = Changes(self._db, self.events)
        self.transaction = self.events.transaction

    @property
    def paused(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM switches WHERE name = 'paused'").fetchone())

    def set_paused(self, paused: bool) -> None:
        if paused == self.paused:
            return
        with self.transaction():
            self._db.execute(
                "INSERT INTO switches VALUES ('paused')"
                if paused
                else "DELETE FROM switches WHERE name = 'paused'"
            )
            self.events.record("paused" if paused else "resumed", {})

    def close(self) -> None:
        self._db.close()
