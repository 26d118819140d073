"""An account's index as it would be if the account had only some of its folders."""

import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mcp_servers.kit.index import Index
from mcp_servers.mail.index.mailbox import Mailbox


def _granted(item: str) -> str:
    return f"EXISTS (SELECT 1 FROM main.places AS p WHERE p.item = {item} AND +p.folder IN granted)"


# A temporary view hides the table of its name, so no query can forget the grant. Passages and
# threads are only ever read through `items` or `mails`.
_VIEWS = f"""
PRAGMA temp_store = MEMORY;
CREATE TEMP TABLE granted (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TEMP VIEW folders AS SELECT * FROM main.folders WHERE +name IN granted;
CREATE TEMP VIEW places AS SELECT * FROM main.places WHERE +folder IN granted;
CREATE TEMP VIEW items AS SELECT * FROM main.items AS i WHERE {_granted("i.number")};
CREATE TEMP VIEW mails AS SELECT * FROM main.mails AS m WHERE {_granted("m.item")};
CREATE TEMP VIEW recipients AS SELECT * FROM main.recipients AS r WHERE {_granted("r.item")};
CREATE TEMP VIEW people AS SELECT * FROM main.people AS who
    WHERE EXISTS (SELECT 1 FROM temp.mails WHERE sender = who.person)
    OR EXISTS (SELECT 1 FROM temp.recipients AS r WHERE r.person = who.person);
"""


class Narrowed(Mailbox):
    """Made for one call. It follows the index as that changes."""

    def __init__(self, entire: Mailbox, folders: Iterable[str]) -> None:
        self.name, self.era = entire.name, entire.era
        self.index = _Views(entire.index, folders)


class _Views(Index):
    def __init__(self, entire: Index, folders: Iterable[str]) -> None:
        self.path, self._entire, self._lock = entire.path, entire, threading.Lock()
        uri = f"{self.path.as_uri()}?mode=rw"
        self._db = sqlite3.connect(
            uri, uri=True, timeout=30, check_same_thread=False, isolation_level=None
        )
        weakref.finalize(self, self._db.close)
        self._db.executescript(_VIEWS)
        self._db.executemany("INSERT OR IGNORE INTO granted VALUES (?)", zip(folders))

    def rows(self, sql: str, values: Sequence[Any] | dict[str, Any] = ()) -> list[Any]:
        with self._lock:
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._entire.transaction() as db:
            yield db
