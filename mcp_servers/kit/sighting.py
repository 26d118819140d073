"""What the servers share in looking for a trigger's items."""

import time
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from capabilities.watching import Look, Sightings
from mcp_servers.kit import words
from mcp_servers.kit.server import Server
from mcp_servers.kit.tools import Call

_STAMP_SECONDS = 0.5
# However busy a source is, looking at it takes one part in this many of a core.
_SHARE = 200
_LONGEST_REST = 60


def look(server: Server, call: Call, asked: Look) -> Sightings:
    began = time.thread_time()
    found = server.look(call, asked)
    rest = min(_SHARE * (time.thread_time() - began), _LONGEST_REST)
    return found.model_copy(update={"rest": 0 if asked.first else rest})


def listen(server: Server, call: Call, known: str | None) -> str:
    """The server's stamp, once that is no longer the `known` one."""
    while (stamp := f"{server.born} {server.stamp()}") == known:
        if call.cancelled.wait(_STAMP_SECONDS):
            break
    return stamp


def has_part(wanted: Sequence[str], text: str) -> bool:
    """Like the other filters, it holds if none is given."""
    return not wanted or any(words.fold(part) in words.fold(text) for part in wanted)


def has_name(patterns: Sequence[str], names: Iterable[str]) -> bool:
    """A pattern with no wildcard may be any part of the name."""

    def fits(name: str, pattern: str) -> bool:
        return pattern in name or fnmatchcase(name, pattern)

    pairs = ((name, pattern) for name in names for pattern in patterns)
    return not patterns or any(fits(*map(words.fold, pair)) for pair in pairs)


def has_person(wanted: Sequence[str], people: Iterable[tuple[str, str]]) -> bool:
    """`people` are names and addresses. Anyone can put an address in their name, so an address or
    a domain is compared only with the address."""

    def fits(part: str, name: str, address: str) -> bool:
        if part.startswith("@"):
            return address.endswith((part, f".{part[1:]}"))
        if "@" in part:
            return address.startswith(part) if part.endswith("@") else address == part
        return part in name or part in address

    triples = ((part.strip(), *person) for person in people for part in wanted)
    return not wanted or any(fits(*map(words.fold, triple)) for triple in triples)
