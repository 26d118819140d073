"""What a backup holds. Inside the encryption it is a gzipped tar, which starts with a manifest."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from capabilities.moves import Move
from capabilities.records import Record

MANIFEST = "manifest.json"
JOURNAL = "data/journal.db"
MEMORIES = "data/servers/memory/memories.json"
# Beside config.toml. The folder may hold more, such as the key to this machine's vault.
CONFIG = ("config.toml", "personas", "skills", "routines", "desks", "evals")
UNDO_STORE = ("blobs", "servers/files/trash")
# In the data folder while a backup is made, as SQLite copies only to a file.
JOURNAL_COPY = "backup.draft"


class Manifest(BaseModel):
    """A later version may add to it."""

    made: datetime
    # The owner's home folder, as the sources and grants have it.
    user_home: str
    # In the clear, so it is never written to a disk outside the backup.
    vault: dict[str, Any]


class Arrival(Record):
    """Goes with a staged backup, for the daemon that takes it over."""

    made: datetime
    move: Move | None
    # The folder for what it replaces.
    kept: str
