"""Edits the grants in the vault, records each edit, and says in words what it did."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from assistant.config import ConfigFile
from assistant.gate.scopes import Scopes
from assistant.grants import rules, wording
from assistant.grants.naming import Naming
from assistant.journal import Journal
from assistant.supervisor import Supervisor
from capabilities import messages
from capabilities.errors import EquerryError
from capabilities.grants import (
    ADDED,
    ASSISTANT,
    Access,
    Caller,
    Grant,
    Scope,
    grantable,
    is_built_in,
    scope_for,
    with_built_in,
)
from vault import Vault


@dataclass(frozen=True)
class Edit:
    given: list[Grant]
    taken: list[Grant]
    notes: list[str]


class Grants:
    def __init__(
        self,
        journal: Journal,
        config: ConfigFile,
        vault: Vault,
        scopes: Scopes,
        supervisor: Supervisor,
    ) -> None:
        self._journal = journal
        self._config = config
        self._vault = vault
        self._scopes = scopes
        self._supervisor = supervisor

    @property
    def limits(self) -> list[Grant]:
        """A vault that has none for a source has the assistant's grants as `add` gave them."""
        stated = [grant for grant in with_built_in(self._vault.grants) if grant.holder == ADDED]
        known = {limit.source for limit in stated}
        implied = (g for g in self._vault.grants if g.holder == ASSISTANT and g.source not in known)
        return stated + rules.held_by(ADDED, implied)

    @property
    def live(self) -> list[Grant]:
        now = datetime.now(UTC)
        return [
            g for g in with_built_in(self._vault.grants) if g.holder != ADDED and g.is_live(now)
        ]

    @property
    def sources(self) -> set[str]:
        """All that a grant can be over."""
        return grantable(self._config.current.sources)

    def offered(self, server: str, holder: str | None = None) -> list[Grant]:
        """The most that a grant of a whole server gives. Another client gets the memory, the
        reminders and the phone lines only by name."""
        wanted = server != "all" or holder == ASSISTANT
        return [
            g
            for g in self.limits
            if server in ("all", g.server) and g.source in self.sources
            if wanted or not (is_built_in(g.source) or g.server == messages.SERVER)
        ]

    def as_added(self, server: str) -> Scope:
        """For upkeep that only the owner sees the result of."""
        sources = self._config.current.sources
        return scope_for(Caller(holder=ADDED), server, self.limits, sources, datetime.now(UTC))

    async def give(
        self,
        holder: str,
        server: str,
        names: Sequence[str],
        *,
        write: bool,
        length: timedelta | None,
        also: bool,
        cwd: str | None,
    ) -> Edit:
        """The new grants take the place of all that they overlap, unless `also`."""
        if not re.fullmatch(r"\w[\w.@+ -]{0,63}", holder):
            raise EquerryError(
                "invalid_argument", f"{holder!r} cannot be a name. Use up to 64 letters and digits."
            )
        limits = self._limits_on(server, holder)
        if names and server == "all":
            raise EquerryError("invalid_argument", "A scope belongs to one server. Name that one.")
        naming = Naming(self._scopes, self._supervisor, server, limits, cwd)
        widest = list(dict.fromkeys([await naming.widest(name) for name in names])) or limits
        if limits != self._limits_on(server, holder):
            raise EquerryError("invalid_state", "The sources changed meanwhile. Run this again.")
        until = datetime.now(UTC) + length if length else None
        new = [
            g.model_copy(update={"holder": holder, "until": until})
            for g in rules.asked(widest, write=write, named=bool(names))
        ]
        held = [grant for grant in self.live if grant.holder == holder]
        if also:
            old = [g for g in held if any(rules.same(g, n) for n in new)]
        else:
            old = [g for g in held if any(rules.overlap(g, each) for each in widest)]
            # Or a command would show what the files tools no longer do.
            for shell in (g for g in held if g.server == "shell" and server == "files"):
                if (cut := rules.cut_to(shell, new)) not in ([], [shell]):
                    old, new = [*old, shell], new + cut
        self._replace(old, new)
        notes = [f"{holder} may {self._words(new)}."]
        if lost := [grant for grant in old if grant not in new]:
            notes.append(f"This replaces its grant to {self._words(lost)}.")
        if kept := [g for g in held if g not in old and server in ("all", g.server)]:
            notes.append(f"It may still {self._words(kept)}.")
        if until and lost:
            notes.append("What it had before does not come back by itself; grant that again.")
        if private := [grant.name for grant in new if self._scopes.is_local_only(grant.root)]:
            which = ", ".join(dict.fromkeys(private))
            notes.append(f"Local-only, so kept from remote models and outside clients: {which}.")
        return Edit(new, lost, notes)

    async def revoke(self, holder: str, server: str, names: Sequence[str], cwd: str | None) -> Edit:
        self._check_server(server)

        def held() -> list[Grant]:
            return [g for g in self.live if g.holder == holder and server in ("all", g.server)]

        if not held():
            where = f" on the {server} server" * (server != "all")
            raise EquerryError("not_found", f"{holder} has no grant{where}. See `equerry grants`.")
        meant = [each for name in names for each in await self._meant(name, held(), cwd)]
        old = [g for g in held() if not names or any(rules.within(g, each) for each in meant)]
        left = [grant for grant in self.live if grant.holder == holder and grant not in old]
        wider = [g for g in left if any(g.covers(each) for each in meant or old)]
        if not old:
            raise EquerryError(
                "invalid_state",
                f"{holder} has that only as part of {wider[0].name}. Revoke all of it, or name "
                f"what is to stay with `equerry grant {holder} {wider[0].server} --scope …`.",
            )
        self._replace(old, [])
        notes = [f"{holder} may no longer {self._words(old)}."]
        return Edit([], old, notes + [f"It may still {self._words(wider)}."] * bool(wider))

    def add(self, source: str, secret: str, accesses: Mapping[str, Access]) -> list[str]:
        """Store a source's secret, and grant all of it to the assistant. Others keep what they
        have, as far as `accesses` allows. Says what that undid."""
        limits = [
            Grant(holder=ADDED, server=s, source=source, access=a) for s, a in accesses.items()
        ]
        before = [grant for grant in self.live if grant.source == source]
        ours = [grant for grant in before if grant.holder == ASSISTANT]
        theirs = [grant for grant in before if grant.holder != ASSISTANT]
        whole = rules.held_by(ASSISTANT, (limit for limit in self.limits if limit.source == source))
        new = rules.held_by(ASSISTANT, limits) + [
            g if accesses[g.server] == "change" else g.model_copy(update={"access": "read"})
            for g in theirs
            if g.server in accesses
        ]
        self._vault.put(source, secret, limits + new)
        self._record(before, new)
        notes = self._losses(grant for grant in theirs if grant not in new)
        if set(ours) != set(whole):
            had = f"could only {self._words(ours)}" if ours else "had no grant on it"
            notes.append(
                f"The assistant {had}, and now has all of {source} again. To narrow that, run "
                f"`equerry grant assistant {limits[0].server} --scope …`."
            )
        return notes

    def drop(self, source: str) -> list[str]:
        """End every grant over a source that is going, or that is to name another account."""
        old = [grant for grant in self.live if grant.source == source]
        if any(grant.source == source for grant in self._vault.grants):
            self._vault.regrant(g for g in self._vault.grants if g.source != source)
            self._record(old, [])
        narrow = (g for g in old if g.holder != ASSISTANT or g.section or g.until)
        return [
            f"The grant of {g.holder} to {self._words([g])} has ended, as {source} has changed."
            + " It now has all of it." * (g.holder == ASSISTANT)
            for g in narrow
        ]

    async def _meant(self, name: str, held: list[Grant], cwd: str | None) -> list[Grant]:
        """What a grant is over may have gone, so its name is tried before any server is asked."""
        found = [g for g in held if name.rstrip("/") == g.name and g.section]
        for server in dict.fromkeys(grant.server for grant in held if not found):
            naming = Naming(self._scopes, self._supervisor, server, self._limits_on(server), cwd)
            try:
                found.append(await naming.widest(name))
            except EquerryError as error:
                if error.code == "ambiguous":
                    raise
        if not any(rules.overlap(grant, each) for grant in held for each in found):
            names = ", ".join(dict.fromkeys(grant.name for grant in held))
            raise EquerryError("not_found", f"No grant is over {name!r}. Use one of: {names}.")
        return found

    def _limits_on(self, server: str, holder: str | None = None) -> list[Grant]:
        self._check_server(server)
        if not (limits := self.offered(server, holder)):
            raise EquerryError(
                "not_found", f"No source is added for {server}. See `equerry add --help`."
            )
        return limits

    def _check_server(self, server: str) -> None:
        if server not in (*(names := self._supervisor.names), "all"):
            raise EquerryError(
                "not_found", f"There is no server {server[:40]!r}. Use {', '.join(names)} or all."
            )

    def _replace(self, old: list[Grant], new: list[Grant]) -> None:
        kept = (grant for grant in self.live if grant not in old)
        self._vault.regrant(dict.fromkeys([*self.limits, *kept, *new]))
        self._record(old, new)

    def _record(self, old: list[Grant], new: list[Grant]) -> None:
        zone = self._config.last_good.zone
        with self._journal.transaction():
            for type, these, others in (("grant_revoked", old, new), ("grant_given", new, old)):
                for grant in (grant for grant in these if grant not in others):
                    self._journal.events.record(type, wording.view(grant, zone))

    def _losses(self, grants: Iterable[Grant]) -> list[str]:
        return [f"{g.holder} may no longer {self._words([g])}." for g in grants]

    def _words(self, grants: Iterable[Grant]) -> str:
        return wording.phrases(grants, self._config.last_good.zone)
