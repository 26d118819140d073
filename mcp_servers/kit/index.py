"""A keyword index of one source: an SQLite FTS5 file that can always be rebuilt."""

import hashlib
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcp_servers.kit import words
from mcp_servers.kit.database import Database

# Raise this when the schema or what gets indexed changes: older files are then rebuilt.
_FORMAT = 2
# A passage's rowid is its item's number followed by these bits, so one range holds them all.
BITS = 20

_SCHEMA = """
CREATE TABLE items (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE NOT NULL, version TEXT NOT NULL,
    date REAL NOT NULL, fields TEXT NOT NULL
);
CREATE INDEX items_by_date ON items (date);
-- `shown` has the text as written, where that differs from the searchable `body`.
CREATE VIRTUAL TABLE passages USING fts5 (
    title, body, shown UNINDEXED, line UNINDEXED, tokenize = 'porter unicode61 remove_diacritics 2'
);
"""


@dataclass(frozen=True)
class Passage:
    text: str
    line: int = 1


@dataclass(frozen=True)
class Item:
    id: str
    version: str
    title: str
    date: float
    passages: Sequence[Passage]
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Hit:
    number: int
    id: str
    date: float
    fields: dict[str, Any]
    passage: Passage
    score: float = 0.0


@dataclass(frozen=True)
class Filter:
    """An SQL condition on `items`, written by a server. Outside text goes in `values`."""

    sql: str = "1"
    values: tuple[Any, ...] = ()

    def matching(self, match: str) -> "Filter":
        found = f"number IN (SELECT rowid >> {BITS} FROM passages WHERE passages MATCH ?)"
        return self & Filter(found, (match,)) if match else self

    def __and__(self, other: "Filter") -> "Filter":
        return Filter(f"({self.sql}) AND ({other.sql})", self.values + other.values)

    def __or__(self, other: "Filter") -> "Filter":
        return Filter(f"({self.sql}) OR ({other.sql})", self.values + other.values)


def uncounted(note: str | None) -> str | None:
    """A search's note for a caller who sees part of an index, and may not learn its size."""
    return note and re.sub(r"covers \S+ of \S+ items", "covers only some items", note)


def short_id(prefix: str, *parts: str) -> str:
    """An id of ours: the same for the same parts, and short enough for a small model to copy."""
    return prefix + hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def index_file(folder: Path, source: str) -> Path:
    return folder / f"{short_id('', source)}.index"


def drop_other_indexes(folder: Path, sources: Iterable[str]) -> None:
    """A removed source takes its index with it."""
    kept = {index_file(folder, source).stem for source in sources}
    for file in folder.glob("*.index*"):
        if file.stem not in kept:
            file.unlink(missing_ok=True)


