"""The line to one third-party server. It opens when needed, and is cut if the server hangs."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx2
from mcp import Client, MCPError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError

from assistant.supervisor.process import Died, Lost, child_environment
from capabilities.errors import EquerryError
from capabilities.sources import PluggedServer
from capabilities.text import one_line
from mcp_servers.kit import lifeline
from mcp_servers.kit.transport import over_pipes

# Its transports log each lost connection, with a URL that may hold a secret. We report those.
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)

T = TypeVar("T")

MAX_MESSAGE_BYTES = 20_000_000
_LAST_WORDS = 4000
_WARDEN = (sys.executable, "-I", "-S", str(Path(__file__).with_name("warden.py")))


class Refused(EquerryError):
    """The server answered, with an error of the protocol."""


class Connection:
    def __init__(self, name: str, server: PluggedServer, clean: Callable[[str], str]) -> None:
        self._name, self.server, self._clean = name, server, clean
        self._process: asyncio.subprocess.Process | None = None
        self._said = b""
        self._client: asyncio.Future[Client | None] = asyncio.Future()
        self._keeper = asyncio.create_task(self._keep())
        # For a server on the kit: what it was last configured with.
        self.setup: object = None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process and self._process.returncode is None else None

    @property
    def is_open(self) -> bool:
        return not self._keeper.done()

    async def request(self, send: Callable[[Client], Awaitable[T]]) -> T:
        async def attempt() -> T:
            if client := await asyncio.shield(self._client):
                return await send(client)
            raise ConnectionError

        sending = asyncio.create_task(attempt())
        either: list[asyncio.Task[Any]] = [sending, self._keeper]
        try:
            await asyncio.wait(either, timeout=self.server.seconds, return_when="FIRST_COMPLETED")
        finally:
            unanswered = sending.cancel()
        hung = unanswered and self.is_open
        error = None if unanswered or sending.cancelled() else sending.exception()
        if not (unanswered or sending.cancelled() or error):
            return sending.result()
        if isinstance(error, EquerryError):
            raise error
        broken = isinstance(error, ConnectionClosedError | RequestTimeoutError)
        if isinstance(error, MCPError) and not broken:
            raise Refused("invalid_argument", f"{self._name} refused: {self._words(str(error))}")
        await self.close()
        if hung:
            raise Lost(f"The {self._name} server gave no answer in {self.server.seconds} s")
        said = self._words(self._said.decode(errors="replace")) or "it said nothing"
        raise Died(f"The {self._name} server stopped or cannot be reached ({said})")

    async def close(self) -> None:
        self._keeper.cancel()
        await asyncio.wait([self._keeper], timeout=10)

    def _words(self, text: str) -> str:
        return one_line(self._clean(text))[-500:]

    async def _keep(self) -> None:
        try:
            async with (
                self._transport() as transport,
                Client(transport, validate_tool_results=False, cache=None) as client,
            ):
                self._client.set_result(client)
                await (self._process.wait() if self._process else asyncio.Future())
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            self._said = self._said or (str(error) or type(error).__name__).encode(errors="replace")
        finally:
            if not self._client.done():
                self._client.set_result(None)

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        server = self.server
        if server.url and server.sse:
            yield sse_client(server.url, server.headers, timeout=30, sse_read_timeout=86_400)
        elif server.url:
            patience = httpx2.Timeout(30, read=None)
            async with httpx2.AsyncClient(headers=server.headers, timeout=patience) as http:
                yield streamable_http_client(server.url, http_client=http)
        else:
            self._process = process = await lifeline.start(
                [*_WARDEN, *server.command],
                env=child_environment("USER", "LOGNAME") | server.env,
                cwd=server.cwd,
                stderr=asyncio.subprocess.PIPE,
                limit=MAX_MESSAGE_BYTES,
            )
            listening = asyncio.create_task(self._listen(process))
            try:
                yield over_pipes(process)
            finally:
                await _end(process, listening)

    async def _listen(self, process: asyncio.subprocess.Process) -> None:
        """What it logs may hold its secrets, so only the end is kept, for an error message."""
        assert process.stderr
        while piece := await process.stderr.read(65_536):
            self._said = (self._said + piece)[-_LAST_WORDS:]
            await asyncio.sleep(0.001)


async def _end(process: asyncio.subprocess.Process, listening: asyncio.Task[None]) -> None:
    """With all that it started. The warden keeps the group's number from being used again."""
    try:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGTERM)
        await asyncio.wait([listening], timeout=2)
    finally:
        listening.cancel()
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
