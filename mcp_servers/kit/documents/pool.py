"""Parsers run in other processes, so that a file can be given up on and spoils nothing."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict, dataclass

from mcp_servers.kit.documents import wire
from mcp_servers.kit.documents.document import DAMAGED, Document, Unreadable
from mcp_servers.kit.documents.formats import Kind

SPLIT_IT = "Save the part that you need on its own."
# A worker's exit code.
OUT_OF_MEMORY = 12

_WORKER = "mcp_servers.kit.documents.worker"
_START_SECONDS = 30
_WATCH_SECONDS = 0.05


@dataclass(frozen=True)
class Limits:
    seconds: float = 30
    memory_bytes: int = 1_000_000_000
    unpacked_bytes: int = 200_000_000
    characters: int = 5_000_000
    idle_seconds: float = 20
    # With two, a slow file does not hold up the next.
    workers: int = 2

    def out_of_memory(self) -> Unreadable:
        size = f"{self.memory_bytes // 1_000_000:,} MB"
        return Unreadable(f"needs more than {size} of memory to read. {SPLIT_IT}", "too_large")


class Pool:
    """Workers start when they are needed, and leave when they are not."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._turns = threading.Semaphore(limits.workers)
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []

    def read(self, kind: Kind, data: bytes) -> Document:
        # A worker holds the data twice while it arrives.
        if len(data) > self._limits.memory_bytes / 3:
            raise self._limits.out_of_memory()
        with self._turns:
            worker = self._given(kind, data)
            try:
                answer = json.loads(worker.answer())
            except BaseException:
                worker.end()
                raise
            if answer.get("code") == "too_large":
                # It may hold on to the memory, and the next file would be blamed.
                worker.end()
            else:
                with self._lock:
                    self._idle.append(worker)
        if "reason" in answer:
            raise Unreadable(answer["reason"], answer["code"])
        return Document(**answer | {"starts": tuple(answer["starts"])})

    def _given(self, kind: Kind, data: bytes) -> "_Worker":
        """A worker that has taken the file. One that was idle may have left by now."""
        while True:
            with self._lock:
                idle = self._idle.pop() if self._idle else None
            try:
                worker = idle or _Worker(self._limits)
                worker.give(kind, data)
            except (OSError, RuntimeError) as error:
                if idle is None:
                    raise Unreadable(
                        f"was not read, as the reading process did not start ({error}). Try again.",
                        "unavailable",
                    ) from None
            else:
                return worker


class _Worker:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._line, theirs = socket.socketpair()
        started: Future[subprocess.Popen[bytes]] = Future()
        command = [sys.executable, "-P", "-m", _WORKER, str(os.getpid())]

        def keep() -> None:
            # Linux kills the worker when the thread that started it ends, so this one stays.
            try:
                with theirs:
                    process = subprocess.Popen(
                        [*command, json.dumps(asdict(limits))],
                        stdin=theirs.fileno(),
                        # A server's own output carries its protocol.
                        stdout=subprocess.DEVNULL,
                        start_new_session=True,
                    )
            except Exception as error:
                self._line.close()
                started.set_exception(error)
            else:
                started.set_result(process)
                process.wait()

        threading.Thread(target=keep, name="document worker", daemon=True).start()
        self._process = started.result()

    def give(self, kind: Kind, data: bytes) -> None:
        """Returns once the worker has begun, so any later failure is the file's."""
        try:
            self._line.settimeout(_START_SECONDS)
            wire.send(self._line, kind.encode(), data)
            wire.receive(self._line)
        except BaseException:
            self.end()
            raise

    def answer(self) -> bytes:
        deadline = time.monotonic() + self._limits.seconds
        self._line.settimeout(_WATCH_SECONDS)
        try:
            return wire.receive(self._line, lambda: self._watch(deadline))
        except OSError:
            with suppress(subprocess.TimeoutExpired):
                if self._process.wait(5) == OUT_OF_MEMORY:
                    raise self._limits.out_of_memory() from None
            raise Unreadable(DAMAGED) from None

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        self._line.close()

    def _watch(self, deadline: float) -> None:
        import psutil

        if time.monotonic() > deadline:
            reason = f"takes more than {self._limits.seconds:g} seconds to read. {SPLIT_IT}"
            raise Unreadable(reason, "too_large")
        # macOS does not enforce the limit that the worker sets for itself.
        with suppress(psutil.Error):
            if psutil.Process(self._process.pid).memory_info().rss > self._limits.memory_bytes:
                raise self._limits.out_of_memory()
