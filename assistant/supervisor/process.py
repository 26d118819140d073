"""One supervised server process."""

import asyncio
import importlib
import logging
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

from assistant.supervisor.forking import Template
from capabilities import wire
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from mcp_servers.kit import lifeline, room

if TYPE_CHECKING:
    from mcp import Client

log = logging.getLogger(__name__)

T = TypeVar("T")

START_SECONDS = 60
# The pauses before each restart. After the last, the server stays down until it is next needed.
BACK_OFF = (0.1, 0.5, 2.0, 5.0)
_STEADY_SECONDS = 10

_INHERITED = ("PATH", "HOME", "LANG", "LC_", "TMPDIR", "SSL_CERT_", "PYTHONPATH")
_PROXIES = ("https_proxy", "no_proxy")
_HUB = ("HF_HUB_", "HF_HOME", "HF_ENDPOINT", "XDG_CACHE_HOME")
_OWNER = ("USER", "LOGNAME", "SSH_AUTH_SOCK")
_KEYS = ("XDG_CONFIG_HOME", "DBUS_SESSION_BUS_ADDRESS")
# The hub is where the search model comes from. The rest is for named commands, and for a push.
_NEEDED = {"files": _HUB, "mail": _HUB, "shell": _OWNER, "git": (*_OWNER, *_KEYS)}


def child_environment(*more: str) -> dict[str, str]:
    """What a child needs to run and to reach the network; nothing that could be a secret."""
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_INHERITED + more) or name.lower() in _PROXIES
    }


def search_environment() -> dict[str, str]:
    return child_environment(*_HUB)


class Lost(EquerryError):
    """A request went out, and no proper answer came back. It may have been carried out."""

    def __init__(self, cause: str) -> None:
        self.cause = cause
        super().__init__(
            "unavailable", f"{cause}. Try again; `equerry doctor` says where the log is."
        )


class Died(Lost):
    """The process ended, so a fresh one may well do better."""


@dataclass(frozen=True)
class Response:
    words: str
    value: dict[str, Any]
    reply: wire.Reply

    def checked(self) -> dict[str, Any]:
        if self.reply.error and self.value.get(room.FULL):
            raise room.DiskFull(self.reply.error["message"])
        if self.reply.error:
            raise EquerryError.from_json(self.reply.error)
        return self.value


def spec_of(server: str, tool: Mapping[str, Any]) -> wire.ToolSpec:
    """From the definition that a server on the kit lists."""
    return wire.ToolSpec(
        name=tool["name"],
        server=server,
        title=tool["title"],
        description=tool["description"],
        parameters=tool["inputSchema"],
        output=tool.get("outputSchema"),
        traits=tool["_meta"][wire.META],
    )


async def exchange(
    client: "Client",
    name: str,
    arguments: dict[str, Any],
    context: wire.Context,
    on_output: Callable[[str], None] | None = None,
) -> Response:
    """One request to a server on the kit."""

    async def hear(progress: float, total: float | None, message: str | None) -> None:
        if on_output and message:
            on_output(message)

    meta = cast(Any, {wire.META: context.model_dump(mode="json")})
    result = await client.call_tool(name, arguments, progress_callback=hear, meta=meta)
    words = "".join(getattr(block, "text", "") for block in result.content)
    if wire.META not in (result.meta or {}):
        raise Lost(words)
    reply = wire.Reply.model_validate((result.meta or {})[wire.META])
    return Response(words, result.structured_content or {}, reply)


