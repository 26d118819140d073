"""Before the daemon serves: its lock, its count of crashes, and the wait for a locked keyring.

Nothing heavy is imported here, so that a crash in an import is counted too.
"""

import fcntl
import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from assistant.client import ROOT, Condition, Home, stamp
from capabilities.errors import EquerryError
from mcp_servers.kit import room

log = logging.getLogger(__name__)

CRASHES, CRASH_SECONDS = 5, 3600
# A client holds the lock for an instant, to see whether it is free.
_LOCK_TRIES = 5


class Start:
    """One daemon for each home. Raises `already_done` if there is one."""

    def __init__(self, home: Home, manager: str | None) -> None:
        self._home = home
        _lock(home)
        self._condition = Condition("starting", os.getpid(), ROOT, stamp(), manager)
        self._become()

    def count(self) -> None:
        """Each start counts as a crash until `ended`. Raises if there have been too many."""
        now, recent = time.time(), []
        with suppress(OSError, ValueError):
            times = map(float, self._home.crashes.read_text().split())
            recent = [each for each in times if abs(now - each) < CRASH_SECONDS]
        if len(recent) >= CRASHES:
            raise EquerryError(
                "unavailable",
                f"The daemon crashed {CRASHES} times within an hour, so the service has given up. "
                "`equerry logs` may say why, and `equerry daemon start` tries again.",
            )
        with suppress(OSError):
            self._home.crashes.write_text(" ".join(map(str, [*recent, now])))

    def key(self, on_wait: Callable[[], None], entry: str, vault: Path) -> bytes:
        """The vault's key from the keyring, however long that stays locked."""
        from vault.waiting import Wait

        def tell(error: EquerryError, asking: bool, looks: int) -> None:
            if self._condition.error != error.to_json():
                log.warning("%s", error.message)
            self._become(state="waiting", error=error.to_json(), asking=asking, looks=looks)
            on_wait()

        # At login the keyring may come after the service. A shell that has none never will.
        wait = Wait(entry, vault, tell, even_for_none=bool(self._condition.manager))
        signal.signal(signal.SIGUSR1, lambda *_: wait.look(prompt=False))
        signal.signal(signal.SIGUSR2, lambda *_: wait.look(prompt=True))
        key = wait.key()
        if self._condition.state == "waiting":
            log.info("the keyring is unlocked")
            self._become(state="starting", error=None, asking=False)
        return key

    def running(self) -> None:
        log.info("started by %s, pid %d", self._condition.manager or "a command", os.getpid())
        self._become(state="running")

    def ended(self, error: EquerryError | None = None) -> None:
        """On purpose. A service has nobody to tell why, so it leaves that behind."""
        if error:
            log.error("not started: %s", error.message)
        else:
            log.info("stopped")
        with suppress(OSError):
            self._home.crashes.unlink(missing_ok=True)
            if not (error and self._condition.manager):
                self._home.condition.unlink(missing_ok=True)
        if error and self._condition.manager:
            self._become(state="failed", error=error.to_json())

    def _become(self, **edits: Any) -> None:
        condition = self._condition._replace(**edits)
        if condition != self._condition or not edits:
            self._condition = condition
            condition.write(self._home)


def _lock(home: Home) -> None:
    """The system frees the lock however the process ends."""
    lock = os.open(home.lock, os.O_RDWR | os.O_CREAT, 0o600)
    for _ in range(_LOCK_TRIES):
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        time.sleep(0.02)
    else:
        raise EquerryError(
            "already_done", "A daemon is running already. Stop it with `equerry daemon stop`."
        )
    os.ftruncate(lock, 0)
    with room.explained(home.run):
        os.write(lock, str(os.getpid()).encode())
