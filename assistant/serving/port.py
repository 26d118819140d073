"""Streamable HTTP on loopback. A token says which client is asking."""

import asyncio
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from assistant import listening
from assistant.listening import is_local
from assistant.serving.doors import MAX_MESSAGE_BYTES
from assistant.serving.front import Front
from capabilities.errors import EquerryError

if TYPE_CHECKING:
    from assistant.daemon import Daemon

_PATH = re.compile(r"/mcp(?:/([^/]+))?/?")


class Port(listening.Port):
    def __init__(self, daemon: "Daemon", front: Callable[[str, str], Front], number: int) -> None:
        super().__init__(self._answer, number)
        self._clients, self._front = daemon.clients, front
        self.url += "/mcp"
        # Each has sessions of its own, so one client cannot take up another's.
        self._managers: dict[tuple[str, str], asyncio.Future[StreamableHTTPSessionManager]] = {}
        self._running: dict[Front, asyncio.Task[None]] = {}

    async def close(self) -> None:
        self._server.stop()
        for front, task in self._running.items():
            front.closed = True
            task.cancel()
        await asyncio.wait([self._serving, *self._running.values()])

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = Headers(scope=scope), _PATH.fullmatch(scope["path"])
        scheme, _, token = headers.get("authorization", "").partition(" ")
        client = self._clients.holding(token.strip()) if scheme.lower() == "bearer" else None
        status, text = 404, "There is nothing here. Use /mcp, or /mcp/SERVER."
        if not is_local(headers):
            status, text = 403, "Only programs on this machine may connect. Use 127.0.0.1."
        elif not client:
            status, text = 401, "The token is missing or wrong. Ask the owner for one."
        elif path:
            try:
                manager = await self._manager(client, path[1] or "all")
            except EquerryError as error:
                text = error.message
            else:
                await manager.handle_request(scope, receive, send)
                return
        body = {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": text}}
        challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
        await JSONResponse(body, status, challenge)(scope, receive, send)

    async def _manager(self, client: str, server: str) -> StreamableHTTPSessionManager:
        if (client, server) not in self._managers:
            front = self._front(client, server)
            ready = self._managers[client, server] = asyncio.Future()

            async def run() -> None:
                manager = StreamableHTTPSessionManager(
                    front.mcp, max_request_body_size=MAX_MESSAGE_BYTES
                )
                async with manager.run():
                    ready.set_result(manager)
                    await front.follow()

            self._running[front] = asyncio.create_task(run())
        return await asyncio.shield(self._managers[client, server])