class ServerProcess:
    def __init__(
        self, name: str, setup: Callable[[], Awaitable[wire.Setup]], template: Template
    ) -> None:
        self._template = template
        self.name = name
        self._setup = setup
        self._keeper: asyncio.Task[None] | None = None
        self._process: lifeline.Child | None = None
        self._client: Client | None = None
        self._up = asyncio.Event()
        self._configured: wire.Setup | None = None
        self._configuring = asyncio.Lock()

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process and self._process.returncode is None else None

    @property
    def is_kept(self) -> bool:
        return bool(self._keeper and not self._keeper.done())

    @property
    def given_up(self) -> bool:
        """It failed again after the last restart, and has not been needed since."""
        return bool(self._keeper and self._keeper.done() and not self._keeper.cancelled())

    async def tools(self) -> list[wire.ToolSpec]:
        client = await self._ready()
        listed = await self._watched(client, client.list_tools(), START_SECONDS)
        return [spec_of(self.name, tool.model_dump(by_alias=True)) for tool in listed.tools]

    async def configure(self) -> "Client":
        """The running server, with today's sources."""
        async with self._configuring:
            client = await self._ready()
            setup = await self._setup()
            if setup is not self._configured and setup != self._configured:
                nothing = wire.Context(scope=Scope())
                sent = setup.model_dump(mode="json")
                (await self._send(client, wire.CONFIGURE, sent, nothing, START_SECONDS)).checked()
                self._configured = setup
            return client

    async def refresh(self) -> None:
        """Have it drop what it keeps of sources that have gone."""
        await self.configure()

    async def request(
        self,
        name: str,
        arguments: dict[str, Any],
        context: wire.Context,
        seconds: float | None,
        on_output: Callable[[str], None] | None = None,
    ) -> Response:
        """Send one request, once."""
        try:
            client = await self.configure()
        except Died:
            # The request itself has not gone out yet.
            client = await self.configure()
        return await self._send(client, name, arguments, context, seconds, on_output)

    async def stop(self) -> None:
        if self._keeper:
            self._keeper.cancel()
            await asyncio.wait([self._keeper])

    async def _send(
        self,
        client: "Client",
        name: str,
        arguments: dict[str, Any],
        context: wire.Context,
        seconds: float | None,
        on_output: Callable[[str], None] | None = None,
    ) -> Response:
        sending = exchange(client, name, arguments, context, on_output)
        return await self._watched(client, sending, seconds)

    async def _watched(self, client: "Client", request: Awaitable[T], seconds: float | None) -> T:
        process = self._process if client is self._client else None
        try:
            async with asyncio.timeout(seconds):
                return await request
        except Lost:
            raise
        except Exception as error:
            # A server that is merely slow could still act after we had looked and found nothing.
            if process:
                if client is self._client:
                    self._up.clear()
                await lifeline.end(process)
            if isinstance(error, TimeoutError):
                raise Lost(f"The {self.name} server took too long") from error
            raise Died(f"The {self.name} server died") from error

    async def _ready(self) -> "Client":
        if self._keeper is None or self._keeper.done():
            self._keeper = asyncio.create_task(self._keep())
        # The keeper hears of a death only once the pipes have closed too.
        if self.pid is None:
            self._up.clear()
        if not self._up.is_set():
            up = asyncio.create_task(self._up.wait())
            try:
                await asyncio.wait([up, self._keeper], return_when=asyncio.FIRST_COMPLETED)
            finally:
                up.cancel()
        if self._client is None:
            raise EquerryError(
                "unavailable",
                f"The {self.name} server keeps failing. `equerry doctor` says where its log is.",
            )
        return self._client

    async def _keep(self) -> None:
        failures = 0
        while True:
            try:
                lived = await self._live()
            except Exception:
                log.exception("the %s server failed", self.name)
                lived = 0
            failures = 1 if lived > _STEADY_SECONDS else failures + 1
            if failures > len(BACK_OFF):
                return
            log.warning("the %s server ended; restarting it", self.name)
            await asyncio.sleep(BACK_OFF[failures - 1])

    async def _live(self) -> float:
        """Run the process until it ends, and say for how many seconds it served."""
        # The SDK takes a second to import, which passes while the child does the same.
        importing = asyncio.get_running_loop().run_in_executor(
            None, importlib.import_module, "mcp_servers.kit.transport"
        )
        async with asyncio.timeout(START_SECONDS):
            self._process = process = await self._template.start(
                f"mcp_servers.{self.name}", child_environment(*_NEEDED.get(self.name, ()))
            )
        try:
            await importing
            from mcp import Client

            from mcp_servers.kit.transport import over_pipes

            async with (
                asyncio.timeout(START_SECONDS) as starting,
                Client(over_pipes(process), validate_tool_results=False) as client,
            ):
                starting.reschedule(None)
                self._client, self._configured = client, None
                self._up.set()
                started = time.monotonic()
                await process.wait()
                self._up.clear()
            return time.monotonic() - started
        finally:
            self._up.clear()
            self._client = None
            await lifeline.end(process)
