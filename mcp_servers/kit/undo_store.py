"""Keeps what undo restores within its limits on size and age."""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.text import size
from mcp_servers.kit import disk
from mcp_servers.kit.blobs import Blobs

# A tool stores content a moment before its change reaches the journal.
_GRACE_SECONDS = 900
_NAME = re.compile("[0-9a-f]{32,64}")


def too_big(length: int, limit: int) -> str:
    return (
        f"The {size(length)} that this removes do not fit in the undo store ({size(limit)}), "
        "and will be gone for good."
    )


def prune(blobs: Path, trash: Path, limit: int, seconds: float, waiting: Iterable[Change]) -> None:
    """Drop what is too old, then the oldest until the rest fits. `waiting` changes keep theirs."""
    needed: set[str] = set()
    for change in waiting:
        needed.update(_NAME.findall(change.model_dump_json(include={"parts"})))
        for plan in filter(None, (part.payload.get("plan") for part in change.parts)):
            with suppress(EquerryError):
                needed.update(_NAME.findall(Blobs(blobs).get(plan).decode()))
    stored = []
    for path in (*blobs.glob("*"), *trash.glob("*")):
        with suppress(OSError):
            if path.name not in needed:
                stored.append((path.lstat().st_mtime, disk.bulk(path), path))
    total = sum(length for _, length, _ in stored)
    for _, length, path in sorted(stored):
        with suppress(OSError):
            age = time.time() - os.lstat(path).st_mtime
            if age > _GRACE_SECONDS and (age > seconds or total > limit):
                disk.erase(path)
                total -= length
