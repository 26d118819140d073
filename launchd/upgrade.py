"""Tells when a daemon is out of date, and retires it between changes."""

import math
import time
from typing import Any

from assistant.client import API_REVISION, ROOT, Client, Condition, stamp
from capabilities.errors import EquerryError
from launchd import lock

# Reading the files' dates takes milliseconds, and a program may connect for every request.
_FRESH_SECONDS = 1
_HISTORY = 1000
_compared: dict[tuple[str, str], float] = {}


def outdated(status: dict[str, Any], said: Condition | None) -> bool:
    """Whether starting it anew from this installation would be a step forward."""
    api = status.get("api", 1)
    if api < API_REVISION or (api == API_REVISION and "manager" not in status):
        return True
    # Another installation's newer daemon is not this one's to replace.
    if not said or said.pid != status["pid"] or (api > API_REVISION and said.root != ROOT):
        return False
    return replaced(said)


def replaced(said: Condition) -> bool:
    """Whether the code on the disk is no longer what that daemon loaded."""
    if time.monotonic() < _compared.get((said.root, said.stamp), -math.inf) + _FRESH_SECONDS:
        return False
    if stamp(said.root) != said.stamp:
        return True
    _compared[said.root, said.stamp] = time.monotonic()
    return False


def retire(client: Client, pid: int) -> list[str]:
    """Stop that daemon, unless it is in the middle of something. Then say of what."""
    try:
        busy: list[str] = client.post("retire", pid=pid)["busy"]
    except EquerryError as error:
        busy = _under_way(client) if error.code == "not_found" else []
    if not busy:
        lock.end(client.home, pid)
    return busy


def _under_way(client: Client) -> list[str]:
    """For a daemon that cannot be asked to retire."""
    try:
        changes = client.get("history", limit=_HISTORY)
    except EquerryError:
        return []
    return [f"change {c['change']}" for c in changes if c["status"] in ("approved", "started")]
