"""Goes through a granted folder, past what is hidden or ignored."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from capabilities.errors import EquerryError
from capabilities.grants import Scope
from capabilities.text import count, inert_name
from mcp_servers.kit import decoding, disk, paths

# Where they disagree, the later one counts.
IGNORE_FILES = (".gitignore", ".equerryignore")

# Dot files and caches, but not the stub that older iCloud leaves in a file's place.
_SKIPPED = re.compile(r"(?:^|/)(?:\.(?![^/]*\.icloud\Z)|(?:node_modules|__pycache__)(?:/|\Z))")
# A name that is not valid Unicode cannot travel in JSON, so no caller could ask for it.
_UNNAMEABLE = re.compile("[\ud800-\udfff]")


def skipped(relative: str) -> bool:
    return bool(_SKIPPED.search(relative))


def visible(path: str, scope: Scope) -> bool:
    return not _UNNAMEABLE.search(path) and bool(paths.roots_of(scope, "read", path))


class Ignore:
    """The ignore files in and below one granted folder, each read once."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._specs: dict[str, list[tuple[int, GitIgnoreSpec]]] = {}

    def ignores(self, path: str, is_folder: bool) -> bool:
        """For a path whose own folder is not ignored."""
        for start, spec in self._above(os.path.dirname(path)):
            verdict = spec.check_file(path[start:] + "/" * is_folder).include
            if verdict is not None:
                return verdict
        return False

    def leaves_out(self, path: str) -> bool:
        """For any path below the root."""
        steps = [p for p in (Path(path), *Path(path).parents) if len(str(p)) > len(self._root)]
        return any(self.ignores(str(step), step.is_dir()) for step in steps)

    def _above(self, folder: str) -> list[tuple[int, GitIgnoreSpec]]:
        if folder not in self._specs:
            outer = self._above(os.path.dirname(folder)) if len(folder) > len(self._root) else []
            lines = [line for name in IGNORE_FILES for line in _patterns(Path(folder, name))]
            start = len(folder.rstrip("/")) + 1
            own = [(start, GitIgnoreSpec.from_lines(lines))] if lines else []
            self._specs[folder] = own + outer
        return self._specs[folder]


def _patterns(file: Path) -> Iterator[str]:
    """Like git, this passes over a line that is no pattern."""
    with suppress(OSError, EquerryError):
        saved = decoding.read_saved(disk.read(file, 1_000_000)) if file.is_file() else None
        for line in saved.text.split("\n") if saved else ():
            with suppress(ValueError, re.error):
                GitIgnoreSpec.from_lines([line])
                yield line


def walk(
    folder: Path, scope: Scope, ignore: Ignore | None = None, denied: list[str] | None = None
) -> Iterator[os.DirEntry[str]]:
    """All that is visible below `folder` but dot files and caches. Links are not followed.

    Folders that the system refuses to list are added to `denied`.
    """
    waiting = [str(folder)] if paths.is_resolved(folder) else []
    while waiting:
        current = waiting.pop()
        try:
            entries = [] if disk.in_cloud(os.lstat(current)) else list(os.scandir(current))
        except OSError as error:
            if isinstance(error, PermissionError) and denied is not None:
                denied.append(current)
            continue
        for entry in entries:
            if skipped(entry.name) or not visible(entry.path, scope):
                continue
            is_folder = entry.is_dir(follow_symlinks=False)
            if not (ignore and ignore.ignores(entry.path, is_folder)):
                yield entry
                if is_folder:
                    waiting.append(entry.path)


def denial(folders: Sequence[str]) -> str | None:
    if not folders:
        return None
    more = f" and {count(len(folders) - 3, 'more folder')}" * (len(folders) > 3)
    named = ", ".join(map(inert_name, sorted(folders)[:3]))
    return f"Left out, as the system denies access: {named}{more}. {disk.ACCESS_ADVICE}"
