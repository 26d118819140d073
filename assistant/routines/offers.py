"""The standing approvals that a routine needs, cut to its own grants."""

import secrets
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from assistant.config import Config
from assistant.gate.scopes import Scopes
from assistant.routines.needs import Need
from assistant.routines.routine import Routine
from capabilities.grants import Caller
from capabilities.standing import ANY_FOLDER, CARRIES, Extent, Standing


def offered(
    routine: Routine, caller: Caller, scopes: Scopes, config: Config, lasting: timedelta
) -> Iterator[Standing]:
    """None is in force until it is added."""
    for need in routine.needs:
        if extent := _extent(need, caller, scopes, config):
            yield Standing(
                id=f"s{secrets.token_hex(3)}",
                holder=caller.asker,
                tool=need.tool,
                extent=extent,
                per_day=need.per_day,
                until=datetime.now(UTC) + lasting,
                people=frozenset(need.people),
            )


def _extent(need: Need, caller: Caller, scopes: Scopes, config: Config) -> Extent | None:
    """None if the routine may change nothing of that kind."""
    sources: set[tuple[str, str | None]] = set()
    places: set[str] = set()
    for server, _, action in (each.partition(" ") for each in need.actions):
        roots = scopes.of(caller, server).change
        if server == "shell":
            roots = tuple(root for root in roots if root in need.places)
        for root in roots:
            is_folder = root.startswith("/")
            sources.add((root, None if is_folder else config.sources[root].identity))
            if server == "calendar" or (server == "mail" and action in ("file", "folder")):
                places |= {f"{root}/{name}" for name in need.places or [ANY_FOLDER]}
            else:
                places.add(root)
    if CARRIES in need.powers:
        places |= set(scopes.of(caller, "files").read)
    extent = Extent(
        sources=frozenset(sources),
        actions=frozenset(need.actions),
        places=frozenset(places),
        recipients=frozenset(need.recipients),
        powers=frozenset(need.powers),
    )
    return extent if sources else None
