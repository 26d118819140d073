"""How things stand with the daemon, and a wait for that to change. Nothing here starts it."""

import os
import select
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from assistant.client import Client, NotRunning
from capabilities.errors import EquerryError

_ANSWER_SECONDS = 20
# A socket is there a moment before it listens.
_SECOND_TRY_SECONDS = 1
_BLIND_SECONDS = 10
_TELLING = {
    *("notices", "job_status", "change_proposed", "change_status", "paused", "resumed"),
    *("alert", "alert_cleared", "forgotten"),
}


class Approval(NamedTuple):
    title: str
    text: str
    opens: tuple[str, ...]
    changes: int


class Notice(NamedTuple):
    notice: int
    kind: str
    state: str
    title: str
    text: str
    opens: tuple[str, ...]
    key: str
    pressing: bool
    attended: bool = False


class Glance(NamedTuple):
    running: bool = False
    # Why it is not running or does not answer, unless the owner stopped it.
    fault: str | None = None
    # It listens, but gave no glance.
    there: bool = False
    paused: bool = False
    working: int = 0
    approvals: tuple[Approval, ...] = ()
    notices: tuple[Notice, ...] = ()
    alerts: tuple[str, ...] = ()
    quiet_until: datetime | None = None
    details: bool = True


def look(client: Client) -> Glance:
    try:
        seen = client.get("glance", timeout=_ANSWER_SECONDS)
    except NotRunning as error:
        if error.message != NotRunning().message:
            return Glance(fault=error.message)
        # A daemon that is told to stop takes its socket away.
        crashed = os.path.exists(client.home.socket)
        return Glance(fault="The daemon ended unexpectedly." if crashed else None)
    except EquerryError as error:
        if error.code == "not_found":
            return Glance(fault="The daemon is from before an upgrade.")
        return Glance(fault=error.message, there=True)
    return Glance(
        running=True,
        paused=seen["paused"],
        working=seen["working"],
        approvals=tuple(Approval(*_fields(each, Approval._fields)) for each in seen["approvals"]),
        notices=tuple(Notice(*_fields(each, Notice._fields)) for each in seen["notices"]),
        alerts=tuple(seen["alerts"]),
        quiet_until=seen["quiet_until"] and datetime.fromisoformat(seen["quiet_until"]),
        details=seen["details"],
    )


def follow(client: Client, changed: Callable[[], None]) -> None:
    """For ever, across the daemon's restarts. Between changes it sleeps in the kernel."""
    patience: float | None = _SECOND_TRY_SECONDS
    while True:
        with _watching(client.home.run) as wait:
            try:
                events = client.events()
            except EquerryError as error:
                changed()
                stirred = wait(patience if isinstance(error, NotRunning) else _BLIND_SECONDS)
                patience = _SECOND_TRY_SECONDS if stirred else None
                continue
        changed()
        for event in events:
            if event["type"] in _TELLING:
                changed()
        # One that is stopping may take a request, and end its stream at once.
        time.sleep(0.1)


def _fields(given: dict[str, Any], names: tuple[str, ...]) -> list[Any]:
    """A newer daemon may give more."""
    return [tuple(given[name]) if name == "opens" else given[name] for name in names]


@contextmanager
def _watching(folder: Path) -> Iterator[Callable[[float | None], bool]]:
    """Gives a function that waits for a file to come or go there, and says whether one did."""
    with ExitStack() as stack:
        try:
            watch = _watch(folder, stack)
        except OSError:
            # The folder has gone, or the system has no watches left.
            watch = None

        def wait(seconds: float | None) -> bool:
            if watch is None:
                time.sleep(_BLIND_SECONDS)
                return True
            return bool(select.select([watch], [], [], seconds)[0])

        yield wait


def _watch(folder: Path, stack: ExitStack) -> int:
    """A descriptor that becomes readable."""
    if sys.platform == "darwin":
        queue = stack.enter_context(closing(select.kqueue()))
        stack.callback(os.close, opened := os.open(folder, os.O_RDONLY))
        notes = select.KQ_NOTE_WRITE | select.KQ_NOTE_DELETE
        queue.control([select.kevent(opened, select.KQ_FILTER_VNODE, select.KQ_EV_ADD, notes)], 0)
        return queue.fileno()
    from inotify_simple import INotify, flags

    inotify = stack.enter_context(closing(INotify()))
    inotify.add_watch(folder, flags.CREATE | flags.DELETE | flags.MOVED_TO | flags.MODIFY)
    return int(inotify.fileno())
