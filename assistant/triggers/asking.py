"""What triggers ask of the servers. No request is repeated, as that would start a server that a
pause has just stopped."""

import asyncio
from collections.abc import Callable

from assistant.config import ConfigFile
from assistant.gate.scopes import Scopes
from assistant.supervisor import READ_SECONDS, Supervisor
from capabilities import wire
from capabilities.errors import EquerryError
from capabilities.grants import Caller, Scope, require
from capabilities.sources import NamedCommand
from capabilities.watching import Look, Sightings

SERVERS = {"mail": "mail", "file": "files", "event": "calendar", "command": "shell"}

_AFTER_FAILURE_SECONDS = 10


class Asking:
    def __init__(self, config: ConfigFile, scopes: Scopes, supervisor: Supervisor) -> None:
        self._config, self._scopes, self._supervisor = config, scopes, supervisor

    async def look(self, look: Look, caller: Caller) -> Sightings:
        server = next(server for kind, server in SERVERS.items() if getattr(look, kind))
        scope, seconds = self._scopes.of(caller, server), READ_SECONDS
        if look.command:
            source = self._config.current.sources.get(name := look.command.name)
            if not isinstance(source, NamedCommand):
                raise EquerryError(
                    "not_found", f"No command is named {name!r}. Add it with `equerry add command`."
                )
            seconds += source.seconds
        require(scope, server, "read")
        response = await self._supervisor.processes[server].request(
            wire.LOOK, look.model_dump(mode="json"), wire.Context(scope=scope), seconds
        )
        return Sightings.model_validate(response.checked())

    async def listen(self, server: str, changed: Callable[[], None]) -> None:
        """Call `changed` whenever the server's sources may have changed, until cancelled."""
        process, stamp = self._supervisor.processes[server], None
        while True:
            try:
                nothing = wire.Context(scope=Scope())
                response = await process.request(wire.LISTEN, {"stamp": stamp}, nothing, None)
                stamp = response.checked()["stamp"]
                changed()
            except EquerryError:
                # The next look says what is wrong.
                await asyncio.sleep(_AFTER_FAILURE_SECONDS)
