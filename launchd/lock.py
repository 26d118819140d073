"""Reads the daemon's lock, which the system frees however the process ends."""

import fcntl
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from assistant.client import Condition, Home
from capabilities.errors import EquerryError

STOP_SECONDS = 20


def held(home: Home, path: Path | None = None) -> bool:
    """With a `path`, it asks after that lock in place of the daemon's."""
    try:
        with open(path or home.lock) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False


def holder(home: Home, path: Path | None = None) -> int | None:
    """The daemon's pid. For a moment after it starts, that is not known."""
    with suppress(OSError, ValueError):
        return int((path or home.lock).read_text()) if held(home, path) else None
    return None


def condition(home: Home) -> Condition | None:
    """That of the daemon which is there now, or else why the last one did not start."""
    said = Condition.read(home)
    if said and (said.pid == holder(home) or (said.state == "failed" and not held(home))):
        return said
    return None


def end(home: Home, pid: int | None = None) -> None:
    """Returns once the daemon has gone. With `pid`, one that has taken its place is left alone."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        deadline, sent = time.monotonic() + STOP_SECONDS, False
        while time.monotonic() < deadline:
            found = holder(home)
            pid = pid or found
            if not held(home) or found not in (None, pid):
                return
            if found and not sent:
                with suppress(ProcessLookupError):
                    os.kill(found, number)
                sent = True
            time.sleep(0.02)
    raise EquerryError("unavailable", f"The daemon will not stop. Its pid is in {home.lock}.")
