"""Runs the scans of a folder without making a search wait long for one."""

import logging
import threading
import time
from collections.abc import Callable

from capabilities.errors import EquerryError

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 5.0
# A source whose refreshes keep taking longer than this is not refreshed for every search.
_QUICK_SECONDS = 1.0


class Refresh:
    """Runs `work` in the background, one run at a time."""

    def __init__(self, source: str, work: Callable[[], None]) -> None:
        self._source = source
        self._work = work
        self._closed = threading.Event()
        self._state = threading.Condition()
        self._wanted = self._finished = 0
        self._running = False
        self._fresh_until = self._took = 0.0
        self.failure: EquerryError | None = None

    def start(self) -> None:
        self._wait(0)

    def now(self) -> None:
        """Wait for a run that starts after this call, and raise its failure."""
        self._wait(None)
        if self.failure:
            raise self.failure

    def soon(self) -> str | None:
        """Refresh if that is due, wait a little, and say what a search might therefore miss."""
        due = time.monotonic() >= self._fresh_until
        return self.caveat(behind=due and not self._wait(PATIENCE_SECONDS))

    def caveat(self, *, behind: bool) -> str | None:
        if behind or not self._finished:
            return f"{self._source} is still being indexed, so results may be missing."
        if self.failure:
            return f"Results from {self._source} may be out of date: {self.failure.message}"
        return None

    def close(self) -> None:
        self._closed.set()

    def _wait(self, seconds: float | None) -> bool:
        with self._state:
            self._wanted += 1
            ticket = self._wanted
            if not self._running:
                self._running = True
                threading.Thread(target=self._run, daemon=True).start()
            return self._state.wait_for(lambda: self._finished >= ticket, seconds)

    def _run(self) -> None:
        while self._running:
            serving, started = self._wanted, time.monotonic()
            self.failure = self._attempt()
            before, self._took = self._took, time.monotonic() - started
            usual = min(before, self._took)
            self._fresh_until = time.monotonic() + min(10 * usual, 60) * (usual > _QUICK_SECONDS)
            with self._state:
                self._finished = serving
                self._state.notify_all()
                if self._wanted == serving:
                    self._running = False
                    return

    def _attempt(self) -> EquerryError | None:
        try:
            self._work()
        except EquerryError as error:
            return error
        except Exception as error:
            log.exception("indexing failed")
            cause = f"Indexing {self._source} failed ({type(error).__name__})."
            return EquerryError("unavailable", f"{cause} Run `equerry sync` to try again.")
        if self._closed.is_set():
            return EquerryError("unavailable", "The sources changed. Run `equerry sync` again.")
        return None
