"""Adding, removing, trying and syncing sources and models."""

import asyncio
import re
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from assistant.config import ConfigFile, LaneName, ModelConfig
from assistant.gate.scopes import Scopes
from assistant.grants import Grants
from assistant.journal import Journal
from assistant.models import failures
from assistant.models.providers import Providers
from assistant.supervisor import Supervisor
from assistant.tokens import SignIn, Tokens, presented
from assistant.upkeep import FOLLOWING
from capabilities import messages, privacy, web, wire
from capabilities.errors import EquerryError
from capabilities.grants import Access, Scope
from capabilities.records import Record
from capabilities.servers import OPTIONAL
from capabilities.sources import (
    BY_PATH,
    CalendarAccount,
    Folder,
    PluggedServer,
    Source,
    require_sendable,
)
from mcp_servers.kit import paths
from vault import Vault

R = TypeVar("R", bound=Record)

_ADDED_LATER = (*OPTIONAL, messages.SERVER)
_PROBE_SECONDS = 60
_PROGRESS_SECONDS = 1
_COUNTED = {
    "folder": ("Indexing files", "files"),
    "mail": ("Indexing mail", "messages"),
    "calendar": ("Copying calendars", "events"),
}


class Finding(Record):
    name: str
    ok: bool
    text: str


async def finding(name: str, attempt: Awaitable[str]) -> Finding:
    try:
        return Finding(name=name, ok=True, text=await attempt)
    except EquerryError as error:
        return Finding(name=name, ok=False, text=error.message)


