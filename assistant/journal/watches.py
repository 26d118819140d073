"""What each routine's trigger has dealt with. Items are kept as hashes, so no content is here."""

import hashlib
import json
from collections.abc import Iterable

from sqlite_utils import Database


class Watches:
    def __init__(self, db: Database) -> None:
        self._db = db

    def state(self, routine: str) -> str | None:
        row = self._db.execute("SELECT state FROM watches WHERE routine = ?", [routine]).fetchone()
        return str(row[0]) if row else None

    def set_state(self, routine: str, state: str) -> None:
        self._db.execute("INSERT OR REPLACE INTO watches VALUES (?, ?)", [routine, state])

    def seen(self, routine: str, keys: Iterable[str]) -> set[str]:
        """Those of these keys that have been marked."""
        return self._among("seen", routine, keys)

    def mark(self, routine: str, keys: Iterable[str]) -> None:
        self._add("seen", routine, keys)

    def occupied(self, routine: str, paths: Iterable[str]) -> set[str]:
        """Those of these paths at which a file that is not new has stood ever since."""
        return self._among("occupied", routine, paths)

    def set_occupied(self, routine: str, paths: Iterable[str]) -> None:
        paths = list(paths)
        self._db.execute(
            "DELETE FROM occupied WHERE routine = ? AND key NOT IN "
            "(SELECT value FROM json_each(?))",
            [routine, json.dumps(list(map(_hash, paths)))],
        )
        self._add("occupied", routine, paths)

    def _among(self, table: str, routine: str, keys: Iterable[str]) -> set[str]:
        hashed = {_hash(key): key for key in keys}
        rows = self._db.execute(
            f"SELECT {table}.key FROM json_each(?) CROSS JOIN {table} "
            f"ON routine = ? AND {table}.key = value",
            [json.dumps(list(hashed)), routine],
        )
        return {hashed[key] for (key,) in rows}

    def _add(self, table: str, routine: str, keys: Iterable[str]) -> None:
        self._db.execute(
            f"INSERT OR IGNORE INTO {table} SELECT ?, value FROM json_each(?)",
            [routine, json.dumps(list(map(_hash, keys)))],
        )


def _hash(key: str) -> str:
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:24]
