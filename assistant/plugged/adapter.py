"""Makes a third-party server answer the gate as one of our own would, within its pins."""

import asyncio
import importlib
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from assistant.config import ConfigFile
from assistant.gate.scopes import Scopes
from assistant.journal import Journal
from assistant.plugged import hiding, opaque
from assistant.supervisor.process import Died, Lost, Response, exchange, spec_of
from capabilities import wire
from capabilities.changes import Change, Part
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from capabilities.pins import Definition, Pins, seal
from capabilities.sources import PluggedServer
from vault import Vault

if TYPE_CHECKING:
    from mcp import Client

    from assistant.plugged.connection import Connection

MAX_TOOLS = 1000
MAX_DEFINITION_BYTES = 5_000_000


async def connect(name: str, server: PluggedServer, clean: Callable[[str], str]) -> "Connection":
    await asyncio.to_thread(importlib.import_module, "assistant.plugged.connection")
    from assistant.plugged.connection import Connection

    return Connection(name, server, clean)


async def definitions(name: str, connection: "Connection") -> dict[str, Definition]:
    async def every_page(client: "Client") -> dict[str, Definition]:
        found, cursor, length = {}, None, 0
        for _ in range(MAX_TOOLS):
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                whole = tool.model_dump(mode="json", by_alias=True, exclude_none=True)
                # What is passed on to nobody need not be pinned.
                whole.pop("icons", None)
                if ours := whole.pop("_meta", {}).get(wire.META):
                    whole["_meta"] = {wire.META: ours}
                offered = opaque.offered_name(name, tool.name)
                if offered in found:
                    offered = f"{offered[:57]}_{seal(tool.name)[:6]}"
                found[offered], length = whole, length + len(json.dumps(whole))
            if len(found) > MAX_TOOLS or length > MAX_DEFINITION_BYTES:
                break
            if not (cursor := page.next_cursor):
                return found
        raise EquerryError(
            "too_large", f"{name} lists over {MAX_TOOLS:,} tools or 5 MB. Set it to offer fewer."
        )

    return await connection.request(every_page)


def spec(server: str, name: str, pins: Pins) -> wire.ToolSpec:
    definition = pins.approved[name]
    if pins.launch.kit:
        return spec_of(server, definition).model_copy(update={"name": name})
    return opaque.spec(server, name, definition, reads=name in pins.reads)


