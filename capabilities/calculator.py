"""The calculator's source. It needs no adding, and holds no data."""

from collections.abc import Mapping

from capabilities.sources import Source, is_displaced

# Also the name of its one tool.
SERVER = "calculate"
SOURCE = "calculate:sums"


def own_sources(sources: Mapping[str, Source]) -> tuple[str, ...]:
    """None while a third-party server has the name."""
    return () if is_displaced(SERVER, sources) else (SOURCE,)