class Index(Database):
    def __init__(self, path: Path, extra_schema: str = "") -> None:
        super().__init__(path, _SCHEMA + extra_schema, _FORMAT)

    @contextmanager
    def writing(self) -> Iterator["Writer"]:
        """One transaction."""
        with self.transaction() as db:
            yield Writer(db)

    def version(self, id: str) -> str | None:
        rows = self.rows("SELECT version FROM items WHERE id = ?", [id])
        return str(rows[0][0]) if rows else None

    def count(self, match: str | None = None, where: Filter | None = None) -> int:
        where = (where or Filter()).matching(match or "")
        return int(self.rows(f"SELECT count(*) FROM items WHERE {where.sql}", where.values)[0][0])

    def holds(self, match: str, where: Filter) -> bool:
        """Whether anything matches, which is quicker to tell than how much."""
        found = f"passages(?) CROSS JOIN items ON number = passages.rowid >> {BITS}"
        sql = f"SELECT 1 FROM {found if match else 'items'} WHERE {where.sql} LIMIT 1"
        return bool(self.rows(sql, (match, *where.values) if match else where.values))

    def get(self, id: str) -> Hit | None:
        """An item with its first passage."""
        chosen = f"SELECT number << {BITS} AS passage, 0 AS score FROM items WHERE id = ?"
        return next(iter(self._hits(chosen, [id])), None)

    def ranking(
        self, match: str, where: Filter, limit: int, also: Sequence[int] = ()
    ) -> list[tuple[float, float, int]]:
        """The score, date and best passage's number of items, by relevance or else by date.

        `match` comes from `words.queries`.
        Items whose numbers are in `also` are given if they match, however low they rank.
        """
        if match:
            sql, values = _ranked(match, where, limit, also)
            return self.rows(f"SELECT score, date, passage FROM ({sql})", values)
        return self.rows(
            f"SELECT 0, date, number << {BITS} FROM items WHERE {where.sql} "
            "ORDER BY date DESC LIMIT ?",
            (*where.values, limit),
        )

    def leading(
        self, match: str, where: Filter, limit: int
    ) -> tuple[list[tuple[float, float, int]], int]:
        """As `ranking`, and with it the `count`, in one pass over the matches."""
        if not match:
            return self.ranking(match, where, limit), self.count(match, where)
        sql, values = _ranked(match, where, limit, more=", count(*) OVER () AS total")
        rows = self.rows(f"SELECT score, date, passage, total FROM ({sql})", values)
        return [row[:3] for row in rows], rows[0][3] if rows else 0

    def at(self, passage: int) -> Hit | None:
        """The hit for a passage number from `ranking`, unless it has gone since."""
        return next(iter(self._hits("SELECT ? AS passage, 0 AS score", [passage])), None)

    def item(self, number: int, place: int = 0) -> Hit | None:
        """An item with one of its passages."""
        return self.at((number << BITS) + place)

    def _hits(self, chosen: str, values: Sequence[Any]) -> list[Hit]:
        rows = self.rows(
            "SELECT number, id, items.date, fields, coalesce(shown, body), line, score "
            f"FROM ({chosen}) CROSS JOIN items ON number = passage >> {BITS} "
            "CROSS JOIN passages ON passages.rowid = passage ORDER BY score DESC, items.date DESC",
            values,
        )
        return [
            Hit(number, id, date, json.loads(fields), Passage(body, line), score)
            for number, id, date, fields, body, line, score in rows
        ]


def _ranked(
    match: str, where: Filter, limit: int, also: Sequence[int] = (), more: str = ""
) -> tuple[str, tuple[Any, ...]]:
    first = f"number IN ({', '.join(map(str, also))}) DESC, " if also else ""
    return (
        "WITH found AS MATERIALIZED (SELECT rowid AS passage, bm25(passages, 3, 1) AS cost "
        "FROM passages WHERE passages MATCH ?) "
        f"SELECT date, passage, -min(cost) AS score{more} "
        f"FROM found CROSS JOIN items ON number = passage >> {BITS} WHERE {where.sql} "
        f"GROUP BY number ORDER BY {first}score DESC, date DESC, number LIMIT ?",
        (match, *where.values, limit + len(also)),
    )


class Writer:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def number_of(self, id: str) -> int | None:
        row = self.db.execute("SELECT number FROM items WHERE id = ?", (id,)).fetchone()
        return int(row[0]) if row else None

    def put(self, item: Item) -> None:
        self.drop(item.id)
        self.add(item)

    def add(self, item: Item) -> int:
        """Add an item that is not there yet, and return its number."""
        number = self.db.execute(
            "INSERT INTO items (id, version, date, fields) VALUES (?, ?, ?, ?)",
            (item.id, item.version, item.date, json.dumps(item.fields)),
        ).lastrowid
        assert number
        for place, passage in enumerate(item.passages or [Passage("")]):
            self.add_passage(number, place, item.title, passage)
        return number

    def add_passage(self, number: int, place: int, title: str, passage: Passage) -> None:
        body = words.searchable(passage.text)
        shown = None if body == passage.text else passage.text
        self.db.execute(
            "INSERT INTO passages (rowid, title, body, shown, line) VALUES (?, ?, ?, ?, ?)",
            ((number << BITS) + place, words.searchable(title), body, shown, passage.line),
        )

    def drop(self, id: str) -> None:
        if number := self.number_of(id):
            self.db.execute(
                "DELETE FROM passages WHERE rowid >= ? AND rowid < ?",
                (number << BITS, number + 1 << BITS),
            )
            self.db.execute("DELETE FROM items WHERE number = ?", (number,))
