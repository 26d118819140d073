"""Finds the file that a caller means, forgivingly, and only inside the scope."""

import os
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from capabilities.errors import EquerryError
from capabilities.grants import Access
from mcp_servers.files import walking
from mcp_servers.kit import disk, paths, words
from mcp_servers.kit.tools import Call

MAX_PATHS = 1000

_WILD = re.compile(r"[*?]")


def existing(call: Call, access: Access, text: str, *, follow: bool = True) -> Path:
    """An absolute path, a path inside a granted folder, or a name that only one file has."""
    readings = _granted(call, "read", text, follow)
    found = [path for path in readings if os.path.lexists(path)]
    if not found and not text.startswith(("/", "~")):
        found = _by_name(call, text)
    if access == "change" and (suffix := words.fold(Path(text).suffix)):
        # A change to todo.txt is never meant for todo.txt.bak.
        found = [p for p in found if p in readings or words.fold(p.suffix) == suffix]
    for path in () if found else readings:
        # A folder that the system denies would otherwise seem to lack the file.
        with disk.explained(path), suppress(FileNotFoundError, NotADirectoryError):
            os.lstat(path)
    if not found:
        raise EquerryError(
            "not_found", f"There is no {text} in the granted folders. Search or list to find it."
        )
    return _only(call, access, text, found)


def folders(call: Call, text: str | None, notes: list[str]) -> list[Path]:
    """The folder or file named, or else every granted one. `notes` gets why any is left out."""
    if text and text != ".":
        return [existing(call, "read", text)]
    usable, faults = [], []
    for root in (Path(root) for root in call.scope.read if not paths.is_hidden(call.scope, root)):
        try:
            disk.require_usable(root)
            usable.append(root)
        except EquerryError as error:
            faults.append(error)
            call.cited.add(str(root))
    if faults and not usable:
        raise faults[0]
    notes += [fault.message for fault in faults]
    return usable


def several(call: Call, access: Access, texts: list[str]) -> list[Path]:
    """Paths or patterns. One inside another that is named goes along with that one."""
    found: dict[Path, None] = {}
    for text in texts:
        try:
            found[existing(call, access, text, follow=False)] = None
        except EquerryError as error:
            wild = error.code == "not_found" and _WILD.search(text)
            matched = (
                [p for p in _globbed(call, text) if paths.roots_of(call.scope, access, p)]
                if wild
                else []
            )
            if not matched:
                raise
            found |= {_only(call, access, text, [path]): None for path in matched}
        if len(found) > MAX_PATHS:
            raise EquerryError(
                "too_large", f"That is over {MAX_PATHS:,} items. Take fewer at once."
            )
    return [path for path in found if not any(parent in found for parent in path.parents)]


def matches(path: str, folder: Path, pattern: str | None) -> bool:
    """Whether a path below `folder` has a name like `pattern`, or containing it."""
    if not pattern:
        return True
    wanted = words.fold(pattern).removeprefix("**/")
    relative = path[len(str(folder)) :].lstrip("/")
    name = words.fold(relative if "/" in wanted else os.path.basename(path))
    return wanted in name or any(fnmatchcase(name, w) for w in (wanted, wanted.replace("**/", "")))


def _globbed(call: Call, text: str) -> list[Path]:
    """As a shell would, with `**` for any depth, but in any case and in the order of numbers."""
    steps = text.rstrip("/").split("/")
    fixed = next(place for place, step in enumerate(steps) if _WILD.search(step))
    found = folders(call, "/".join(steps[:fixed]), [])
    for step in steps[fixed:]:
        holders, found = filter(os.path.isdir, filter(paths.is_resolved, found)), []
        for folder in holders:
            if step == "**":
                found += [folder, *map(Path, walking.walk(folder, call.scope))]
                continue
            with disk.explained(folder):
                names = [name for name in os.listdir(folder) if not walking.skipped(name)]
            found += [folder / n for n in names if fnmatchcase(words.fold(n), words.fold(step))]
        found = [path for path in set(found) if walking.visible(str(path), call.scope)]
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def destination(call: Call, text: str, *, follow: bool = True) -> Path:
    """Where to write or move to. It need not exist."""
    readings = _granted(call, "change", text, follow)
    path = _only(call, "change", text, [p for p in readings if os.path.lexists(p)] or readings)
    paths.check_new(path)
    holder = next(above for above in path.parents if os.path.lexists(above))
    with disk.explained(holder):
        if not os.access(holder, os.W_OK | os.X_OK) and not os.path.isdir(path):
            raise PermissionError
    return path


def to_write(call: Call, text: str) -> Path:
    """Like `destination`, but a bare name never makes a second file of that name by mistake."""
    path = destination(call, text)
    if "/" not in text and not path.exists():
        namesakes = [other for other in _by_name(call, text) if other.name == path.name]
        return _only(call, "change", text, [*namesakes, path])
    return path


def _granted(call: Call, access: Access, text: str, follow: bool) -> list[Path]:
    """Checked before looking, so that the answer says nothing about what exists elsewhere."""
    readings = paths.readings(call.scope, access, text, follow=follow)
    inside = [path for path in readings if paths.roots_of(call.scope, access, path)]
    if not inside:
        paths.allowed(call.scope, access, readings[0] if readings else Path(text))
    return inside


def _by_name(call: Call, text: str) -> list[Path]:
    ending = "/" + words.fold(text.strip("/"))
    last = ending.rpartition("/")[2]
    found = {
        Path(entry.path)
        for root in call.scope.read
        for entry in walking.walk(Path(root), call.scope)
        if words.fold(entry.name).startswith(last)
        and not entry.is_symlink()
        and any(
            words.fold(p).endswith(ending) for p in (entry.path, os.path.splitext(entry.path)[0])
        )
    }
    return sorted(found)


def _only(call: Call, access: Access, text: str, found: list[Path]) -> Path:
    if len(found) > 1:
        choices = ", ".join(map(str, found[:8]))
        raise EquerryError("ambiguous", f"{text} could be {choices}. Give the whole path.")
    paths.allowed(call.scope, access, found[0])
    call.cited.update(paths.roots_of(call.scope, "read", found[0]))
    return found[0]
