"""The tool that lists files."""

import mimetypes
import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from capabilities.errors import EquerryError
from mcp_servers.files import locate, walking
from mcp_servers.files.results import Entry, Listing
from mcp_servers.files.server import Files
from mcp_servers.kit import dates, disk, documents, paths
from mcp_servers.kit.tools import Call, Toolbox, about

MAX_ENTRIES = 500

_ALIASES = {"dir": "folder", "directory": "folder", "picture": "image", "photo": "image"}
# What Python's table of media types lacks.
_MEDIA = {
    **dict.fromkeys(("webp", "heic", "dng", "cr2", "nef", "arw"), "image"),
    **dict.fromkeys(("m4a", "flac", "ogg"), "audio"),
    **dict.fromkeys(("mkv", "m4v"), "video"),
    **dict.fromkeys(("zip", "tar", "gz", "tgz", "bz2", "xz", "7z", "rar"), "archive"),
    "md": "text",
}
_ORDERS: dict[str, Callable[[os.stat_result], float]] = {
    "name": lambda facts: 0,
    "newest": lambda facts: -facts.st_mtime,
    "oldest": lambda facts: facts.st_mtime,
    "largest": lambda facts: -facts.st_size * stat.S_ISREG(facts.st_mode),
}

toolbox = Toolbox()

Size = Annotated[str | None, about("Bytes, or like 5 MB", max_length=40)]


@toolbox.tool("read", "List files", untrusted=("entries",), self_explaining=True)
def files_list(
    files: Files,
    call: Call,
    path: Annotated[
        str | None, about("A folder; all granted ones if left out", copies="path")
    ] = None,
    pattern: Annotated[str | None, about("Like *.pdf; also looks in subfolders")] = None,
    type: Annotated[
        str | None, about("file, folder, document, image, audio, video, archive, or an extension")
    ] = None,
    since: Annotated[str | None, about("Changed on or after this date")] = None,
    until: Annotated[str | None, about("Changed on or before this date")] = None,
    min_size: Size = None,
    max_size: Size = None,
    sort: Annotated[Literal["name", "newest", "oldest", "largest"], about("The order")] = "name",
    limit: Annotated[int, about("At most this many", ge=1, le=MAX_ENTRIES)] = MAX_ENTRIES,
    offset: Annotated[int, about("Skip this many entries", ge=0)] = 0,
) -> Listing:
    """List file names in a folder."""
    now = datetime.now(files.zone)
    start = dates.resolve(since, now, lean="back").start if since else None
    end_day = dates.resolve(until, now, lean="back", after=start) if until else None
    first = start.timestamp() if start else float("-inf")
    last = (end_day.end or end_day.start).timestamp() if end_day else float("inf")
    least, most = _bytes(min_size or "0"), _bytes(max_size) if max_size else float("inf")
    deep = any((pattern, type, since, until, min_size, max_size, sort != "name"))
    found: dict[str, os.stat_result] = {}
    denied: list[str] = []
    notes: list[str] = []
    for folder in locate.folders(call, path, notes):
        for name in _names(call, folder, pattern, deep, denied):
            try:
                facts = os.lstat(name)
            except OSError as error:
                denied += [os.path.dirname(name)] * isinstance(error, PermissionError)
                continue
            sized = stat.S_ISREG(facts.st_mode) and least <= facts.st_size <= most
            fits = first <= facts.st_mtime < last and (sized or not (min_size or max_size))
            if fits and (not type or _is_of(type, name, facts)):
                found[name] = facts
    shown = sorted(found, key=lambda name: (_ORDERS[sort](found[name]), name))[offset:][:limit]
    for name in (*shown, *denied):
        call.cited.update(paths.roots_of(call.scope, "read", name))
    end = offset + len(shown)
    more = f"{len(found)} in all. For more, pass offset={end}." * (end < len(found))
    # The total tells of those that are not shown.
    for root in set(call.scope.read) - call.cited if more else ():
        call.cited.update([root] * any(paths.within(name, root) for name in found))
    return Listing(
        entries=[_entry(files, name, found[name]) for name in shown],
        note=" ".join(filter(None, (more, *notes, walking.denial(list(set(denied)))))) or None,
    )


def _names(
    call: Call, folder: Path, pattern: str | None, deep: bool, denied: list[str]
) -> list[str]:
    with disk.explained(folder):
        if folder.is_file():
            return [str(folder)] * locate.matches(str(folder), folder.parent, pattern)
        top = [e.path for e in os.scandir(folder) if walking.visible(e.path, call.scope)]
    if not deep:
        return top
    below = walking.walk(folder, call.scope, denied=denied)
    return [entry.path for entry in below if locate.matches(entry.path, folder, pattern)]


def _bytes(text: str) -> float:
    if given := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?(?:b|bytes?)?", text.lower()):
        power = " kmgt".index(given[2] or " ")
        return float(float(given[1]) * (1024 if given[3] else 1000) ** power)
    raise EquerryError("invalid_argument", f"{text!r} is no size. Give bytes, or like 1.5 MB.")


def _kind(facts: os.stat_result) -> Literal["file", "folder", "link"]:
    if stat.S_ISDIR(facts.st_mode):
        return "folder"
    return "link" if stat.S_ISLNK(facts.st_mode) else "file"


def _is_of(type: str, path: str, facts: os.stat_result) -> bool:
    kinds = {_kind(facts), os.path.splitext(path)[1][1:].lower()}
    if "file" in kinds:
        kinds.add((mimetypes.guess_type(path)[0] or "").partition("/")[0])
        kinds.update([_MEDIA[kind] for kind in kinds if kind in _MEDIA])
        kinds.update(["document"] * (documents.is_document(path) or "text" in kinds))
    wanted = type.lower().strip(" *.")
    return any(_ALIASES.get(form, form) in kinds for form in (wanted, wanted.removesuffix("s")))


def _entry(files: Files, path: str, facts: os.stat_result) -> Entry:
    modified = ""
    with suppress(ValueError, OverflowError, OSError):
        modified = datetime.fromtimestamp(int(facts.st_mtime), files.zone).isoformat()
    return Entry(
        path=path,
        type=_kind(facts),
        size=facts.st_size if _kind(facts) == "file" else None,
        modified=modified,
        in_cloud=disk.in_cloud(facts) or None,
    )
