"""An SQLite file that holds nothing but what can be read again from its source."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from mcp_servers.kit import room

_IDLE_CONNECTIONS = 3


class Database:
    """Safe to use from several threads. Readers do not wait for the writer.

    A file that is damaged, or has another `format`, is begun anew.
    """

    def __init__(self, path: Path, schema: str, format: int) -> None:
        self.path = path
        # Called after each transaction, in the writer's thread.
        self.on_commit: Callable[[], object] | None = None
        self.commits = 0
        self._writing = threading.Lock()
        self._idle: list[sqlite3.Connection] = []
        self._closed = False
        if self._format() != format:
            self._disconnect()
            for file in path.parent.glob(path.name + "*"):
                file.unlink()
            with closing(sqlite3.connect(path)) as db:
                db.executescript(
                    f"PRAGMA journal_mode = WAL; {schema} PRAGMA user_version = {format};"
                )

    def _format(self) -> int | None:
        try:
            return int(self.rows("PRAGMA user_version")[0][0])
        except sqlite3.DatabaseError:
            return None

    def close(self) -> None:
        """Keep no connection open from now on."""
        self._closed = True
        self._disconnect()

    def _disconnect(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            db = self._idle.pop()
        except IndexError:
            # Never creates the file, so a sync that outlives its source cannot bring it back.
            uri = f"{self.path.as_uri()}?mode=rw"
            db = sqlite3.connect(uri, uri=True, timeout=30, check_same_thread=False)
        try:
            # Even reading takes a little room, and a lack of that must not pass for damage.
            with room.explained(self.path.parent):
                yield db
        finally:
            if self._closed or len(self._idle) >= _IDLE_CONNECTIONS:
                db.close()
            else:
                self._idle.append(db)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._writing, self._connect() as db:
            db.execute("PRAGMA synchronous = NORMAL")
            # Each checkpoint waits for the disk, so they are made rarer than the default.
            db.execute("PRAGMA wal_autocheckpoint = 8000")
            with db:
                db.execute("BEGIN IMMEDIATE")
                yield db
        self.commits += 1
        if listener := self.on_commit:
            listener()

    def rows(self, sql: str, values: Sequence[Any] | dict[str, Any] = ()) -> list[Any]:
        with self._connect() as db:
            return db.execute(sql, values).fetchall()
