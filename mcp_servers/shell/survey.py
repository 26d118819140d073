"""Knows the keys and start-up files in one folder, without walking it for every command."""

import os
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from capabilities import guarded

# From inotify(7): attrib, moved from, moved to, create, delete; only a folder, not through a link.
_EVENTS = 0x4 | 0x40 | 0x80 | 0x100 | 0x200 | 0x01000000 | 0x02000000
_OVERFLOW, _WATCH_ENDED, _IS_FOLDER = 0x4000, 0x8000, 0x40000000


@dataclass
class _Folder:
    watch: int | None
    stamp: tuple[int, int] | None
    folders: set[str] = field(default_factory=set)


class Survey:
    """The kernel queues an event before the call that caused it returns, so reading the queue
    just before a command leaves no gap; watchdog hands events on later. A folder that cannot be
    watched is compared by its time of change instead.
    """

    def __init__(self, root: str, skipped: tuple[str, ...]) -> None:
        self._root, self._skipped = root, set(skipped)
        self._lock = threading.Lock()
        self._known: dict[str, _Folder] = {}
        self._guarded: dict[str, list[str]] = {}
        self._watched: dict[int, str] = {}
        self._unwatched: set[str] = set()
        self._inotify: Any = None
        if sys.platform == "linux":
            from inotify_simple import INotify

            with suppress(OSError):
                self._inotify = INotify()

    def guarded(self) -> list[str]:
        with self._lock:
            due = self._news()
            root = self._known.get(self._root)
            if not root or (root.stamp or (0,))[0] != (_stamp(self._root) or (-1,))[0]:
                self._forget(self._root)
                self._scan(self._root)
            due |= {path for path in self._unwatched if self._known[path].stamp != _stamp(path)}
            for path in sorted(due):
                if path in self._known:
                    self._scan(path)
            return sorted(path for found in self._guarded.values() for path in found)

    def _news(self) -> set[str]:
        due = set()
        while self._inotify and (events := self._inotify.read(timeout=0)):
            for event in events:
                folder = self._watched.get(event.wd)
                if event.mask & _OVERFLOW:
                    self._forget(self._root)
                elif folder:
                    path = os.path.join(folder, event.name) if event.name else folder
                    if event.mask & (_IS_FOLDER | _WATCH_ENDED):
                        self._forget(path)
                        due.add(os.path.dirname(path))
                    elif guarded.guard_of(path, self._root):
                        due.add(folder)
        return due

    def _scan(self, top: str) -> None:
        waiting = [top]
        while waiting:
            path = waiting.pop()
            before = self._known.get(path)
            # The watch and the stamp come first, so that nothing falls between them and the list.
            folder = _Folder(before.watch if before else self._watch(path), _stamp(path))
            found = []
            try:
                for entry in os.scandir(path):
                    if entry.path in self._skipped:
                        continue
                    if guarded.guard_of(entry.path, self._root):
                        found.append(entry.path)
                    elif entry.is_dir(follow_symlinks=False) and entry.name not in guarded.PACKAGES:
                        folder.folders.add(entry.path)
            except PermissionError:
                # What cannot be listed could still be opened by guessing its name.
                found = [path] * os.access(path, os.X_OK)
            except OSError:
                pass
            for gone in before.folders - folder.folders if before else ():
                self._forget(gone)
            self._known[path] = folder
            self._guarded.pop(path, None)
            if found:
                self._guarded[path] = found
            if folder.watch is None:
                self._unwatched.add(path)
            waiting += [inner for inner in folder.folders if inner not in self._known]

    def _watch(self, path: str) -> int | None:
        with suppress(OSError):
            watch = self._inotify and self._inotify.add_watch(path, _EVENTS)
            # The same folder can be mounted in two places.
            if watch and self._watched.setdefault(watch, path) == path:
                return int(watch)
        return None

    def _forget(self, top: str) -> None:
        waiting = [top]
        while waiting:
            if folder := self._known.pop(path := waiting.pop(), None):
                waiting += folder.folders
                self._guarded.pop(path, None)
                self._unwatched.discard(path)
                if self._watched.pop(folder.watch or -1, None):
                    with suppress(OSError):
                        self._inotify.rm_watch(folder.watch)


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        facts = os.lstat(path)
    except OSError:
        return None
    return facts.st_ino, facts.st_ctime_ns
