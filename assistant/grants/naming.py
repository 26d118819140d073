"""Finds the source, subfolder, mail folder or calendar that a `--scope` names."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assistant.gate.scopes import Scopes
from assistant.supervisor import Supervisor
from capabilities import guarded, messages, wire
from capabilities.errors import EquerryError
from capabilities.grants import Grant, Scope, is_built_in
from capabilities.servers import OPTIONAL
from capabilities.text import inert_name, one_line
from mcp_servers.kit import paths, words

_SYNC_SECONDS = 20
_LISTS = {"mail": ("mail_folders", "folders"), "calendar": ("calendar_calendars", "calendars")}


@dataclass(frozen=True)
class Naming:
    scopes: Scopes
    supervisor: Supervisor
    server: str
    # What the sources of this server were added with.
    limits: Sequence[Grant]
    # Where the owner stands, for a relative path.
    cwd: str | None

    async def widest(self, text: str) -> Grant:
        """The most that can be granted over what `text` names."""
        if not text.strip() or "\0" in text:
            raise EquerryError("invalid_argument", "A scope is empty or has a NUL. Name a source.")
        for limit in self.limits:
            if text.rstrip("/") == limit.source and not limit.is_path:
                return limit
        whole = self.server in (*OPTIONAL, messages.SERVER)
        if whole or all(is_built_in(limit.source) for limit in self.limits):
            named = {g.source.partition(":")[2] or g.source: g for g in self.limits}
            if text in named:
                return named[text]
            raise EquerryError(
                "not_found", f"Nothing is named {text[:200]!r}. Use {' or '.join(named)}."
            )
        return await self._section(text) if self.server in _LISTS else self._path(text)

    def _path(self, text: str) -> Grant:
        folders = [g for g in self.limits if g.is_path]
        roots = tuple(limit.source for limit in folders)
        here = Path(os.path.realpath(Path(self.cwd or "/", text)))
        found = [here]
        if not os.path.isabs(text) and not (os.path.exists(here) and paths.within_any(here, roots)):
            readings = paths.readings(Scope(read=roots), "read", text)
            found = list(filter(os.path.exists, readings)) or found
        if len(found) > 1:
            raise _ambiguous(text, [str(path) for path in found])
        path, name = str(found[0]), inert_name(found[0])
        if self.scopes.is_own(path):
            raise EquerryError("denied", f"{name} is Equerry's own. Choose another folder.")
        # A folder of programs is granted whole or not at all.
        holding = [
            g
            for g in folders
            if g.source == path
            or (paths.within(path, g.source) and (self.server, g.access) != ("shell", "read"))
        ]
        if not holding:
            add = f"equerry add folder {name}" + " --shell" * (self.server == "shell")
            raise EquerryError(
                "denied",
                f"{name} is not within what was added for the {self.server} server "
                f"({_some([limit.source for limit in self.limits])}). Run `{add}` first.",
            )
        # A grant opens the guarded file that it names, and only `add folder` may do that.
        steers = guarded.steers_git(path) or guarded.cannot_be_link(path)
        holding = [
            g
            for g in holding
            if g.source == path or not (steers or guarded.guard_of(path, g.source))
        ]
        if not holding:
            raise EquerryError(
                "denied",
                f"{name} can hold keys or start programs, so it must be added by its own name. "
                f"Run `equerry add folder {name}` first.",
            )
        limit = max(holding, key=lambda g: (g.access == "change", len(g.source)))
        if limit.source == path:
            return limit
        if not os.path.exists(path):
            raise EquerryError("not_found", f"There is no {name}. Create it, or name another.")
        return limit.model_copy(update={"section": path})

    async def _section(self, text: str) -> Grant:
        account, _, rest = text.partition("/")
        named = [limit for limit in self.limits if limit.source == account]
        among, wanted = (named, rest) if named else (self.limits, text)
        for again in (False, True):
            known = [each for limit in among for each in await self._listed(limit, again)]
            key = words.fold(wanted.strip("/ "))
            for found in (
                [g for g, _ in known if wanted in (g.section, g.title)],
                [g for g, _ in known if key == words.fold(g.title or g.section or "")],
                [g for g, role in known if key == role],
            ):
                if len(found) > 1:
                    alike = len({grant.name for grant in found}) < len(found)
                    names = [f"{g.source}/{g.section}" if alike else g.name for g in found]
                    raise _ambiguous(text, names)
                if found:
                    return found[0]
        choices = _some([*(limit.source for limit in among), *(grant.name for grant, _ in known)])
        raise EquerryError("not_found", f"Nothing is named {text[:200]!r}. Use one of: {choices}.")

    async def _listed(self, limit: Grant, renew: bool) -> list[tuple[Grant, str | None]]:
        """A grant over each folder or calendar of an account, with what a folder is for."""
        context = wire.Context(scope=Scope(read=(limit.source,)))
        if renew:
            # What is asked for may be new. A first sync lists it long before it ends.
            with suppress(TimeoutError, EquerryError):
                async with asyncio.timeout(_SYNC_SECONDS):
                    source = {"source": limit.source}
                    await self.supervisor.ask(self.server, wire.SYNC, source, context, None)
        tool, field = _LISTS[self.server]
        response = await self.supervisor.ask(self.server, tool, {}, context)
        # An account may have no calendar yet.
        empty = (response.reply.error or {}).get("code") == "not_found"
        rows: list[dict[str, Any]] = [] if empty else response.checked()[field]
        return [(limit.model_copy(update=_section(row)), row.get("role")) for row in rows]


def _section(row: dict[str, Any]) -> dict[str, str]:
    return (
        {"section": row["url"], "title": row["name"]} if "url" in row else {"section": row["name"]}
    )


def _ambiguous(text: str, names: Sequence[str]) -> EquerryError:
    return EquerryError("ambiguous", f"{text[:200]!r} could be {_some(names)}. Give one of those.")


def _some(names: Sequence[str]) -> str:
    return one_line(", ".join(names), 1000)
