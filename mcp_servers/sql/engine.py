"""What each kind of database must do, and the limits that they share."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.text import one_line


class Table(Record):
    name: str
    # Each with its type and keys, as in "id INTEGER PRIMARY KEY".
    columns: list[str]


class Cursor(NamedTuple):
    columns: list[str]
    rows: Iterator[Sequence[Any]]


class Engine(Protocol):
    dialect: str
    # What the reader should know of how the data was read.
    remarks: Sequence[str]

    def tables(self) -> list[Table]: ...

    def query(self, sql: str, seconds: float) -> AbstractContextManager[Cursor]:
        """One statement. The database itself refuses any that would write."""


def read_only() -> EquerryError:
    return EquerryError(
        "denied", "The database refused that, as it is open only for reading. Use one SELECT."
    )


def too_slow(seconds: float) -> EquerryError:
    return EquerryError(
        "too_large",
        f"The query was stopped after {seconds:g} s. Narrow it, or give more `seconds`.",
    )


def faulty(cause: object) -> EquerryError:
    said = one_line(str(cause), 300).rstrip(".")
    return EquerryError("invalid_argument", f"{said}. sql_schema lists the tables and columns.")
