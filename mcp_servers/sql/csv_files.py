"""CSV files as tables of a database in memory, which is made anew when a file changes."""

import os
import re
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from capabilities.errors import EquerryError
from capabilities.text import inert_name, size
from mcp_servers.sql import csv_cells, csv_rows, sqlite

MAX_BYTES = 50_000_000
MAX_FILES = 500
SUFFIXES = (".csv", ".tsv", ".tab")


class CsvFiles(sqlite.Sqlite):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._lock = threading.Lock()
        self._loaded: tuple[object, sqlite3.Connection] | None = None

    @contextmanager
    def connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                files = self._files()
                stamp = [(file, (s := file.stat()).st_ctime_ns, s.st_size) for file in files]
                if sum(each[2] for each in stamp) > MAX_BYTES or len(files) > MAX_FILES:
                    raise EquerryError(
                        "too_large",
                        f"{self.path} has over {size(MAX_BYTES)} or {MAX_FILES} files of CSV. "
                        "Import them into an SQLite file, and add that.",
                    )
                if not self._loaded or self._loaded[0] != stamp:
                    self._loaded = stamp, self._load(files)
            except OSError as error:
                raise EquerryError(
                    "unavailable", f"{self.path} cannot be read ({error.strerror}). Check it."
                ) from None
            yield self._loaded[1]

    def _files(self) -> list[Path]:
        if not os.path.isdir(self.path):
            return [Path(self.path)]
        # A link could lead out of what was granted.
        return sorted(
            Path(entry)
            for entry in os.scandir(self.path)
            if entry.name.lower().endswith(SUFFIXES) and not entry.name.startswith((".", "~$"))
            if entry.is_file(follow_symlinks=False)
        )

    def _load(self, files: list[Path]) -> sqlite3.Connection:
        db, remarks = sqlite3.connect(":memory:", check_same_thread=False), []
        stems = (re.sub(r"\W+", "_", file.stem).strip("_") or "data" for file in files)
        names = distinct([re.sub(r"(?i)^(?=\d|sqlite_)", "_", stem) for stem in stems])
        for file, name in zip(files, names, strict=True):
            try:
                remarks += [f"{inert_name(file.name)}: {each}" for each in _fill(db, name, file)]
            except csv_rows.Unreadable as reason:
                if str(file) == self.path:
                    raise EquerryError("invalid_argument", f"{file.name} {reason}") from None
                remarks.append(f"{inert_name(file.name)} {reason}")
        db.commit()
        self.remarks = remarks
        return sqlite.guarded(db)


def distinct(names: Sequence[str]) -> list[str]:
    found: dict[str, str] = {}
    for name in names:
        free, number = name, 1
        while free.lower() in found:
            free = f"{name}_{(number := number + 1)}"
        found[free.lower()] = free
    return list(found.values())


def _fill(db: sqlite3.Connection, name: str, file: Path) -> list[str]:
    sheet = csv_rows.read(file.read_bytes())
    heads = distinct([head or f"column{n}" for n, head in enumerate(sheet.headings, 1)])
    cells = [[row[n] for row in sheet.rows] for n in range(len(heads))]
    columns, remarks = csv_cells.typed(dict(zip(heads, cells, strict=True)), sheet.separator)
    declared = ", ".join(f"{sqlite.quoted(head)} {each.type}" for head, each in columns.items())
    db.execute(f"CREATE TABLE {sqlite.quoted(name)} ({declared})")
    db.executemany(
        f"INSERT INTO {sqlite.quoted(name)} VALUES ({', '.join('?' * len(heads))})",
        zip(*(each.values for each in columns.values()), strict=True),
    )
    return [*sheet.remarks, *remarks]
