"""The files in a folder that a trigger asks for, and whether each is finished."""

import hashlib
import os
import re
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, tzinfo
from pathlib import Path

from capabilities.errors import EquerryError
from capabilities.watching import Look, NewFile, Sighting, Sightings
from mcp_servers.files import locate, walking
from mcp_servers.kit import disk, paths, sighting
from mcp_servers.kit.tools import Call

MAX_FILES = 50_000
# Only Linux says who has a file open for writing, so elsewhere it has to rest for longer.
_STILL_SECONDS = 2 if sys.platform == "linux" else 10
# A writer that has been silent for longer is taken to be done.
_STALLED_SECONDS = 3600
_UNFINISHED = r"\.(?:crdownload|part|partial|download|opdownload|filepart|tmp|temp|aria2|!ut|!qb)"
_PARTIAL = re.compile(rf"(?i){_UNFINISHED}(?:/|\Z)|(?:^|/)~\$|~\Z")
_BESIDE = re.compile(rf"(?i){_UNFINISHED}\Z")


class Arrivals:
    def __init__(self) -> None:
        # The recent files that nobody had open, as it is slow to find that out.
        self._closed: dict[str, float] = {}

    def look(self, call: Call, asked: Look, zone: tzinfo) -> Sightings:
        assert asked.file
        found, growing = self._files(call, asked.file)
        now = time.time()
        ages = {path: abs(now - facts.st_ctime) for path, facts in found.items()}
        fresh = {path for path, age in ages.items() if age < _STILL_SECONDS}
        recent = {
            p: found[p] for p, age in ages.items() if _STILL_SECONDS <= age < _STALLED_SECONDS
        }
        written = self._being_written(recent)
        # A browser holds the name with an empty file while it downloads.
        hollow = {path for path, facts in found.items() if not facts.st_size} | growing
        unready = written | hollow | (set() if asked.latest else fresh)
        again = _STILL_SECONDS * (1 if fresh else 5) if fresh or written else None
        if asked.latest:
            chosen = sorted(found.keys() - unready, key=lambda path: found[path].st_ctime)
            found = {path: found[path] for path in chosen[-asked.latest :]}
        listing = sorted((path, _key(facts), path in unready) for path, facts in found.items())
        cursor = {"listing": hashlib.sha256(ascii(listing).encode()).hexdigest()}
        if cursor == asked.cursor:
            return Sightings(items=None, cursor=cursor, again=again)
        items = (
            Sighting(
                key=_key(facts),
                time=now if path in hollow or path in written else facts.st_ctime,
                ready=path not in unready,
                fields={
                    "path": path,
                    "name": os.path.basename(path),
                    "folder": os.path.dirname(path),
                    "size": facts.st_size,
                    "modified": _moment(facts.st_mtime, zone),
                },
                sources=tuple(paths.roots_of(call.scope, "read", path)),
            )
            for path, facts in sorted(found.items())
        )
        return Sightings(items=tuple(items), cursor=cursor, again=again)

    def _files(self, call: Call, wanted: NewFile) -> tuple[dict[str, os.stat_result], set[str]]:
        """Those that match, and the paths beside which a download is going on."""
        folder = locate.existing(call, "read", wanted.folder)
        if not folder.is_dir():
            raise EquerryError("invalid_argument", f"{folder} is not a folder. Name one.")
        with disk.explained(folder):
            top = list(os.scandir(folder))
        found, growing = {}, set()
        for entry in walking.walk(folder, call.scope) if wanted.subfolders else top:
            if _PARTIAL.search(entry.path[len(str(folder)) :]):
                growing.add(_BESIDE.sub("", entry.path))
            elif sighting.has_name(wanted.pattern, [entry.name]) and _is_shown(call, entry):
                with suppress(OSError):
                    if stat.S_ISREG((facts := entry.stat(follow_symlinks=False)).st_mode):
                        found[entry.path] = facts
            if len(found) > MAX_FILES:
                raise EquerryError(
                    "too_large",
                    f"{folder} holds over {MAX_FILES:,} such files. Give a pattern, or watch a "
                    "smaller folder.",
                )
        return found, growing

    def _being_written(self, recent: dict[str, os.stat_result]) -> set[str]:
        unsure = {path for path, facts in recent.items() if _key(facts) not in self._closed}
        written = unsure.intersection(_open_for_writing()) if unsure else set()
        now = time.time()
        kept = {k: at for k, at in self._closed.items() if at > now - _STALLED_SECONDS}
        self._closed = kept | {_key(recent[path]): now for path in unsure - written}
        return written


def _is_shown(call: Call, entry: os.DirEntry[str]) -> bool:
    return not entry.name.startswith(".") and walking.visible(entry.path, call.scope)


def _key(facts: os.stat_result) -> str:
    """Outlasts a move or a new name. The number alone would not do, as it is soon used again."""
    return f"file {facts.st_ino} {facts.st_size} {facts.st_mtime_ns}"


def _moment(seconds: float, zone: tzinfo) -> str:
    with suppress(ValueError, OverflowError):
        return datetime.fromtimestamp(seconds, zone).isoformat(timespec="seconds")
    return ""


def _open_for_writing() -> Iterator[str]:
    """By any process of this user. The link's own mode tells how the file was opened."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for link in list(os.scandir(process / "fd")):
                with suppress(OSError):
                    if link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                        yield os.readlink(link.path)
