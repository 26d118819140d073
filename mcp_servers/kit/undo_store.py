"""Keeps what undo restores within its limits on size and age."""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from capabilities.changes import Part
from mcp_servers.kit import trees
from mcp_servers.kit.plans import steps

# A tool stores content a moment before its change reaches the journal.
_GRACE_SECONDS = 900


def prune(
    blobs: Path,
    trash: Path,
    limit: int,
    seconds: float,
    waiting: Iterable[Part],
    inverses: Iterable[Mapping[str, Any]],
) -> None:
    """Drop what no undo needs and what is too old, then the oldest until the rest fits.

    `inverses` are the payloads of the parts that undo would apply. `waiting` parts keep theirs.
    """
    needed = {name for part in waiting for name in (part.version, *_names(blobs, part.payload))}
    useful = {name for payload in inverses for name in _names(blobs, payload)}
    stored = []
    for path in (*blobs.glob("*"), *trash.glob("*")):
        with suppress(OSError):
            # What is in the trash may be the only copy, whatever the journal says.
            length = trees.bulk(path) if path.name in useful or path.parent == trash else None
            if path.name not in needed:
                stored.append((path.lstat().st_mtime, path, length))
    total = sum(length or 0 for _, _, length in stored)
    for _, path, length in sorted(stored):
        with suppress(OSError):
            age = time.time() - os.lstat(path).st_mtime
            if age > _GRACE_SECONDS and (length is None or age > seconds or total > limit):
                trees.erase(path)
                total -= length or 0


def _names(blobs: Path, payload: Mapping[str, Any]) -> list[str | None]:
    names = [payload.get(key) for key in ("blob", "slot", "plan")]
    if plan := payload.get("plan"):
        # Opening it as a blob would renew its age.
        with suppress(OSError, ValueError):
            written = steps.written(steps.parse((blobs / plan).read_bytes()))
            names += [node.content for node in written.values()]
    return names
