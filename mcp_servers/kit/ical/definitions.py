"""VTIMEZONE components: a zone from its definition, and a definition from a zone.

icalendar has both. But it keeps the first definition of a name for the whole process and follows
any rule however dense; and what it writes ends at a set date, and starts summer time an hour late.
"""

import calendar
import io
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import accumulate, chain, islice, pairwise
from zoneinfo import ZoneInfo

from mcp_servers.kit.ical import reading, rules
from mcp_servers.kit.ical.lines import Component, Line

# ruff: noqa: DTZ001, DTZ007 - a definition gives its changes by the wall clock

_MAX_CHANGES = 3000
_YEARS_AHEAD = 30
_EPOCH, _EARLIEST = datetime(1970, 1, 1), datetime(1900, 1, 1)


@lru_cache(256)
def zone_from(definition: str) -> tzinfo | None:
    """None if it defines nothing, or cannot be followed."""
    try:
        (component,) = reading.calendar(definition).children
        years = (_years(c, line) for c in component.children for line in c.all("RRULE"))
        if any(so_far > _MAX_CHANGES for so_far in accumulate(years)):
            return None
        every = (change for child in component.children for change in _changes(child))
        changes = sorted(
            {when: (when, old, new) for when, old, new in islice(every, _MAX_CHANGES)}.values()
        )
        return _compiled(changes) if 0 < len(changes) < _MAX_CHANGES else None
    except (ValueError, OverflowError, struct.error):
        return None


def runs_out(definition: Component) -> bool:
    """Whether it changes the clocks, but only for some years."""
    recurring = (child.word("RRULE") for child in definition.children)
    endless = any(rule and "UNTIL" not in rule for rule in recurring)
    offsets = {child.text("TZOFFSETTO") for child in definition.children}
    return len(offsets) > 1 and not endless


def _changes(observance: Component) -> Iterator[tuple[int, int, int]]:
    """When the offset changes, from what and to what, all in seconds."""
    new = _seconds(observance.text("TZOFFSETTO"))
    old = _seconds(observance.text("TZOFFSETFROM") or observance.text("TZOFFSETTO"))
    listed = (_wall(each) for line in observance.all("RDATE") for each in line.value.split(","))
    ruled = (_rule(observance, line).between(_EARLIEST) for line in observance.all("RRULE"))
    walls = chain([_start(observance)], listed, chain.from_iterable(ruled))
    return ((int((wall - _EPOCH).total_seconds()) - old, old, new) for wall in walls)


def _start(observance: Component) -> datetime:
    return _wall(observance.text("DTSTART") or "16010101")


def _rule(observance: Component, line: Line) -> rules.Rule:
    parts = rules.parts_of(line.value)
    if parts.get("FREQ") != "YEARLY":
        raise ValueError
    until = _wall(parts["UNTIL"]) + timedelta(1) if "UNTIL" in parts else None
    return rules.Rule(parts, _start(observance), until)


def _years(observance: Component, line: Line) -> int:
    """How many a rule has to be followed through, even if it gives no change in them."""
    rule = _rule(observance, line)
    # One whose count is never reached has been followed to the horizon to find that out.
    last = rules.HORIZON if rule.count > 1 and rule.last == rule.start else rule.last
    return max(1, last.year - max(rule.start, _EARLIEST).year)


def _wall(value: str) -> datetime:
    return datetime.strptime(re.sub(r"\D", "", value).ljust(14, "0")[:14], "%Y%m%d%H%M%S")


def _seconds(offset: str) -> int:
    found = re.fullmatch(r"([+-]?)([01]?\d):?(\d\d)(\d\d)?", offset)
    if not found:
        raise ValueError
    seconds = int(found[2]) * 3600 + int(found[3]) * 60 + int(found[4] or 0)
    return -seconds if found[1] == "-" else seconds


def _compiled(changes: list[tuple[int, int, int]]) -> tzinfo:
    """As a TZif file (RFC 8536), so that `zoneinfo` sees to skipped and repeated hours."""
    offsets = list(dict.fromkeys([changes[0][1], *(new for _, _, new in changes)]))
    pieces = [
        struct.pack(">5s15x6l", b"TZif2", 0, 0, 0, 0, 0, 0),
        struct.pack(">5s15x6l", b"TZif2", 0, 0, 0, len(changes), len(offsets), 1),
        *(struct.pack(">q", when) for when, _, _ in changes),
        bytes(offsets.index(new) for _, _, new in changes),
        *(struct.pack(">lxx", offset) for offset in offsets),
        b"\0\n\n",
    ]
    return ZoneInfo.from_file(io.BytesIO(b"".join(pieces)))


def definition_of(zone: ZoneInfo, year: int) -> Component:
    """Good from the year before `year` on. Changes that follow a yearly rule get that rule."""
    first, last = year - 1, max(year, datetime.now(UTC).year) + _YEARS_AHEAD
    start = datetime(first, 1, 1, tzinfo=zone)
    children = [_observance(start, start)]
    alike = defaultdict(list)
    for before, after in _transitions(zone, first, last):
        wall = before + timedelta(seconds=1)
        alike[wall.month, wall.weekday(), wall.time(), after.utcoffset()].append((before, after))
    for run in alike.values():
        regular, rule = _yearly([before + timedelta(seconds=1) for before, _ in run], last)
        children += [_observance(*change) for change in run[: regular + 1]]
        if rule:
            children[-1].set("RRULE", rule)
    return Component("VTIMEZONE", [Line.of("TZID", zone.key)], children)


@lru_cache(32)
def _transitions(zone: ZoneInfo, first: int, last: int) -> list[tuple[datetime, datetime]]:
    """The last second before each change, and the first after it."""
    begin, end = (int(datetime(y, 1, 2, tzinfo=UTC).timestamp()) for y in (first, last + 1))

    def offset(second: int) -> timedelta | None:
        return datetime.fromtimestamp(second, zone).utcoffset()

    found = []
    for low, high in pairwise(range(begin, end, 7 * 86400)):
        if offset(low) != offset(high):
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset(middle) == offset(low) else (low, middle)
            found.append((datetime.fromtimestamp(low, zone), datetime.fromtimestamp(high, zone)))
    return found


def _yearly(walls: list[datetime], last: int) -> tuple[int, str | None]:
    """From which of these changes on they follow one rule until the year `last`, and that rule."""
    for nth in (-1, 1, 2, 3, 4):
        place = len(walls)
        while place and _is_nth(walls[place - 1], nth, last - (len(walls) - place)):
            place -= 1
        if len(walls) - place >= 12:
            day = rules.WEEKDAYS[walls[-1].weekday()]
            return place, f"FREQ=YEARLY;BYMONTH={walls[-1].month};BYDAY={nth}{day}"
    return len(walls), None


def _is_nth(wall: datetime, nth: int, year: int) -> bool:
    is_last = wall.day + 7 > calendar.monthrange(wall.year, wall.month)[1]
    return wall.year == year and (is_last if nth < 0 else (wall.day + 6) // 7 == nth)


def _observance(before: datetime, after: datetime) -> Component:
    wall = before + timedelta(seconds=before is not after)
    values = {
        "DTSTART": f"{wall:%Y%m%dT%H%M%S}",
        "TZOFFSETFROM": f"{before:%z}",
        "TZOFFSETTO": f"{after:%z}",
        "TZNAME": after.tzname() or "",
    }
    summer = (after.utcoffset() or timedelta()) > (before.utcoffset() or timedelta())
    name = "DAYLIGHT" if summer and (after.dst() or before.dst()) else "STANDARD"
    return Component(name, [Line.of(*pair) for pair in values.items()])
