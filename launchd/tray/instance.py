"""One tray for each home. The system frees its lock however the process ends."""

import fcntl
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from assistant.client import Home
from launchd.lock import holder

_PATIENCE_SECONDS = 5


def claim(home: Home) -> bool:
    """For as long as this process lives."""
    lock = os.open(_path(home), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return False
    os.ftruncate(lock, 0)
    # A full disk is when the tray is needed.
    with suppress(OSError):
        os.write(lock, str(os.getpid()).encode())
    return True


def pid(home: Home) -> int | None:
    """That of the tray which is running, if it has written it down."""
    return holder(home, _path(home))


def stop(home: Home) -> bool:
    """Says whether one was running."""
    if not (running := pid(home)):
        return False
    with suppress(ProcessLookupError):
        os.kill(running, signal.SIGTERM)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while pid(home) == running and time.monotonic() < deadline:
        time.sleep(0.02)
    return True


def _path(home: Home) -> Path:
    return home.run / "tray.lock"
