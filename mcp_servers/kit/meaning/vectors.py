"""The vectors of one index, in a file beside it that can always be rebuilt.

Python's own sqlite3 often loads no extensions, so this file is apsw's. Two copies of SQLite in one
process would undo each other's locks, so neither ever opens the other's file.
"""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from mcp_servers.kit.index import BITS, Filter, Index

if TYPE_CHECKING:
    import apsw

# Raise this when the schema or what gets embedded changes.
_FORMAT = 1
# So many passages are picked by the signs of their vectors, and then compared in full.
_CANDIDATES = 1000
_STEP = 5000

_SCHEMA = f"""
CREATE TABLE made (model TEXT, format INTEGER);
CREATE TABLE items (number INTEGER PRIMARY KEY, date REAL, filled INTEGER DEFAULT 0);
CREATE INDEX items_waiting ON items (date) WHERE NOT filled;
CREATE TABLE signs (passage INTEGER PRIMARY KEY, bits BLOB);
CREATE TABLE vectors (passage INTEGER PRIMARY KEY, vector BLOB);
CREATE TRIGGER item_gone AFTER DELETE ON items BEGIN
    DELETE FROM signs WHERE passage >= old.number << {BITS} AND passage < old.number + 1 << {BITS};
    DELETE FROM vectors
        WHERE passage >= old.number << {BITS} AND passage < old.number + 1 << {BITS};
END;
"""

_NEAREST = f"""
WITH candidates AS MATERIALIZED (
    SELECT passage FROM signs WHERE passage >> {BITS} IN (SELECT value FROM json_each(:allowed))
    ORDER BY vec_distance_hamming(vec_bit(bits), vec_quantize_binary(vec_int8(:query)))
    LIMIT {_CANDIDATES}
)
SELECT 1 - min(vec_distance_cosine(vec_int8(vector), vec_int8(:query))) AS likeness, passage
FROM candidates CROSS JOIN vectors USING (passage)
GROUP BY passage >> {BITS} ORDER BY likeness DESC LIMIT :limit
"""


def _file(index: Index) -> Path:
    """Under this name it is deleted whenever the index is removed or begun anew."""
    return index.path.with_name(index.path.name + "-vectors")


def drop_vectors(index: Index) -> None:
    for file in index.path.parent.glob(_file(index).name + "*"):
        file.unlink(missing_ok=True)


def drop_if_damaged(index: Index, error: Exception) -> None:
    """The next start then begins the file anew. The error goes by name, as apsw may be missing."""
    if type(error).__name__ == "CorruptError":
        drop_vectors(index)


def _connect(index: Index) -> "apsw.Connection":
    import apsw

    # Importing sqlite_vec would bring numpy into the server.
    spec = find_spec("sqlite_vec")
    if not spec or not spec.origin:
        raise ModuleNotFoundError("sqlite_vec")
    db = apsw.Connection(str(_file(index)))
    db.enable_load_extension(True)
    db.load_extension(str(Path(spec.origin).with_name("vec0")))
    return db


def _open(index: Index, model: str) -> "apsw.Connection":
    import apsw

    db = _connect(index)
    try:
        usable = db.execute("SELECT * FROM made").fetchall() == [(model, _FORMAT)]
    except apsw.Error:
        usable = False
    if not usable:
        db.close()
        drop_vectors(index)
        db = _connect(index)
        db.pragma("journal_mode", "wal")
        db.execute(_SCHEMA + "INSERT INTO made VALUES (?, ?)", (model, _FORMAT))
    db.pragma("synchronous", "normal")
    return db


class Vectors:
    """An index never gives a number twice, and a changed item gets a new one. So the numbers alone
    tell what is new and what has gone."""

    def __init__(self, index: Index, model: str) -> None:
        self.index = index
        self._db = _open(index, model)
        self._lock = threading.Lock()
        self._count()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator["apsw.Connection"]:
        with self._lock, self._db:
            yield self._db

    def _count(self) -> None:
        with self._transaction() as db:
            self._last, self.filled, self._waiting = db.execute(
                "SELECT coalesce(max(number), 0), count(*) FILTER (WHERE filled), "
                "count(*) FILTER (WHERE NOT filled) FROM items"
            ).get

    def left(self) -> int:
        """About how many items have no vectors yet. Never waits for the filling."""
        ((newest,),) = self.index.rows("SELECT coalesce(max(number), 0) FROM items")
        return int(max(0, newest - self._last) + self._waiting)

    def catch_up(self) -> None:
        """Queue the index's new items, and forget those that it has dropped."""
        new = f"SELECT number, date FROM items WHERE number > ? ORDER BY number LIMIT {_STEP}"
        while rows := self.index.rows(new, [self._last]):
            with self._transaction() as db:
                db.executemany("INSERT INTO items (number, date) VALUES (?, ?)", rows)
            self._waiting, self._last = self._waiting + len(rows), rows[-1][0]
        ((kept,),) = self.index.rows(
            "SELECT (SELECT count(*) FROM items) - count(*) FROM items WHERE number > ?",
            [self._last],
        )
        if kept != self.filled + self._waiting:
            there = self._numbers(Filter())
            with self._transaction() as db:
                sql = "DELETE FROM items WHERE number NOT IN (SELECT value FROM json_each(?))"
                db.execute(sql, [there])
            self._count()

    def waiting(self, limit: int) -> list[int]:
        """The numbers of items without vectors, newest first."""
        sql = "SELECT number FROM items WHERE NOT filled ORDER BY date DESC LIMIT ?"
        with self._transaction() as db:
            return [number for (number,) in db.execute(sql, [limit])]

    def put(self, numbers: Sequence[int], vectors: Mapping[int, bytes]) -> None:
        """Store the vectors of these items, which are given by passage number."""
        with self._transaction() as db:
            db.executemany(
                "INSERT INTO signs VALUES (?, vec_quantize_binary(vec_int8(?)))", vectors.items()
            )
            db.executemany("INSERT INTO vectors VALUES (?, ?)", vectors.items())
            db.executemany("UPDATE items SET filled = 1 WHERE number = ?", zip(numbers))
        self.filled, self._waiting = self.filled + len(numbers), self._waiting - len(numbers)

    def nearest(self, query: bytes, where: Filter, limit: int) -> list[tuple[float, int]]:
        """The cosine and number of the best passage of each of the closest items."""
        values = {"query": query, "allowed": self._numbers(where), "limit": limit}
        with self._transaction() as db:
            return [(likeness, passage) for likeness, passage in db.execute(_NEAREST, values)]

    def _numbers(self, where: Filter) -> str:
        sql = f"SELECT json_group_array(number) FROM items WHERE {where.sql}"
        return str(self.index.rows(sql, where.values)[0][0])
