"""Ties a child process to the daemon, so that not even `kill -9` leaves one behind."""

import asyncio
import ctypes
import os
import signal
import sys
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Protocol

_VARIABLE = "EQUERRY_LIFELINE"
_PR_SET_PDEATHSIG = 1
LONGEST_LINE = 256 * 1024 * 1024


class Child(Protocol):
    """What we use of `asyncio.subprocess.Process`."""

    pid: int

    @property
    def stdin(self) -> asyncio.StreamWriter | None: ...
    @property
    def stdout(self) -> asyncio.StreamReader | None: ...
    @property
    def returncode(self) -> int | None: ...
    async def wait(self) -> int: ...
    def terminate(self) -> None: ...
    def kill(self) -> None: ...


@cache
def _pipe() -> tuple[int, int]:
    """Nothing is ever written to this pipe. Its readers see it end when this process does."""
    return os.pipe()


async def spawn(
    module: str, *arguments: str, env: Mapping[str, str], **more: Any
) -> asyncio.subprocess.Process:
    """Start `module`, which must call `hold`, with pipes on its standard input and output."""
    # Without -P, a stray vault.py in the working folder would be imported in place of ours.
    return await start([sys.executable, "-P", "-m", module, *arguments], env=env, **more)


async def start(
    line: Sequence[str], *, env: Mapping[str, str], limit: int = LONGEST_LINE, **more: Any
) -> asyncio.subprocess.Process:
    reader = _pipe()[0]
    return await asyncio.create_subprocess_exec(
        *line,
        stdin=more.pop("stdin", asyncio.subprocess.PIPE),
        stdout=asyncio.subprocess.PIPE,
        env={**env, _VARIABLE: str(reader)},
        pass_fds=[reader],
        start_new_session=True,
        limit=limit,
        **more,
    )


def hold() -> None:
    """In the child: exit as soon as the parent is gone."""
    reader = os.environ.pop(_VARIABLE, None)
    if reader is None:
        return
    follow_parent()

    def wait() -> None:
        os.read(int(reader), 1)
        leave()

    threading.Thread(target=wait, daemon=True).start()


def follow_parent() -> None:
    """The kernel's signal also reaches a process whose native code never lets Python run."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def leave() -> None:
    """In the child: exit now, without waiting for threads that may be blocked."""
    os._exit(0)


async def end(process: Child) -> None:
    """In the parent: stop a child, politely at first."""
    for stop in (process.terminate, process.kill):
        try:
            stop()
            await asyncio.wait_for(process.wait(), 3)
        except TimeoutError:
            continue
        except ProcessLookupError:
            pass
        return
