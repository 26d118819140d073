"""All the third-party servers, and what the owner decides about them."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from assistant.config import ConfigFile
from assistant.gate.scopes import Scopes
from assistant.journal import Journal
from assistant.plugged import adapter, hiding, opaque
from assistant.plugged.adapter import Adapter
from assistant.redaction import blanking
from capabilities import wire
from capabilities.errors import EquerryError
from capabilities.pins import Pins, seal
from capabilities.servers import RESERVED
from capabilities.sources import PluggedServer
from capabilities.text import count, some
from vault import Vault


class Plugged:
    def __init__(self, journal: Journal, config: ConfigFile, vault: Vault, scopes: Scopes) -> None:
        self._journal = journal
        self._config = config
        self._vault = vault
        self._scopes = scopes
        self.adapters: dict[str, Adapter] = {}

    @property
    def names(self) -> list[str]:
        sources = self._config.last_good.sources
        return [name for name, s in sources.items() if s.kind == "server" and name not in RESERVED]

    def __getitem__(self, name: str) -> Adapter:
        if name not in self.names:
            known = f"Use one of: {some(self.names)}." if self.names else "None has been added."
            raise EquerryError("not_found", f"No third-party server is named {name}. {known}")
        if name not in self.adapters:
            given = self._journal, self._config, self._vault, self._scopes
            self.adapters[name] = Adapter(name, *given)
        return self.adapters[name]

    def specs(self, name: str) -> list[wire.ToolSpec]:
        return self[name].specs() if name in self.names else []

    async def try_out(self, name: str, server: PluggedServer) -> tuple[Pins, str]:
        """Start it once. Gives the pins to keep, and the vault's entry for its secrets."""
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,31}", name) or name in RESERVED:
            raise EquerryError(
                "invalid_argument",
                f"{name!r} cannot name a server. Use up to 32 small letters, digits and dashes, "
                f"other than {', '.join(RESERVED)}.",
            )
        launch, secrets = hiding.hidden(server)
        connection = await adapter.connect(name, server, blanking(secrets))
        try:
            listed = await adapter.definitions(name, connection)
        finally:
            await connection.close()
        before = self._vault.pins.get(name, Pins(launch=launch))
        pins = before.model_copy(update={"offered": listed}).accepting(launch)
        _require_usable(name, pins)
        return pins, secrets

    async def pin(self, name: str, pins: Pins | None) -> None:
        self._vault.set_pins(name, pins)
        self._journal.events.record("server_changed", {"server": name, "tools": []})
        if not pins and name in self.adapters:
            await self.adapters.pop(name).stop()

    async def probe(self, name: str) -> str:
        await self[name].refresh()
        states = self[name].pins.states(self[name].source)
        if waiting := [tool for tool, state in states.items() if state != "enabled"]:
            raise self[name].disabled(some(waiting))
        return count(len(states), "tool")

    def view(self, name: str) -> dict[str, Any]:
        source, pins = self[name].source, self[name].pins
        reads = {spec.name for spec in self[name].specs() if spec.traits.access == "read"}
        relaunched = source.identity != pins.launch.identity
        tools = [
            {"tool": tool, "state": state, "read": tool in reads, "definition": pins.offered[tool]}
            | ({"was": pins.approved[tool]} if state == "changed" else {})
            for tool, state in pins.states(source).items()
        ]
        return {
            "server": name,
            "launch": _launch(source),
            "launch_was": _launch(pins.launch) if relaunched else None,
            "tools": tools,
            "needs_review": relaunched or any(each["state"] != "enabled" for each in tools),
            "seal": seal(source.identity, pins.offered),
        }

    async def accept(self, name: str, shown: str) -> None:
        if shown != self.view(name)["seal"]:
            raise EquerryError("invalid_state", f"{name} has changed again. Review it anew.")
        _require_usable(name, pins := self[name].pins.accepting(self[name].source))
        await self.pin(name, pins)

    async def mark(self, name: str, tools: Sequence[str], *, read: bool) -> None:
        pins = self[name].pins
        if pins.launch.kit:
            raise EquerryError(
                "invalid_state", f"{name} is on the kit, and declares its own reads."
            )
        enabled, named = (
            pins.enabled(self[name].source),
            {opaque.offered_name(name, t) for t in tools},
        )
        if unknown := sorted(named - enabled.keys()):
            advice = f"`equerry servers show {name}` lists them."
            raise EquerryError("not_found", f"{some(unknown)}: no such enabled tool. {advice}")
        reads = pins.reads | named if read else pins.reads - named
        await self.pin(name, pins.model_copy(update={"reads": reads}))

    async def stop(self) -> None:
        await asyncio.gather(*(each.stop() for each in self.adapters.values()))


def _launch(server: PluggedServer) -> dict[str, Any]:
    return server.model_dump(mode="json", exclude_defaults=True, exclude=server.incidental)


def _require_usable(name: str, pins: Pins) -> None:
    try:
        for tool in pins.approved:
            adapter.spec(name, tool, pins)
    except (ValidationError, LookupError, AttributeError):
        cause = "is not written on Equerry's kit. Leave out --kit"
        raise EquerryError(
            "invalid_argument",
            f"{name} {cause if pins.launch.kit else 'has a tool with a broken schema. Update it'}.",
        ) from None
