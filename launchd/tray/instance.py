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
_SESSION = ("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS")


def claim(home: Home) -> bool:
    """For as long as this process lives. It takes over from the tray of an earlier login.

    The user's bus can outlast a logout, and with it a tray whose screen has gone.
    """
    on_screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if on_screen and (other := pid(home)) and _is_elsewhere(other):
        stop(home)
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


def _is_elsewhere(other: int) -> bool:
    try:
        given = os.fsdecode(Path(f"/proc/{other}/environ").read_bytes()).split("\0")
    except OSError:
        return False
    theirs = {name: value for name, _, value in (each.partition("=") for each in given)}
    return any(theirs.get(name) != os.environ.get(name) for name in _SESSION)


def _path(home: Home) -> Path:
    return home.run / "tray.lock"
