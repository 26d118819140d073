"""Starts our servers from one template process, where the system allows that."""

import asyncio
import json
import os
import signal
import socket
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from mcp_servers.kit import lifeline


class Forked:
    """A server that is the template's child. It is watched and ended through a pidfd."""

    def __init__(
        self,
        pid: int,
        handle: int,
        stdin: asyncio.StreamWriter,
        stdout: asyncio.StreamReader,
        held: ExitStack,
    ) -> None:
        self.pid, self.stdin, self.stdout = pid, stdin, stdout
        # Only its parent learns the true one.
        self.returncode: int | None = None
        self._handle, self._held = handle, held
        self._ended = asyncio.Event()
        asyncio.get_running_loop().add_reader(handle, self._end)

    async def wait(self) -> int:
        await self._ended.wait()
        return 0

    def terminate(self) -> None:
        self._signal(signal.SIGTERM)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        if self.returncode is None:
            signal.pidfd_send_signal(self._handle, number)

    def _end(self) -> None:
        asyncio.get_running_loop().remove_reader(self._handle)
        self.returncode = 0
        self._held.close()
        self._ended.set()


class Template:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._usable = hasattr(os, "pidfd_open") and hasattr(signal, "pidfd_send_signal")
        self._has_forked = False
        self._running: tuple[asyncio.subprocess.Process, socket.socket] | None = None
        self._starting = asyncio.Lock()

    async def start(self, module: str, env: Mapping[str, str]) -> lifeline.Child:
        if self._usable:
            with suppress(OSError):
                return await self._fork(module, env)
            # One that has worked was killed, and the next server gets a new one.
            self._usable = self._has_forked
        return await lifeline.spawn(module, env=env)

    async def stop(self) -> None:
        """Any server that is left ends with it."""
        running, self._running = self._running, None
        if running:
            running[1].close()
            await lifeline.end(running[0])

    async def _requests(self) -> socket.socket:
        async with self._starting:
            if not self._running or self._running[0].returncode is not None:
                await self.stop()
                ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    process = await lifeline.spawn(
                        "mcp_servers.kit.template", env=self._environment, stdin=theirs
                    )
                self._running = process, ours
            return self._running[1]

    async def _fork(self, module: str, env: Mapping[str, str]) -> Forked:
        """If this is cancelled, the server finds its input closed, and ends."""
        requests = await self._requests()
        with ExitStack() as held:
            (to, its_input), (back, its_output) = socket.socketpair(), socket.socketpair()
            held.enter_context(to)
            held.enter_context(back)
            with its_input, its_output:
                request = json.dumps({"module": module, "env": dict(env)}).encode()
                socket.send_fds(requests, [request], [its_input.fileno(), its_output.fileno()])
            await _readable(to)
            pid, handles, *_ = socket.recv_fds(to, 32, 1)
            if not handles:
                raise ProcessLookupError
            held.callback(os.close, handles[0])
            os.set_inheritable(handles[0], False)
            _, stdin = await asyncio.open_unix_connection(sock=to.dup())
            held.callback(stdin.transport.abort)
            stdout, unused = await asyncio.open_unix_connection(
                sock=back.dup(), limit=lifeline.LONGEST_LINE
            )
            held.callback(unused.close)
            self._has_forked = True
            return Forked(int(pid), handles[0], stdin, stdout, held.pop_all())


async def _readable(line: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(line, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(line)
