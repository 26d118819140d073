"""SQLite, opened for reading, under an authorizer that allows nothing else."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from capabilities.errors import EquerryError
from mcp_servers.sql import engine
from mcp_servers.sql.engine import Cursor, Table

MAGIC = b"SQLite format 3\0"
MAX_VALUE_BYTES = 50_000_000
_MAX_HEAP_BYTES = 1_000_000_000
_READS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)
_PRAGMAS = (
    *("table_info", "table_xinfo", "table_list", "foreign_key_list", "data_version"),
    *("index_list", "index_info", "index_xinfo"),
)


class Sqlite:
    dialect = "SQLite"
    remarks: Sequence[str] = ()

    def __init__(self, path: str) -> None:
        self.path = path

    @contextmanager
    def connected(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(f"{Path(self.path).as_uri()}?mode=ro", uri=True)) as db:
            yield guarded(db)

    def tables(self) -> list[Table]:
        listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name "
        with _explained(0), self.connected() as db:
            names = db.execute(listing + "NOT GLOB 'sqlite_*' ORDER BY name").fetchall()
            return [Table(name=name, columns=_columns(db, name)) for (name,) in names]

    @contextmanager
    def query(self, sql: str, seconds: float) -> Iterator[Cursor]:
        with _explained(seconds), self.connected() as db, closing(db.cursor()) as cursor:
            until = time.monotonic() + seconds
            db.set_progress_handler(lambda: time.monotonic() > until, 100)
            try:
                cursor.execute(sql)
                yield Cursor([each[0] for each in cursor.description or ()], cursor)
            finally:
                db.set_progress_handler(None, 0)


def guarded(db: sqlite3.Connection) -> sqlite3.Connection:
    """`mode=ro` alone would let ATTACH and VACUUM INTO open and write other files."""
    db.isolation_level = None
    db.text_factory = lambda data: data.decode(errors="replace")
    for setting in (
        "query_only = ON",
        "trusted_schema = OFF",
        f"hard_heap_limit = {_MAX_HEAP_BYTES}",
    ):
        db.execute(f"PRAGMA {setting}")
    db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    db.set_authorizer(_authorize)
    return db


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _authorize(action: int, first: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        allowed = (first or "").lower() in _PRAGMAS
    else:
        # Opening a virtual table, such as json_each, is reported as an update of the schema.
        opening = action == sqlite3.SQLITE_UPDATE and first == "sqlite_master"
        allowed = action in (*_READS, sqlite3.SQLITE_RECURSIVE) or opening
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _columns(db: sqlite3.Connection, table: str) -> list[str]:
    try:
        links = db.execute(f"PRAGMA foreign_key_list({quoted(table)})").fetchall()
        columns = db.execute(f"PRAGMA table_xinfo({quoted(table)})").fetchall()
    except sqlite3.OperationalError:
        # A view of a table that has gone, or a virtual table whose module is not here.
        return []
    targets = {row[3]: f"REFERENCES {row[2]}" + f"({row[4]})" * bool(row[4]) for row in links}
    said = (
        (
            name if name.isidentifier() else quoted(name),
            type,
            "PRIMARY KEY" * bool(key),
            targets.get(name),
        )
        for _, name, type, _, _, key, hidden in columns
        if hidden != 1
    )
    return [" ".join(filter(None, each)) for each in said]


@contextmanager
def _explained(seconds: float) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, MemoryError, ValueError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY) or "not authorized" in str(error):
            raise engine.read_only() from None
        if code == sqlite3.SQLITE_INTERRUPT:
            raise engine.too_slow(seconds) from None
        if code == sqlite3.SQLITE_TOOBIG or isinstance(error, MemoryError):
            raise EquerryError("too_large", "The query needs too much memory. Narrow it.") from None
        if code in (
            sqlite3.SQLITE_BUSY,
            sqlite3.SQLITE_CANTOPEN,
            sqlite3.SQLITE_CORRUPT,
            sqlite3.SQLITE_NOTADB,
        ):
            raise EquerryError(
                "unavailable", f"SQLite says: {error}. Close what has it open, or add a copy."
            ) from None
        raise engine.faulty(error) from None
