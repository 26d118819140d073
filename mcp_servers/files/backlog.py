"""The files that are slow to index. They wait here, so that they hold up no other."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping

log = logging.getLogger(__name__)

_WORKERS = 2
# A file that took longer than this rests for ten times as long, as a growing log must.
_SLOW_SECONDS = 1.0


class Backlog:
    """Calls `work` once for each path, however often it is added meanwhile."""

    def __init__(self, work: Callable[[str], None]) -> None:
        self._work = work
        self._state = threading.Condition()
        self._waiting: OrderedDict[str, None] = OrderedDict()
        self._busy: dict[str, str] = {}
        self._versions: dict[str, str] = {}
        self._resting: dict[str, float] = {}
        self._hurried: set[str] = set()
        self._workers, self._added = 0, 0.0

    def __len__(self) -> int:
        return len(self._waiting) + len(self._busy)

    def add(self, versions: Mapping[str, str], *, first: bool) -> None:
        with self._state:
            for path, version in versions.items():
                if path not in self._waiting and self._busy.get(path) != version:
                    self._waiting[path], self._added = None, time.monotonic()
                    self._versions[path] = version
                    self._waiting.move_to_end(path, last=not first)
            while self._workers < min(_WORKERS, len(self)):
                self._workers += 1
                threading.Thread(target=self._run, daemon=True).start()
            self._state.notify_all()

    def clear(self) -> None:
        with self._state:
            self._waiting.clear()
            self._state.notify_all()

    def settle(self, seconds: float) -> bool:
        """Wait until at most so long after the latest addition, and say whether all is done."""
        with self._state:
            self._state.wait_for(self._idle, self._added + seconds - time.monotonic())
            return not len(self)

    def finish(self) -> None:
        """Wait for all that is here now, resting or not."""
        with self._state:
            self._hurried.update(self._waiting)
            self._state.notify_all()
            self._state.wait_for(self._idle)

    def _idle(self) -> bool:
        return not self._busy and not self._next()

    def _next(self) -> str | None:
        now = time.monotonic()
        free = (path for path in self._waiting if path not in self._busy)
        return next((p for p in free if p in self._hurried or self._resting.get(p, 0) <= now), None)

    def _run(self) -> None:
        while True:
            with self._state:
                while self._waiting and not self._next():
                    self._state.wait(_SLOW_SECONDS)
                if not (path := self._next()):
                    self._workers -= 1
                    return
                del self._waiting[path]
                self._busy[path] = self._versions.pop(path)
                self._hurried.discard(path)
                self._resting.pop(path, None)
            began = time.monotonic()
            try:
                self._work(path)
            except Exception:
                log.exception("indexing a file failed")
            with self._state:
                del self._busy[path]
                if (took := time.monotonic() - began) > _SLOW_SECONDS:
                    self._resting[path] = time.monotonic() + 10 * took
                self._state.notify_all()
