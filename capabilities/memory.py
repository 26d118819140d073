"""The memory server's sources. They need no adding, so the config does not hold them."""

from collections.abc import Mapping

from capabilities.changes import Part
from capabilities.sources import Source, is_displaced

SERVER = "memory"
# No source that the owner adds can have a colon in its name, unless that is a path.
PREFIX = "memory:"
FACTS = f"{PREFIX}facts"
CONVERSATIONS = f"{PREFIX}conversations"

DISPLACED = (
    "A third-party server is named memory, so Equerry's own memory is off. To have both, remove "
    "that server and add it under another name."
)


def own_sources(sources: Mapping[str, Source]) -> tuple[str, ...]:
    """None while a third-party server has the name, as a popular one does."""
    return () if is_displaced(SERVER, sources) else (FACTS, CONVERSATIONS)


def is_source(label: str) -> bool:
    """A conversation's labels also name each single memory that it has seen."""
    return label in (FACTS, CONVERSATIONS) or not label.startswith(PREFIX)


def is_direct(part: Part) -> bool:
    """Whether it comes from the owner's own `memory` command, which needs no grant."""
    return (part.server, part.sources) == (SERVER, (FACTS,)) and bool(part.payload.get("direct"))
