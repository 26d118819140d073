"""The schedule server's source. Like the memory's, it needs no adding."""

from collections.abc import Mapping

from capabilities.sources import Source, is_displaced

SERVER = "schedule"
SOURCE = "schedule:reminders"

DISPLACED = (
    "A third-party server is named schedule, so a conversation can set no reminder. To have both, "
    "remove that server and add it under another name."
)


def own_sources(sources: Mapping[str, Source]) -> tuple[str, ...]:
    """None while a third-party server has the name."""
    return () if is_displaced(SERVER, sources) else (SOURCE,)
