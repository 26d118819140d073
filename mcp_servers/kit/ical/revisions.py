"""Which copy of an event is the latest, and whether two copies say the same."""

import json
import re
from collections.abc import Collection
from typing import Any

from mcp_servers.kit.blobs import digest
from mcp_servers.kit.ical.lines import Component, Line

# Servers set these as they please; they are no part of what the owner sees.
BOOKKEEPING = frozenset(
    {"DTSTAMP", "LAST-MODIFIED", "CREATED", "SEQUENCE", "SCHEDULE-STATUS", "VTIMEZONE"}
    | {"PRODID", "VERSION", "CALSCALE", "METHOD"}
)


def rank(component: Component) -> tuple[int, str]:
    """DTSTAMP may only say when it was exported."""
    stamp = component.text("LAST-MODIFIED") or component.text("DTSTAMP")
    return component.number("SEQUENCE"), re.sub(r"\D", "", stamp)


def latest_first(components: list[Component]) -> list[Component]:
    """Of equals, the one further down is the later."""
    return sorted(components, key=rank)[::-1] if components[1:] else components


def sequence(calendar: Component) -> int:
    return max((child.number("SEQUENCE") for child in calendar.children), default=0)


def version(component: Component, ignoring: Collection[str] = BOOKKEEPING) -> str:
    """A hash that outlasts reordering and restamping. It leaves out the components, lines and
    parameters named in `ignoring`."""

    def line(each: Line) -> Any:
        parameters = sorted(pair for pair in each.parameters.items() if pair[0] not in ignoring)
        return each.name, parameters, each.text.strip()

    lines = sorted(line(each) for each in component.lines if each.name not in ignoring)
    children = sorted(version(c, ignoring) for c in component.children if c.name not in ignoring)
    return digest(json.dumps([component.name, lines, children]).encode())


def differ(one: Component, other: Component, ignoring: Collection[str]) -> bool:
    return version(one, ignoring) != version(other, ignoring)