class Sources:
    def __init__(
        self,
        journal: Journal,
        config: ConfigFile,
        vault: Vault,
        scopes: Scopes,
        supervisor: Supervisor,
        providers: Providers,
        tokens: Tokens,
    ) -> None:
        self._journal = journal
        self._config = config
        self._vault = vault
        self._supervisor = supervisor
        self._providers = providers
        self._tokens = tokens
        self.grants = Grants(journal, config, vault, scopes, supervisor)

    async def add(
        self,
        name: str,
        source: Source,
        secret: str | SignIn,
        *,
        write: bool = False,
        shell: bool = False,
        read_only: bool = False,
    ) -> tuple[str, list[str]]:
        """Nothing is stored unless the source works. Adding a name again replaces it.

        Returns what was found there, and what became of earlier grants.
        """
        if isinstance(source, PluggedServer):
            return "", (await self.add_server(name, source))[1]
        self._check_name(name, source.kind)
        before = self._config.current.sources.get(name)
        source = _keeping("local_only", before, source)
        main = source.servers[0]
        if main in self._supervisor.plugged.names:
            raise EquerryError(
                "invalid_state",
                f"A third-party server is named {main}, so Equerry's own is off. Remove that one, "
                "and add it under another name.",
            )
        if before and source.cumulative:
            source = before.model_copy(
                update={n: getattr(source, n) for n in source.model_fields_set}
            )
            kept = before.identity == source.identity and self._vault.secret(name)
            secret = secret or kept or ""
        if isinstance(secret, SignIn):
            secret = await self._tokens.redeem(name, source, secret)
        found = await self.probe(main, name, source, secret)
        if isinstance(source, Folder):
            accesses = {main: _access(write)}
            if shell:
                found += "; " + await self.probe("shell", name, source, "")
                accesses["shell"] = "change"
        else:
            published = isinstance(source, CalendarAccount) and source.ics
            fixed = read_only or published or source.kind in ("tools", "database", "telegram")
            accesses = {main: _access(not fixed)}
        same = bool(before and before.identity == source.identity)
        # What was granted on another account must not pass to this one, even after a crash.
        notes = [] if same else self.grants.drop(name)
        # The config goes first: were a crash to come between, the source would lack a grant,
        # whereas the other way round it could lack its local-only mark.
        self._store("sources", name, source)
        if source.local_only and not (before and before.local_only):
            path = Path(privacy.location(name, source) or name)
            self._journal.jobs.mark_local_only([name, *map(str, (path, *path.parents))])
        notes += self.grants.add(name, secret, accesses)
        if main in FOLLOWING:
            await self._supervisor.processes[main].configure()
        return found, notes

    async def add_server(self, name: str, server: PluggedServer) -> tuple[bool, list[str]]:
        """As `add`. Says whether any secret went into the vault."""
        self._check_name(name, server.kind)
        sources, plugged = self._config.current.sources, self._supervisor.plugged
        if any(name in each.servers for each in sources.values()) and name in _ADDED_LATER:
            raise EquerryError(
                "invalid_state", f"Equerry's own {name} server is in use. Choose another name."
            )
        before = sources.get(name)
        pins, secrets = await plugged.try_out(name, _keeping("local_only", before, server))
        same = bool(before and before.identity == pins.launch.identity)
        notes = [] if same else self.grants.drop(name)
        self._store("sources", name, pins.launch)
        await plugged.pin(name, pins)
        return bool(secrets), notes + self.grants.add(name, secrets, {name: "change"})

    def account(self, name: str) -> Source:
        accounts = {
            n: s for n, s in self._config.current.sources.items() if s.kind in ("mail", "calendar")
        }
        if name not in accounts:
            choices = f"Use one of: {', '.join(accounts)}." if accounts else "Add one first."
            raise EquerryError("not_found", f"No account is named {name}. {choices}")
        return accounts[name]

    async def login(self, name: str, secret: str | SignIn) -> str:
        """Replace an account's secret, if the new one works. Its index and grants stay."""
        source = self.account(name)
        if isinstance(secret, SignIn):
            secret = await self._tokens.redeem(name, source, secret)
        found = await self.probe(source.servers[0], name, source, secret)
        if self.account(name).identity != source.identity:
            raise EquerryError("invalid_state", f"{name} was changed meanwhile. Log in again.")
        self._vault.renew(name, secret)
        await self._supervisor.processes[source.servers[0]].configure()
        return found

    async def add_model(
        self, name: str, model: ModelConfig, key: str, lane: LaneName | None
    ) -> str:
        self._check_name(name, "model")
        model = _keeping("remote", self._config.current.models.get(name), model)
        require_sendable(key, "key")
        found = await self.probe_model(model, key or None)
        self._vault.put(name, key)
        self._store("models", name, model)

        def choose(document: Any) -> None:
            document.setdefault("default_model", name)
            if lane:
                document.setdefault("lanes", {}).setdefault(lane, {})["model"] = name

        self._config.edit(choose)
        return found

    async def remove(self, names: list[str]) -> str:
        """Remove the first of `names` that is known, with its secret, grants and index."""
        config = self._config.current
        known = [*config.sources, *config.models]
        names = [*names, web.PREFIX + names[0].lower()]
        name = next((name for name in names if name in known), None)
        if name is None:
            choices = f"Use one of: {', '.join(known)}." if known else "Nothing has been added."
            raise EquerryError("not_found", f"No source or model is named {names[0]}. {choices}")

        def drop(document: Any) -> None:
            del document["sources" if name in config.sources else "models"][name]
            if document.get("default_model") == name:
                del document["default_model"]
            for lane in document.get("lanes", {}).values():
                for role in ("model", "fallback"):
                    if lane.get(role) == name:
                        del lane[role]

        source = config.sources.get(name)
        for host, each in config.sources.items() if source and source.kind == "web" else ():
            if each.kind == "host":
                await self.remove([host])
        self.grants.drop(name)
        self._vault.forget(name)
        self._config.edit(drop)
        if isinstance(source, PluggedServer):
            await self._supervisor.plugged.pin(name, None)
        elif source and (process := self._supervisor.all_processes.get(source.servers[0])):
            await process.refresh()
        return name

    async def probe(self, server: str, name: str, source: Source, secret: str) -> str:
        probe = wire.Probe(name=name, source=source, secret=presented(source, secret))
        response = await self._supervisor.ask(
            server, wire.PROBE, probe.model_dump(mode="json"), wire.Context(scope=Scope())
        )
        return str(response.checked()["text"])

    async def probe_model(self, model: ModelConfig, key: str | None) -> str:
        provider = await self._providers.get(model, key)
        try:
            async with asyncio.timeout(None if model.provider == "embedded" else _PROBE_SECONDS):
                return await provider.probe()
        except TimeoutError:
            raise failures.unreachable(model) from None

    @property
    def followed(self) -> dict[str, Source]:
        """Those that a server keeps an index or a copy of."""
        return {n: s for n, s in self._config.current.sources.items() if s.kind in _COUNTED}

    async def trouble(self, name: str) -> EquerryError | None:
        """Why one of those is not syncing just now. Its own server is not contacted."""
        try:
            said = await self._about(name, self.followed[name], wire.TROUBLE, _PROBE_SECONDS)
        except EquerryError as error:
            return error
        return EquerryError.from_json(said["trouble"]) if said["trouble"] else None

    async def progress(self, name: str) -> wire.Progress:
        said = await self._about(name, self.followed[name], wire.PROGRESS, _PROBE_SECONDS)
        return wire.Progress(**said)

    async def _about(
        self, name: str, source: Source, operation: str, seconds: float | None = None
    ) -> dict[str, Any]:
        server = source.servers[0]
        context = wire.Context(scope=self.grants.as_added(server))
        response = await self._supervisor.ask(server, operation, {"source": name}, context, seconds)
        return response.checked()

    async def sync(self) -> list[Finding]:
        async def ask(name: str, operation: str) -> dict[str, Any]:
            return await self._about(name, sources[name], operation)

        async def one(name: str) -> str:
            await self._tokens.require_fresh(name)
            return str((await ask(name, wire.SYNC))["text"])

        sources = self.followed
        syncing = asyncio.gather(*(finding(name, one(name)) for name in sources))
        shown: dict[str, int] = {}
        while not (await asyncio.wait([syncing], timeout=_PROGRESS_SECONDS))[0]:
            for kind, (text, unit) in _COUNTED.items():
                with suppress(EquerryError):
                    names = [name for name, source in sources.items() if source.kind == kind]
                    each = [wire.Progress(**await ask(name, wire.PROGRESS)) for name in names]
                    done, total = sum(one.done for one in each), sum(one.total for one in each)
                    if done < total:
                        shown[kind] = total
                        self._journal.events.progress(text, done, total, unit)
        findings = syncing.result()
        for kind, total in shown.items() if all(each.ok for each in findings) else ():
            text, unit = _COUNTED[kind]
            self._journal.events.progress(text, total, total, unit)
        return findings

    def _check_name(self, name: str, kind: str) -> None:
        config = self._config.current
        if kind in BY_PATH and not paths.is_resolved(name):
            raise EquerryError("invalid_argument", "Give the folder's absolute, resolved path.")
        if kind in ("web", "host", "telegram"):
            proper = f"{web.PREFIX}{web.Site.parse(name)}" if kind == "host" else kind
            if name != proper:
                raise EquerryError("invalid_argument", f"Name this source {proper}.")
        elif kind in ("database", "repo") and name in (*OPTIONAL, "all"):
            raise EquerryError("invalid_argument", f"{name} names a server. Choose another name.")
        elif kind not in BY_PATH and not re.fullmatch(r"\w[\w.@+ -]{0,63}", name):
            raise EquerryError(
                "invalid_argument", f"{name!r} cannot be a name. Use up to 64 letters and digits."
            )
        taken = {n: s.kind for n, s in config.sources.items()} | dict.fromkeys(
            config.models, "model"
        )
        if taken.get(name, kind) != kind:
            raise EquerryError(
                "invalid_state", f"{name} already names a {taken[name]} entry. Choose another name."
            )

    def _store(self, table: str, name: str, record: Record) -> None:
        values = record.model_dump(mode="json", exclude_none=True)

        def put(document: Any) -> None:
            document.setdefault(table, {})[name] = values

        self._config.edit(put)


def _keeping(mark: str, before: Record | None, new: R) -> R:
    """A mark that guards privacy stays when a name is added again, unless it is given anew."""
    if before is None or mark in new.model_fields_set:
        return new
    return new.model_copy(update={mark: getattr(before, mark)})


def _access(changes: bool) -> Access:
    return "change" if changes else "read"
