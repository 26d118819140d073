"""Hears of changes in one granted folder, and hands them on in batches."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from mcp_servers.files import walking
from mcp_servers.kit import paths

log = logging.getLogger(__name__)

# One save is several events.
_GATHER_SECONDS = 0.15
# Several batches can be at work, so that a burst of files does not hold up the next save.
_WORKERS = 4
# Opening a file is an event too, and the indexer would set itself off.
_EVENTS: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileAttribEvent),
    *(events.FileMovedEvent, events.FileDeletedEvent, events.DirCreatedEvent),
    *(events.DirAttribEvent, events.DirMovedEvent, events.DirDeletedEvent),
    events.EventsLostEvent,
]


class Watch(events.FileSystemEventHandler):
    def __init__(
        self, root: str, wanted: Callable[[str], bool], update: Callable[[set[str]], None]
    ) -> None:
        self._root, self._wanted, self._update = root, wanted, update
        self._observer: BaseObserver | None = None
        self._inode: int | None = None
        self._state = threading.Condition()
        self._changed: set[str] = set()
        self._working = 0
        # Goes up with each change, and when the watch begins.
        self.heard = 0
        self._gathering = False
        self.failure: str | None = None

    @property
    def alive(self) -> bool:
        """False too once another folder has taken the root's place."""
        with suppress(OSError):
            return os.lstat(self._root).st_ino == self._inode
        return False

    def start(self) -> None:
        if self.alive or self.failure or not os.path.isdir(self._root):
            return
        self.stop()
        inode, self._observer = os.lstat(self._root).st_ino, Observer()
        try:
            self._observer.schedule(self, self._root, recursive=True, event_filter=_EVENTS)
            self._observer.start()
        except OSError as error:
            self.failure = (
                f"It cannot be watched ({error.strerror}), so searches look through it again. On "
                "Linux, raise fs.inotify.max_user_watches and restart the daemon."
            )
        else:
            self._inode = inode
            self.heard += 1

    def stop(self) -> None:
        observer, self._observer, self._inode = self._observer, None, None
        if observer:
            observer.stop()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        if isinstance(event, events.DirDeletedEvent) and event.src_path == self._root:
            self._inode = None
        self.notice(map(os.fsdecode, (event.src_path, event.dest_path)))

    def notice(self, changed: Iterable[str]) -> None:
        for path in changed:
            if os.path.basename(path) in walking.IGNORE_FILES:
                path = os.path.dirname(path)
            if path and paths.within(path, self._root) and self._wanted(path):
                with self._state:
                    self._changed.add(path)
                    self.heard += 1
                    if not self._gathering and self._working < _WORKERS:
                        self._gathering, self._working = True, self._working + 1
                        threading.Thread(target=self._work, daemon=True).start()

    def settle(self, seconds: float) -> bool:
        """Wait until all that was noticed has been dealt with."""
        with self._state:
            return self._state.wait_for(lambda: not self._working, seconds)

    def _work(self) -> None:
        while True:
            time.sleep(_GATHER_SECONDS)
            with self._state:
                batch, self._changed, self._gathering = self._changed, set(), False
            try:
                self._update(batch)
            except Exception:
                log.exception("indexing a change failed")
            with self._state:
                if self._gathering or not self._changed:
                    self._working -= 1
                    self._state.notify_all()
                    return
                self._gathering = True
