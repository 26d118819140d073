"""Works out, from the config and the vault as they are now, what each caller and server gets."""

import os
import sys
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path

from assistant.client import Home
from assistant.config import Config, ConfigFile
from assistant.tokens import presented
from capabilities import memory, privacy, sections
from capabilities.changes import Change, Part
from capabilities.errors import EquerryError
from capabilities.grants import Caller, Scope, require, scope_for, with_built_in
from capabilities.narrowing import NOTHING, Narrowing
from capabilities.sources import MailAccount
from capabilities.wire import Setup
from mcp_servers.kit import paths
from vault import Vault

_CALLERS_KEPT = 64
_PACKAGES = ("assistant", "capabilities", "launchd", "mcp_servers", "tui", "vault")


class Scopes:
    def __init__(self, home: Home, config: ConfigFile, vault: Vault) -> None:
        self._home = home
        self._config = config
        self._vault = vault
        self._protected = _protected(home)
        self._setups: dict[str, tuple[object, Setup]] = {}
        self._known: dict[Caller, tuple[object, dict[str, Scope]]] = {}
        # Given a routine's or a desk's name, these say what its file leaves it.
        self.narrowing: Callable[[str], Narrowing] = lambda routine: NOTHING
        self.desk_narrowing: Callable[[str], Narrowing] = lambda desk: NOTHING

    def narrowed(self, routine: str | None, desk: str | None) -> Narrowing | None:
        if desk:
            return self.desk_narrowing(desk)
        return self.narrowing(routine) if routine else None

    def of(self, caller: Caller, server: str) -> Scope:
        return self.each(caller, [server])[server]

    def each(self, caller: Caller, servers: Iterable[str]) -> dict[str, Scope]:
        sources, now = self._config.current.sources, datetime.now(UTC)
        grants = with_built_in(self._vault.grants)
        if narrowing := self.narrowed(caller.routine, caller.desk):
            # A link in place of the folder that it names could lead out of the grant.
            cut = narrowing.of(grants)
            grants = [g for g in cut if g in grants or not g.is_path or paths.is_resolved(g.root)]
        # A scope follows from these alone, so it is worked out once while they stay the same.
        basis = sources, grants, [grant.is_live(now) for grant in grants]
        if self._known.get(caller, (None,))[0] != basis:
            if len(self._known) >= _CALLERS_KEPT:
                self._known.clear()
            self._known[caller] = basis, {}
        known, servers = self._known[caller][1], list(servers)
        for server in (name for name in servers if name not in known):
            known[server] = scope_for(caller, server, grants, sources, now, self._protected)
        return {server: known[server] for server in servers}

    def allows(self, caller: Caller, tool: str) -> bool:
        narrowing = self.narrowed(caller.routine, caller.desk)
        return not narrowing or narrowing.allows(tool)

    def require(self, caller: Caller, change: Change) -> None:
        """Each part needs its own grant, on the server that would apply it."""
        mail, files = self.of(caller, "mail"), self.of(caller, "files")
        for part in change.parts:
            if caller.by_owner and memory.is_direct(part):
                continue
            scope = self.of(caller, part.server)
            require(scope, part.server, part.access, part.sources)
            source = self._config.current.sources.get(part.sources[0])
            if part.account not in (None, source and source.identity):
                raise EquerryError(
                    "denied",
                    f"{part.sources[0]} now names another account. Ask for the change anew.",
                )
            if part.server == "calendar":
                sections.require_calendars(scope, part)
            else:
                sections.require_mail(mail, part)
            _require_files(files, part)

    def is_local_only(self, name: str) -> bool:
        """For a source or a path. One inside a local-only one counts."""
        return privacy.is_local_only(name, self._config.current.sources)

    def is_own(self, path: str) -> bool:
        return paths.is_hidden(Scope(hidden=self._protected), path)

    def setup(self, server: str) -> Setup:
        """It is asked for at each call, to see whether the server has to be told anew."""
        config = self._config.current
        basis = config, [self._vault.secret(name) for name in config.sources]
        if server not in self._setups or self._setups[server][0] != basis:
            self._setups[server] = basis, self._setup(server, config)
        return self._setups[server][1]

    def _setup(self, server: str, config: Config) -> Setup:
        sources = {name: s for name, s in config.sources.items() if server in (s.servers or [name])}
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


def _require_files(scope: Scope, part: Part) -> None:
    """An attached file must still be readable, and a target not have turned local-only."""
    named = [thing.key for thing in part.facts.carries if part.action != "undraft"]
    named += [part.target] * (part.server == "files" and paths.is_hidden(scope, part.target))
    for path in filter(os.path.isabs, named):
        paths.allowed(scope, "read", Path(path))


def _protected(home: Home) -> tuple[str, ...]:
    """Equerry's own data and code, which no grant reaches, however wide."""
    own = [*home, *(Path(__file__).parents[2] / package for package in _PACKAGES)]
    # A job must not rewrite what later jobs are told, nor the list of tools that narrows it.
    own += (home.config.parent / folder for folder in ("personas", "skills", "routines", "desks"))
    if sys.prefix != sys.base_prefix:
        own.append(Path(sys.prefix))
    if passphrase := os.environ.get("EQUERRY_PASSPHRASE_FILE"):
        own.append(Path(passphrase))
    # For a link, both the link and what it leads to.
    both = (form for p in own for form in (p.resolve(), p.parent.resolve() / p.name))
    return tuple(sorted(set(map(str, both))))
