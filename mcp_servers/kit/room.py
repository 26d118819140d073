"""Knows a full disk by its errors, and says which disk it is."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from capabilities.errors import EquerryError
from capabilities.text import inert_name

# Marks a server's error as a `DiskFull` on its way to the daemon.
FULL = "disk_full"

_SQLITE_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)


class DiskFull(EquerryError):
    """Unlike other errors from `apply`, this does not assert that nothing was changed."""

    def __init__(self, message: str) -> None:
        super().__init__("unavailable", message)

    @classmethod
    def at(cls, place: Path | str) -> "DiskFull":
        return cls(f"The disk that holds {inert_name(place)[:500]} is full. Free some space there.")


def is_full(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return getattr(error, "sqlite_errorcode", None) in _SQLITE_CODES


@contextmanager
def explained(place: Path | str) -> Iterator[None]:
    """For writes to `place`."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        if is_full(error):
            raise DiskFull.at(place) from None
        raise