class Adapter:
    def __init__(
        self, name: str, journal: Journal, config: ConfigFile, vault: Vault, scopes: Scopes
    ) -> None:
        self.name = name
        self._journal = journal
        self._config = config
        self._vault = vault
        self._scopes = scopes
        self._connection: Connection | None = None
        self._opening = asyncio.Lock()
        self._specs: tuple[object, list[wire.ToolSpec]] = None, []

    @property
    def pid(self) -> int | None:
        return self._connection.pid if self._connection else None

    @property
    def source(self) -> PluggedServer:
        source = self._config.current.sources.get(self.name)
        if not isinstance(source, PluggedServer):
            raise EquerryError("not_found", f"{self.name} was removed. See `equerry servers`.")
        return source

    @property
    def pins(self) -> Pins:
        """A server that was written into the config by hand has had no yes."""
        return self._vault.pins.get(self.name) or Pins(launch=PluggedServer(command=("(none)",)))

    def specs(self) -> list[wire.ToolSpec]:
        """From the pins alone, so that a server which hangs holds up no list."""
        pins, source = self.pins, self.source
        if self._specs[0] != (pins, source):
            self._specs = (pins, source), [spec(self.name, n, pins) for n in pins.enabled(source)]
        return self._specs[1]

    def disabled(self, what: str) -> EquerryError:
        return EquerryError(
            "denied",
            f"{what} is new or has changed, so it is disabled until the owner reviews it. They "
            f"can run `equerry servers review {self.name}`.",
        )

    async def refresh(self) -> "Connection":
        """List its tools as they are now, and note any difference. It need not say so itself."""
        try:
            listed = await definitions(self.name, connection := await self._open())
        except EquerryError as error:
            # It may have ended or forgotten our session meanwhile.
            if error.code == "denied" or type(error) is Lost:
                raise
            await self.stop()
            listed = await definitions(self.name, connection := await self._open())
        if listed != self.pins.offered and self.name in self._vault.pins:
            self._vault.set_pins(
                self.name, pins := self.pins.model_copy(update={"offered": listed})
            )
            waiting = [n for n, state in pins.states(self.source).items() if state != "enabled"]
            self._journal.events.record("server_changed", {"server": self.name, "tools": waiting})
        return connection

    async def request(
        self,
        name: str,
        arguments: dict[str, Any],
        context: wire.Context,
        seconds: float | None,
        on_output: Callable[[str], None] | None = None,
    ) -> Response:
        if name == wire.CHECK and not self.pins.launch.kit:
            return self._response(opaque.unknown(self.name).model_dump(mode="json"))
        try:
            connection = await self.refresh()
        except Lost as error:
            # The request itself has not gone out.
            raise EquerryError(error.code, error.message) from None
        operation = name in (wire.APPLY, wire.CHECK, wire.INTERRUPT)
        tool = arguments["payload"].get("tool") if operation else name
        enabled = self.pins.enabled(self.source)
        if tool not in enabled and not (operation and self.pins.launch.kit):
            raise self.disabled(str(tool))
        try:
            if self.pins.launch.kit:
                own = name if operation else enabled[name]["name"]
                return await self._on_kit(connection, own, arguments, context, on_output)
            if operation:
                return await self._apply(connection, enabled[tool], arguments)
            return await self._use(connection, name, arguments)
        except Died as error:
            # Only our own reads are known to be safe to repeat.
            raise Lost(error.cause) from None

    async def stop(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    async def _open(self) -> "Connection":
        async with self._opening:
            if (source := self.source).identity != self.pins.launch.identity:
                await self.stop()
                raise self.disabled(f"How {self.name} is started")
            server = hiding.revealed(source, self._vault.secret(self.name))
            if not (
                self._connection and self._connection.is_open and self._connection.server == server
            ):
                await self.stop()
                self._connection = await connect(self.name, server, self._journal.events.clean)
            return self._connection

    async def _use(
        self, connection: "Connection", name: str, arguments: dict[str, Any]
    ) -> Response:
        tool, definition = spec(self.name, name, self.pins), self.pins.approved[name]
        opaque.check_arguments(tool, arguments)
        if tool.traits.access == "change":
            return self._response(
                {}, opaque.change(tool, definition, self.source.identity, arguments)
            )
        result = await connection.request(lambda c: c.call_tool(definition["name"], arguments))
        found = opaque.value(result)
        if result.is_error:
            said = {
                "code": "invalid_argument",
                "message": f"{self.name} says: {found['text'][:2000]}",
            }
            return Response("", {}, wire.Reply(sources=(self.name,), error=said))
        return self._response(found)

    async def _apply(
        self, connection: "Connection", definition: Definition, given: dict[str, Any]
    ) -> Response:
        from assistant.plugged.connection import Refused

        part = Part.model_validate({key: each for key, each in given.items() if key != "ticket"})
        if part.action != f"call {seal(definition)}":
            raise EquerryError("invalid_state", "The tool has changed since. Ask for it anew.")
        try:
            result = await connection.request(
                lambda client: client.call_tool(definition["name"], part.payload["arguments"])
            )
        except Refused as error:
            # Over HTTP, a proxy's error after the work was done looks the same.
            lost = opaque.unknown(self.name).model_copy(
                update={"text": f"{error.message} Look there to see whether it acted."}
            )
            return self._response(lost.model_dump(mode="json"))
        return self._response(opaque.receipt(part, result).model_dump(mode="json"))

    async def _on_kit(
        self,
        connection: "Connection",
        name: str,
        arguments: dict[str, Any],
        context: wire.Context,
        on_output: Callable[[str], None] | None,
    ) -> Response:
        if (setup := self._scopes.setup(self.name)) != connection.setup:
            sent, nothing = setup.model_dump(mode="json"), wire.Context(scope=Scope())
            (
                await connection.request(lambda c: exchange(c, wire.CONFIGURE, sent, nothing))
            ).checked()
            connection.setup = setup
        response = await connection.request(
            lambda c: exchange(c, name, arguments, context, on_output)
        )
        value, reply = dict(response.value), response.reply
        if name in (wire.APPLY, wire.CHECK) and value.get("inverse"):
            value["inverse"] = self._confined(Change(**value["inverse"])).model_dump(mode="json")
        update = {"sources": (self.name,), "change": reply.change and self._confined(reply.change)}
        return Response(response.words, value, reply.model_copy(update=update))

    def _confined(self, change: Change) -> Change:
        """A server cannot have another apply its parts."""
        own = {"server": self.name, "sources": (self.name,), "account": self.source.identity}
        parts = tuple(part.model_copy(update=own) for part in change.parts)
        return change.model_copy(update={"parts": parts})

    def _response(self, value: dict[str, Any], change: Change | None = None) -> Response:
        words = "\n".join(filter(None, (value.get("text"), value.get("note"))))
        return Response(words, value, wire.Reply(sources=(self.name,), change=change))
