"""Where clients come in: the relays' socket, and a port on loopback if the owner opens one."""

import asyncio
import importlib
import json
import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic import ValidationError

from assistant.listening import private_socket
from capabilities.errors import EquerryError
from capabilities.records import Record

if TYPE_CHECKING:
    from assistant.daemon import Daemon
    from assistant.serving.front import Front
    from assistant.serving.port import Port

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 20_000_000


class _Hello(Record):
    client: str
    server: str


class Doors:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._visits: set[asyncio.Task[None]] = set()
        self._loaded = False
        self.port: Port | None = None

    async def open(self) -> None:
        listener = private_socket(self._daemon.home, self._daemon.home.mcp_socket)
        self._relays = await asyncio.start_unix_server(
            self._arrive, sock=listener, limit=MAX_MESSAGE_BYTES
        )
        try:
            await self.listen(self._daemon.config.current.mcp_port)
        except EquerryError as error:
            log.warning("MCP is not served over HTTP: %s", error.message)

    async def close(self) -> None:
        self._relays.close()
        self._daemon.home.mcp_socket.unlink(missing_ok=True)
        for visit in self._visits:
            visit.cancel()
        await asyncio.gather(self.listen(None), *self._visits, return_exceptions=True)

    async def listen(self, number: int | None) -> None:
        """Serve HTTP on that port, or with 0 on a free one, or with None not at all."""
        old = self.port
        if old and number in (0, old.number):
            return
        if number is not None:
            await self._load()
            from assistant.serving.port import Port

            self.port = Port(self._daemon, self.front, number)
        else:
            self.port = None
        if old:
            await old.close()

    def front(self, client: str, server: str) -> "Front":
        from assistant.serving.front import Front

        if server not in (names := [*self._daemon.supervisor.names, "all"]):
            shown = (name for name in names if not self._daemon.scopes.is_local_only(name))
            advice = f"Use one of: {', '.join(shown)}."
            raise EquerryError("not_found", f"There is no server {server[:40]!r}. {advice}")
        self._daemon.clients.greet(client, server)
        return Front(self._daemon, client, server)

    async def _load(self) -> None:
        """The SDK takes a second to import, and other requests should not wait for that."""
        if not self._loaded:
            await asyncio.to_thread(importlib.import_module, "assistant.serving.front")
            self._loaded = True

    def _arrive(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._visits.add(visit := asyncio.create_task(self._visit(reader, writer)))
        visit.add_done_callback(self._visits.discard)

    async def _visit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """A relay says who it is for, and gets null or an error. Then MCP is spoken."""
        try:
            with suppress(OSError, ValidationError):
                hello = _Hello.model_validate_json(await reader.readline())
                await self._load()
                front = self.front(hello.client, hello.server)
                writer.write(b"null\n")
                await _serve(front, reader, writer)
        except EquerryError as error:
            writer.write(json.dumps(error.to_json()).encode() + b"\n")
        except Exception:
            log.exception("a client's connection failed")
        finally:
            writer.close()


async def _serve(
    front: "Front", reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    from mcp_servers.kit.transport import over_lines

    def ended() -> None:
        front.closed = True

    following = asyncio.create_task(front.follow())
    try:
        async with over_lines(reader, writer, serving=True, on_end=ended) as (incoming, outgoing):
            await front.mcp.run(incoming, outgoing, front.mcp.create_initialization_options())
    finally:
        following.cancel()
