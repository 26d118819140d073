"""The steps of a plan, and how they are stored."""

import errno
import hashlib
import json
import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from capabilities.grants import Scope
from mcp_servers.kit import disk, paths
from mcp_servers.kit.blobs import Blobs

MAX_STEPS = 50_000


@dataclass(frozen=True)
class Node:
    """What stands at a path. Two are equal if kind, content and mode are."""

    kind: Literal["file", "folder", "link", "pipe", "special"]
    # A file's hash, or a link's text.
    content: str = ""
    mode: int = 0
    size: int = field(default=0, compare=False)
    modified: int | None = field(default=None, compare=False)
    # Another path of the same file: a hard link.
    twin: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Step:
    path: str
    before: Node | None
    after: Node | None

    @property
    def in_place(self) -> bool:
        """Whether only the mode changes."""
        old, new = self.before, self.after
        same = old and new and (old.kind, old.content) == (new.kind, new.content)
        return bool(old and new and same and not old.twin and not new.twin)

    @property
    def discards(self) -> Node | None:
        """The file whose content leaves this path."""
        return self.before if is_file(self.before) and not self.in_place else None

    @property
    def writes(self) -> Node | None:
        """The file whose content comes to this path."""
        return self.after if is_file(self.after) and not self.in_place else None


def is_file(node: Node | None) -> bool:
    return node is not None and node.kind == "file"


def is_folder(node: Node | None) -> bool:
    return node is not None and node.kind == "folder"


def node_at(path: Path) -> Node | None:
    """No link is followed: below one, or below a file, nothing stands."""
    try:
        with disk.parent(path) as folder:
            facts = os.lstat(path.name, dir_fd=folder)
            if stat.S_ISLNK(facts.st_mode):
                return Node("link", os.readlink(path.name, dir_fd=folder))
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return None
        raise
    mode = stat.S_IMODE(facts.st_mode)
    if stat.S_ISREG(facts.st_mode):
        with disk.opened(path) as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        return Node("file", content, mode, facts.st_size, facts.st_mtime_ns)
    if stat.S_ISDIR(facts.st_mode):
        return Node("folder", mode=mode)
    return Node("pipe" if stat.S_ISFIFO(facts.st_mode) else "special", mode=mode)


def renames(steps: Sequence[Step]) -> dict[str, str]:
    """For each new file that is a removed one under another name, where it came from."""
    found: dict[str, str] = {}
    taken: set[str] = set()
    for namesakes in (True, False):
        removed = defaultdict(list)
        for step in reversed(steps):
            old = step.discards
            if old and not step.after and not old.twin and step.path not in taken:
                removed[old, os.path.basename(step.path) * namesakes].append(step.path)
        for step in steps:
            new = step.writes
            # Any two empty files are alike.
            if not new or step.before or new.twin or not (new.size or namesakes):
                continue
            origins = removed[new, os.path.basename(step.path) * namesakes]
            if origins and step.path not in found:
                found[step.path] = origins.pop()
        taken = set(found.values())
    return found


def discarded(steps: Sequence[Step]) -> dict[str, Node]:
    """The files that undo needs a copy of."""
    moved = set(renames(steps).values())
    return {s.path: s.discards for s in steps if s.discards and s.path not in moved}


def discarded_bytes(steps: Sequence[Step]) -> int:
    return sum(node.size for node in discarded(steps).values())


def require_allowed(scope: Scope, step: Step) -> None:
    paths.allowed(scope, "change", Path(step.path))
    if not is_folder(step.after) and not is_file(step.before):
        paths.refuse_if_anchored(scope, Path(step.path))


def written(steps: Sequence[Step]) -> dict[str, Node]:
    """The files whose content has to come from a blob."""
    moved = renames(steps)
    return {s.path: s.writes for s in steps if s.writes and s.path not in moved}


def freeze(blobs: Blobs, steps: Sequence[Step]) -> str:
    return blobs.put(json.dumps([asdict(step) for step in steps]).encode())


def parse(frozen: bytes) -> list[Step]:
    return [
        Step(step["path"], *(step[side] and Node(**step[side]) for side in ("before", "after")))
        for step in json.loads(frozen)
    ]
