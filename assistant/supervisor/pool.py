"""All the servers: each is started on first use, and its tool list outlives it."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import TypeAdapter

import mcp_servers
from assistant.supervisor.forking import Template
from assistant.supervisor.process import Died, Response, ServerProcess, child_environment
from assistant.supervisor.resting import RestingProcess
from capabilities import wire
from capabilities.grants import Caller
from capabilities.servers import OPTIONAL, SERVERS

if TYPE_CHECKING:
    from assistant.inside import InsideServer
    from assistant.plugged import Plugged
    from assistant.plugged.adapter import Adapter

T = TypeVar("T")

READ_SECONDS = 120

_TOOL_LIST = TypeAdapter(list[wire.ToolSpec])


class Supervisor:
    def __init__(
        self, cache: Path, setup: Callable[[str], Awaitable[wire.Setup]], plugged: "Plugged"
    ) -> None:
        self.plugged = plugged
        self._cache = cache
        self.data = cache.parent
        self._tools: dict[str, list[wire.ToolSpec]] = {}
        self._template = Template(child_environment())
        self.processes = {
            name: ServerProcess(name, partial(setup, name), self._template) for name in SERVERS
        }
        # A third-party server comes before one of the same name in either of these.
        self.optional = {
            name: RestingProcess(name, partial(setup, name), self._template) for name in OPTIONAL
        }
        self.inside: dict[str, InsideServer] = {}

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*SERVERS, *OPTIONAL, *self.inside, *self.plugged.names]))

    def server(self, name: str) -> "ServerProcess | Adapter | InsideServer":
        return self._process(name) or self._inside(name) or self.plugged[name]

    @property
    def all_processes(self) -> dict[str, ServerProcess]:
        return {**self.processes, **self.optional}

    def _process(self, name: str) -> ServerProcess | None:
        if name in self.optional and name not in self.plugged.names:
            return self.optional[name]
        return self.processes.get(name)

    def _inside(self, name: str) -> "InsideServer | None":
        return self.inside[name] if name in self.inside and name not in self.plugged.names else None

    def label(self, tool: str) -> str:
        """Its name if it is one of ours. A model can make up any name, and put anything in it."""
        server = tool.partition("_")[0]
        inside = self.inside.get(server)
        specs = inside.specs(None) if inside else self._tools.get(server, [])
        if any(spec.name == tool for spec in specs):
            return tool
        return "job" if server == "job" else "other"

    async def tool_lists(self, servers: list[str], caller: Caller) -> list[list[wire.ToolSpec]]:
        """Those that have to start for it do so side by side."""
        if unknown := [s for s in servers if s not in self._tools and self._process(s)]:
            await asyncio.gather(*map(self.tools, unknown))
        return [await self.tools(server, caller) for server in servers]

    async def tools(self, server: str, caller: Caller | None = None) -> list[wire.ToolSpec]:
        if inside := self._inside(server):
            return inside.specs(caller)
        if not (process := self._process(server)):
            return self.plugged.specs(server)
        if server not in self._tools:
            file = self._cache / f"{server}-{_fingerprint(server)}.json"
            with suppress(OSError, ValueError):
                self._tools[server] = _TOOL_LIST.validate_json(file.read_bytes())
                return self._tools[server]
            self._tools[server] = await _twice(process.tools)
            with suppress(OSError):
                self._cache.mkdir(exist_ok=True)
                for old in self._cache.glob(f"{server}-*.json"):
                    old.unlink()
                file.write_bytes(_TOOL_LIST.dump_json(self._tools[server]))
        return self._tools[server]

    async def ask(
        self,
        server: str,
        name: str,
        arguments: dict[str, Any],
        context: wire.Context,
        seconds: float | None = READ_SECONDS,
        on_output: Callable[[str], None] | None = None,
    ) -> Response:
        """For requests that change nothing, and so may be repeated if the server dies on them."""
        return await _twice(
            partial(self.server(server).request, name, arguments, context, seconds, on_output)
        )

    async def stop(self) -> None:
        await asyncio.gather(
            self.plugged.stop(),
            *(process.stop() for process in self.all_processes.values()),
            *(server.stop() for server in self.inside.values()),
        )
        # One may have been needed again meanwhile.
        if not any(process.is_kept for process in self.all_processes.values()):
            await self._template.stop()


async def _twice(request: Callable[[], Awaitable[T]]) -> T:
    try:
        return await request()
    except Died:
        return await request()


def _fingerprint(server: str) -> str:
    """Differs after an upgrade, which may have changed the tools."""
    root = Path(mcp_servers.__file__).parent
    code = sorted(file for folder in (server, "kit") for file in (root / folder).rglob("*.py"))
    code += (root / server).glob("*.toml")
    return hashlib.sha256(b"".join(file.read_bytes() for file in code)).hexdigest()[:16]
