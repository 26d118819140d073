"""Works out, from the config and the vault as they are now, what each caller and server gets."""

import os
import sys
from datetime import UTC, datetime
from pathlib import Path

from assistant.client import Home
from assistant.config import ConfigFile
from assistant.tokens import presented
from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.grants import Caller, Scope, require, scope_for
from capabilities.sources import MailAccount
from capabilities.wire import Setup
from vault import Vault

_PACKAGES = ("assistant", "capabilities", "launchd", "mcp_servers", "tui", "vault")


class Scopes:
    def __init__(self, home: Home, config: ConfigFile, vault: Vault) -> None:
        self._home = home
        self._config = config
        self._vault = vault
        self._protected = _protected(home)

    def of(self, caller: Caller, server: str) -> Scope:
        sources, now = self._config.current.sources, datetime.now(UTC)
        return scope_for(caller, server, self._vault.grants, sources, now, self._protected)

    def require(self, caller: Caller, change: Change) -> None:
        """Each part needs its own grant, on the server that would apply it."""
        for part in change.parts:
            require(self.of(caller, part.server), part.server, "change", part.sources)
            if part.account not in (None, self._config.current.sources[part.sources[0]].identity):
                raise EquerryError(
                    "denied",
                    f"{part.sources[0]} now names another account. Ask for the change anew.",
                )

    def is_local_only(self, name: str) -> bool:
        """A folder counts if it is inside a local-only one."""
        return any(
            source.local_only and Path(name).is_relative_to(other)
            for other, source in self._config.current.sources.items()
        )

    def setup(self, server: str) -> Setup:
        config = self._config.current
        sources = {name: s for name, s in config.sources.items() if server in s.servers}
        mail = [s for s in config.sources.values() if isinstance(s, MailAccount)]
        return Setup(
            sources=sources,
            secrets={name: presented(s, self._vault.secret(name)) for name, s in sources.items()},
            zone=config.zone.key,
            data=str(self._home.data / "servers" / server),
            blobs=str(self._home.data / "blobs"),
            protected=self._protected,
            addresses=tuple(each for s in mail for each in s.addresses if server == "calendar"),
            working_hours=config.working_hours,
            search_model=config.search_model,
            models=str(self._home.data / "models"),
            undo_bytes=config.undo.bytes,
            shell=config.shell,
        )


def _protected(home: Home) -> tuple[str, ...]:
    """Equerry's own data and code, which no grant reaches, however wide."""
    paths = [*home, *(Path(__file__).parents[2] / package for package in _PACKAGES)]
    if sys.prefix != sys.base_prefix:
        paths.append(Path(sys.prefix))
    if passphrase := os.environ.get("EQUERRY_PASSPHRASE_FILE"):
        paths.append(Path(passphrase))
    # For a link, both the link and what it leads to.
    both = (form for p in paths for form in (p.resolve(), p.parent.resolve() / p.name))
    return tuple(sorted(set(map(str, both))))
