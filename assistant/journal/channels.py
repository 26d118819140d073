"""What the channels keep between messages. These rows outlive `forget`, so they hold no content,
and their keys are hashed under the vault's key, as they may be phone numbers."""

import hmac
import json
from typing import Any

from sqlite_utils import Database


class Channels:
    def __init__(self, db: Database, key: bytes) -> None:
        self._db, self._key = db, key

    def seal(self, *key: object) -> bytes:
        return hmac.digest(self._key, json.dumps(["channel", *key]).encode(), "sha256")[:16]

    def handled(self, *key: object) -> str | None:
        """What `mark` noted, if this has been dealt with."""
        sql = "SELECT outcome FROM handled WHERE key = ?"
        return next((str(row[0]) for row in self._db.execute(sql, [self.seal(*key)])), None)

    def mark(self, *key: object, outcome: str = "done") -> None:
        self._db.execute("INSERT OR REPLACE INTO handled VALUES (?, ?)", [self.seal(*key), outcome])

    def state(self, *key: object) -> dict[str, Any]:
        sql = "SELECT state FROM channel_states WHERE key = ?"
        return next((json.loads(row[0]) for row in self._db.execute(sql, [self.seal(*key)])), {})

    def update(self, *key: object, **values: Any) -> None:
        state = json.dumps(self.state(*key) | values)
        sql = "INSERT OR REPLACE INTO channel_states VALUES (?, ?)"
        self._db.execute(sql, [self.seal(*key), state])
