"""The journal is the only truth: jobs, changes and events, in one SQLite file."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path

from assistant.journal import _lean  # noqa: F401
from assistant.journal.alerts import Alerts
from assistant.journal.answers import Answers
from assistant.journal.audit import Audit, Verdict
from assistant.journal.changes import Changes
from assistant.journal.channels import Channels
from assistant.journal.conversations import Conversations
from assistant.journal.desks import Desks
from assistant.journal.events import Event, Events
from assistant.journal.flushing import Flusher
from assistant.journal.forgetting import Forgetting
from assistant.journal.jobs import Jobs
from assistant.journal.notices import Notices
from assistant.journal.routines import Routines
from assistant.journal.schedules import Schedules
from assistant.journal.schema import open_database
from assistant.journal.spending import Spending
from assistant.journal.summaries import Summaries
from assistant.journal.watches import Watches


class Journal:
    """Used from the daemon's event loop alone, so code between two awaits is never interleaved."""

    def __init__(
        self, path: Path, chain_key: bytes, secrets: Callable[[], Iterable[str]] = tuple
    ) -> None:
        self._db = open_database(path)
        self.path, self._key = path, chain_key
        self._flusher = Flusher(self._db, path)
        self.events = Events(self._db, chain_key, secrets, self._flusher)
        self.jobs = Jobs(self._db, self.events)
        self.changes = Changes(self._db, self.events)
        self.answers = Answers(self._db, self.events)
        self.alerts = Alerts(self._db, self.events)
        self.conversations = Conversations(self._db, self.events)
        self.routines = Routines(self._db, self.events)
        self.spending = Spending(self._db)
        self.summaries = Summaries(self._db, self.events)
        self.notices = Notices(self._db, self.events)
        self.schedules = Schedules(self._db)
        self.watches = Watches(self._db)
        self.channels = Channels(self._db, chain_key)
        self.desks = Desks(self._db)
        self.forgetting = Forgetting(self._db, self.events)
        self.transaction = self.events.transaction
        # Held while a snapshot is open, as that keeps erased content in the write-ahead log.
        self.reading = asyncio.Lock()

    @property
    def paused(self) -> bool:
        return self.is_on("paused")

    def is_on(self, switch: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM switches WHERE name = ?", [switch]).fetchone())

    def switch(self, name: str, on: bool) -> None:
        off = "DELETE FROM switches WHERE name = ?"
        self._db.execute("INSERT OR IGNORE INTO switches VALUES (?)" if on else off, [name])

    def set_paused(self, paused: bool) -> None:
        if paused == self.paused:
            return
        with self.transaction():
            self.switch("paused", paused)
            self.events.record("paused" if paused else "resumed", {})

    @property
    def unrecorded_until(self) -> str | None:
        """The time of the last job from before requests to remote models were recorded."""
        (time,) = self._db.execute("SELECT until FROM unrecorded").fetchone()
        return str(time) if time else None

    @cached_property
    def restores(self) -> list[Event]:
        """The `restored` events. One is recorded only as the daemon starts, before this is read."""
        return self.events.of_type("restored")

    @property
    def restored(self) -> tuple[datetime, datetime] | None:
        """When the latest restored backup was made, and when it was restored. What was done in
        between is in no record here."""
        for event in self.restores[-1:]:
            made, time = event.body["made"], event.time or ""
            return datetime.fromisoformat(made), datetime.fromisoformat(time)
        return None

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """The journal as it is now, for a long read in another thread."""
        with closing(sqlite3.connect(self.path, isolation_level=None)) as db:
            db.execute("PRAGMA query_only = ON")
            db.execute("BEGIN")
            yield db

    async def verify(self) -> Verdict:
        abandoned = threading.Event()

        def audit() -> Verdict:
            with self.snapshot() as db:
                return Audit(db, self._key, abandoned).run()

        async with self.reading:
            # Any transaction compares the journal's end with the anchor.
            with self.transaction():
                pass
            try:
                return await asyncio.to_thread(audit)
            finally:
                abandoned.set()

    def close(self) -> None:
        self._flusher.catch_up()
        self._db.close()
