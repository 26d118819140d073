"""What programs write only to be quicker next time, which is no change."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from mcp_servers.kit import disk, plans
from mcp_servers.kit.plans import Step
from mcp_servers.kit.plans.steps import is_file, is_folder

_TOOLS = re.compile(r"/(?:\.(?:pytest|mypy|ruff)_cache|\.hypothesis|node_modules/\.cache)(?=/|\Z)")
_BYTECODE = re.compile(r"/__pycache__(?:/[^/]+\.pyc)?\Z")
_GIT_INDEX = re.compile(r"/\.git/(?:(?:modules|worktrees)/.+/)?index\Z")


def without(steps: list[Step], new_content: Callable[[str], bytes]) -> list[Step]:
    """Deleting or moving a cache is a change like any other."""
    moved = plans.renames(steps)
    removed = {step.path for step in steps if not step.after}

    def is_cache(step: Step) -> bool:
        if step.path in moved or (step.before and step.after and step.in_place):
            return False
        if tool := _TOOLS.search(step.path):
            return step.path[: tool.end()] not in removed and step.path not in moved.values()
        if _GIT_INDEX.search(step.path) and is_file(step.before) and is_file(step.after):
            return _same_entries(disk.read(Path(step.path), 1 << 30), new_content(step.path))
        return bool(step.after and _BYTECODE.search(step.path))

    real = {step.path for step in steps if not is_cache(step)}
    holding = {str(above) for path in real for above in Path(path).parents}
    return [s for s in steps if s.path in real or (is_folder(s.after) and s.path in holding)]


def _same_entries(old: bytes, new: bytes) -> bool:
    """Whether two of git's indexes differ only in what they remember of times and inodes."""
    for hash_length in (20, 32):
        try:
            if list(_entries(old, hash_length)) == list(_entries(new, hash_length)):
                return True
        except (ValueError, IndexError):
            continue
    return False


def _entries(index: bytes, hash_length: int) -> Iterator[bytes]:
    """Each entry's mode, object, flags and name, as gitformat-index(5) lays them out."""
    version, entries = int.from_bytes(index[4:8]), int.from_bytes(index[8:12])
    if index[:4] != b"DIRC" or version not in (2, 3, 4):
        raise ValueError
    at = 12
    for _ in range(entries):
        flags = at + 40 + hash_length
        name = flags + 2 + 2 * bool(index[flags] & 0x40)
        if version == 4:
            while index[name] & 0x80:
                name += 1
            name += 1
        end = index.index(b"\0", name)
        yield index[at + 24 : at + 28] + index[at + 40 : end]
        at = end + 1 if version == 4 else at + (end - at + 8) // 8 * 8
