"""Decides when a commit waits for the disk, and keeps the anchor from getting ahead of it."""

import asyncio
import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlite_utils import Database

from assistant.journal.anchor import Anchor

_LAG_SECONDS = 1


class Flusher:
    def __init__(self, db: Database, path: Path) -> None:
        self.anchor = Anchor(path.with_suffix(".anchor"))
        self._db, self._log = db, Path(f"{path}-wal")
        # The end of the chain, while that is not known to be on disk.
        self._unflushed: tuple[int, bytes] | None = None

    @contextmanager
    def hurrying(self) -> Iterator[None]:
        self._db.execute("PRAGMA synchronous = NORMAL")
        try:
            yield
        finally:
            self._db.execute("PRAGMA synchronous = FULL")

    def committed(self, seq: int, chain: bytes, *, hurried: bool) -> None:
        if not hurried:
            # The log is one file, so that commit has flushed all those before it.
            self._unflushed = None
            self.anchor.move(seq, chain)
            return
        # In memory only, so that a gap which has been noted is not noted again.
        self.anchor.seq, self.anchor.chain = seq, chain
        if not self._unflushed:
            asyncio.get_running_loop().call_later(_LAG_SECONDS, self.catch_up)
        self._unflushed = seq, chain

    def catch_up(self) -> None:
        end, self._unflushed = self._unflushed, None
        if end:
            # SQLite locks other files than this one, so closing it lets go of nothing.
            with suppress(OSError), open(self._log, "rb") as log:
                os.fsync(log)
                if sys.platform == "darwin":
                    fcntl.fcntl(log, fcntl.F_FULLFSYNC)
                self.anchor.move(*end)
