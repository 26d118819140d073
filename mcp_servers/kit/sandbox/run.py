"""Runs one process and all that it starts, within limits, passing its output on as it comes."""

import os
import platform
import re
import selectors
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

import psutil

from capabilities.text import size
from capabilities.wire import ShellSettings
from mcp_servers.kit.sandbox.output import Output
from mcp_servers.kit.tools import Call

MAX_PRINTED_BYTES = 200_000_000
_TICK_SECONDS = 0.1
_SPARE_DISK_BYTES = 100_000_000


@dataclass(frozen=True)
class Ran:
    exit_code: int
    output: str
    # Why it was stopped, and what to do about that.
    stopped: str | None = None
    # False if the sandbox failed before the command began.
    began: bool = True


def limited(argv: Sequence[str], limits: ShellSettings | None, *, own_users: bool) -> list[str]:
    """The kernel's limits hold for one process or file; `run` watches the sums."""
    script = ["ulimit -c 0"]
    if limits:
        script.append(
            f"ulimit -f {limits.disk_bytes // 512}; ulimit -d {limits.memory_bytes // 512}"
        )
        kernel = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
        # Elsewhere this would count all of the owner's processes. It counts threads too.
        if own_users and sys.platform == "linux" and kernel >= (5, 14):
            script.append("ulimit -p {0} || ulimit -u {0}".format(limits.processes * 4))
    wrapper = f'{{ {"; ".join(script)}; }} 2>/dev/null; printf "\\0"; exec "$@"'
    return ["/bin/sh", "-c", wrapper, "sh", *argv]


def run(
    line: Sequence[str],
    call: Call,
    *,
    cwd: str,
    env: Mapping[str, str],
    seconds: float,
    limits: ShellSettings | None,
    writes_to: str,
    inherited: Sequence[int] = (),
) -> Ran:
    """`line` ends in what `limited` gave. A sandbox that has descriptors `inherited` ends with
    this process by itself."""
    output, free = Output(call.emit), shutil.disk_usage(writes_to).free
    with (
        subprocess.Popen(
            line,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            pass_fds=inherited,
        ) as process,
        selectors.DefaultSelector() as selector,
        nullcontext() if inherited else _tethered(process.pid),
    ):
        assert process.stdout
        tree = _Tree(process.pid)
        selector.register(pipe := process.stdout.fileno(), selectors.EVENT_READ)
        began = ticked = time.monotonic()

        def pump(patience: float) -> bool:
            if selector.get_map() and selector.select(patience):
                output.add(chunk := os.read(pipe, 65536))
                if not chunk:
                    selector.unregister(pipe)
                return bool(chunk)
            return False

        def reason_to_stop() -> str | None:
            if call.cancelled.is_set():
                return "as it was cancelled."
            if time.monotonic() > began + seconds:
                return f"after {seconds:g} s. Give it more `seconds`."
            if output.length > MAX_PRINTED_BYTES:
                return f"after printing {size(MAX_PRINTED_BYTES)}. Filter its output."
            return (
                _excess(limits, tree, free, shutil.disk_usage(writes_to).free) if limits else None
            )

        stopped = None
        try:
            while not stopped and process.poll() is None:
                pump(_TICK_SECONDS)
                if not selector.get_map():
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_TICK_SECONDS)
                if time.monotonic() > ticked + _TICK_SECONDS:
                    output.stream()
                    stopped, ticked = reason_to_stop(), time.monotonic()
        finally:
            if process.returncode is None:
                tree.look()
            tree.kill()
        # A pipe holds at most 1 MB, and a process that got away could write for ever.
        for _ in range(17):
            pump(0)
    output.stream(last=True)
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    if limits and code == 128 + signal.SIGXFSZ:
        stopped = _over(f"{size(limits.disk_bytes)} of disk")
    return Ran(code, output.text, stopped and f"The command was stopped {stopped}", output.began)


@contextmanager
def _tethered(group: int) -> Iterator[None]:
    """Kills the process group if this process dies first, even by `kill -9`."""
    line = ["/bin/sh", "-c", f"read never; kill -9 -{group}"]
    with subprocess.Popen(
        line, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
    ) as tether:
        try:
            yield
        finally:
            tether.kill()


def _excess(limits: ShellSettings, tree: "_Tree", free_before: int, free: int) -> str | None:
    processes, memory = tree.look(limits.memory_bytes)
    if processes > limits.processes:
        return _over(f"{limits.processes} processes")
    if memory > limits.memory_bytes:
        return _over(f"{size(limits.memory_bytes)} of memory")
    if free_before - free > limits.disk_bytes:
        return _over(f"{size(limits.disk_bytes)} of disk")
    return (
        "as the disk is nearly full. Free some space."
        if free < _SPARE_DISK_BYTES < free_before
        else None
    )


def _over(limit: str) -> str:
    return f"at the limit of {limit}. Do less, or have `[shell]` in config.toml raised."


class _Tree:
    """Remembers what it has seen, since a process can leave its group and outlive its parent."""

    def __init__(self, leader: int) -> None:
        self._leader = leader
        self._seen: set[psutil.Process] = set()

    def look(self, allowed: float = float("inf")) -> tuple[int, int]:
        """How many processes there are, and their memory; exactly, if that seems over `allowed`."""
        with suppress(psutil.Error):
            leader = psutil.Process(self._leader)
            self._seen |= {leader, *leader.children(recursive=True)}
        resident = {}
        for process in self._seen:
            with suppress(psutil.Error):
                resident[process] = process.memory_info().rss
        self._seen = set(resident)
        # Pages that processes share have been counted for each.
        for process in self._seen if sum(resident.values()) > allowed else ():
            with suppress(psutil.Error, AttributeError):
                resident[process] = process.memory_full_info().pss
        return len(resident), sum(resident.values())

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._leader, signal.SIGKILL)
        for process in self._seen:
            with suppress(psutil.Error):
                process.kill()
