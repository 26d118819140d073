"""One event with all its occurrences: its rules, exceptions and overrides."""

import heapq
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import groupby
from typing import NamedTuple

from mcp_servers.kit.ical import reading, revisions, rules
from mcp_servers.kit.ical.entries import Entry
from mcp_servers.kit.ical.lines import Component, Line
from mcp_servers.kit.ical.times import Clocks, Length, Time, length_of, wall_time

FIRST = datetime(3, 1, 1, tzinfo=UTC).timestamp()
LAST = rules.HORIZON.replace(tzinfo=UTC).timestamp()
# More than any change of clocks.
_SLACK = 3 * 3600
_MAX_RULES = 20


class Occurrence(NamedTuple):
    entry: Entry
    # Where the series put it, which stays the same when it is moved. None for a single event.
    slot: int | None
    start: Time
    end: Time
    begins: float
    ends: float

    @classmethod
    def of(cls, entry: Entry, slot: int | None, start: Time, length: Length) -> "Occurrence":
        end = start.after(length)
        return cls(entry, slot, start, end, start.second, end.second)

    def overlaps(self, since: float, until: float) -> bool:
        return self.begins < until and (self.ends > since or self.begins >= since)


class Series:
    """The components of one UID. A single event is a series of one.

    Raises ValueError, with words for the owner, if it cannot be read.
    """

    def __init__(self, calendar: Component, home: tzinfo) -> None:
        self.calendar = calendar
        self.clocks = Clocks(calendar, home)
        components = revisions.latest_first(calendar.inside(*reading.ITEMS))
        if not components:
            raise ValueError("it holds no event")
        main = next((each for each in components if not each.get("RECURRENCE-ID")), None)
        self.master = Entry(main, self.clocks) if main else None
        self.lead = self.master or Entry(components[0], self.clocks)
        self.clock = self.lead.start.clock
        self.rules = self._rules("RRULE")
        self._against = self._rules("EXRULE")
        # By slot: its time on the series' clock, and its length if it has its own.
        self.added: dict[int, tuple[datetime, Length | None]] = {}
        self.excluded: set[int] = set()
        self.excluded_days: set[date] = set()
        self.overrides: dict[int, Entry] = {}
        # Older revisions of what is here.
        self.superseded = [c for c in components if c is not main and not c.get("RECURRENCE-ID")]
        self._skipped: list[str] = []
        if main:
            self._read_dates(main)
        for component in components:
            if line := component.get("RECURRENCE-ID"):
                with self._skipping():
                    entry = Entry(component, self.clocks)
                    if self.overrides.setdefault(self.slot_of(line), entry) is not entry:
                        self.superseded.append(component)
        # The slots of overrides that also apply to all later occurrences.
        self.ranges = sorted(
            slot for slot, entry in self.overrides.items() if _runs_on(entry.component)
        )

    @classmethod
    def read(cls, text: str, home: tzinfo) -> "Series":
        return cls(reading.calendar(text), home)

    @property
    def repeats(self) -> bool:
        return bool(self.rules or self.added or self.overrides)

    @property
    def entries(self) -> list[Entry]:
        return [*filter(None, [self.master]), *self.overrides.values()]

    @property
    def is_damaged(self) -> bool:
        return bool(self._skipped)

    @property
    def doubt(self) -> str | None:
        """Why what it gives may be wrong."""
        zones = (f"its zone {name[:80]!r} is unknown" for name in sorted(self.clocks.unknown))
        return next(iter((*self._skipped, *zones)), None)

    def bounds(self) -> tuple[float, float]:
        """No occurrence lies outside these."""
        slots = [self.clock.slot(self.lead.start.wall), *self.added, *self.overrides]
        slots += [entry.start.clock.slot(entry.start.wall) for entry in self.entries]
        for rule in self.rules:
            if next(rule.between(rule.start + timedelta(seconds=1)), None):
                slots.append(self.clock.slot(rule.last))
        # A day either way, since the owner's zone may change.
        margin = self._reach() + 86400
        return min(slots) - margin, max(slots) + margin

    def between(self, since: float = FIRST, until: float = LAST) -> Iterator[Occurrence]:
        """Those that overlap the span and take place, by their start."""
        if self.master and self.master.cancelled:
            return iter(())
        if not self.repeats:
            only = Occurrence.of(self.lead, None, self.lead.start, self.lead.length)
            return iter([only] if only.overlaps(since, until) else [])
        special = (self.at(slot) for slot in self.overrides)
        moved = sorted((o for o in special if o and o.overlaps(since, until)), key=_begins)
        ahead = _SLACK + self._drift() + 86400 * (self.clock.form == "date")
        slots = self.slots(max(since - self._reach() - ahead, FIRST), min(until + ahead, LAST))
        usual = (self._usual(slot, wall) for slot, wall in slots if slot not in self.overrides)
        inside = (o for o in usual if o.overlaps(since, until) and not o.entry.cancelled)
        return heapq.merge(moved, inside, key=_begins) if moved else inside

    def at(self, slot: int) -> Occurrence | None:
        """The occurrence in this slot, if it takes place."""
        found = None
        if entry := self.overrides.get(slot):
            length = entry.length if entry.is_timed else self.lead.length
            if not self._is_excluded(slot, self.clock.wall(slot)):
                found = Occurrence.of(entry, slot, entry.start, length)
        elif wall := self.wall_of(slot):
            found = self._usual(slot, wall)
        return found if found and not found.entry.cancelled else None

    def wall_of(self, slot: int) -> datetime | None:
        """As the rule has it, which can be a time that the clocks skip."""
        near = self.slots(slot - _SLACK, slot + _SLACK) if FIRST < slot < LAST else ()
        return next((wall for each, wall in near if each == slot), None)

    def nearest(self, now: float, since: float = FIRST, until: float = LAST) -> Occurrence | None:
        """The next occurrence, or else the latest."""
        if now < until and (coming := next(self.between(max(now, since), until), None)):
            return coming
        first, last = self.bounds()
        end, days = min(now, until, last), 40
        while True:
            start = max(end - days * 86400, since)
            if (found := list(self.between(start, end))) or start <= max(first, since):
                return found[-1] if found else None
            days *= 10

    def slots(self, since: float, until: float) -> Iterator[tuple[int, datetime]]:
        """What the rules and dates give, less the exceptions, before any override."""
        if not self.master:
            return
        clock, start = self.clock, self.master.start.wall
        first, last = clock.wall(since), clock.wall(until)
        listed = sorted(
            w for w in (start, *(w for w, _ in self.added.values())) if first <= w <= last
        )
        sources = [iter(listed), *(rule.between(first, last) for rule in self.rules)]
        for slot, walls in groupby(heapq.merge(*sources), clock.slot):
            if not self._is_excluded(slot, wall := next(walls)):
                yield slot, wall

    def slot_of(self, line: Line, value: str | None = None) -> int:
        return self.clock.slot(self.aligned(line, value))

    def aligned(self, line: Line, value: str | None = None) -> datetime:
        """The occurrence that an exception means, however it is written, on the series' clock."""
        given, usual = self.clocks.time(line, value), self.lead.start.wall.time()
        if self.clock.form == "date":
            return datetime.combine(self._day_meant(given), time())
        hourly = not all(rule.is_by_days for rule in self.rules)
        # Older Exchange servers name an occurrence by the midnight before it.
        midnight = given.clock == self.clock and given.wall.time() == time() and not hourly
        if given.all_day or (midnight and self.rules and line.name == "RECURRENCE-ID"):
            return datetime.combine(given.wall.date(), usual)
        same = given.clock.form == "floating" or given.clock == self.clock
        return given.wall if same else given.on(self.clock).wall

    def _day_meant(self, given: Time) -> date:
        if given.clock.form != "utc" or given.wall.time() in (time(), time(23, 59, 59)):
            return given.wall.date()
        # Midnight somewhere, written in UTC.
        local = wall_time(given.second, self.clocks.home)
        if local.time() in (time(), time(23, 59, 59)):
            return local.date()
        late = given.wall.second == 59
        return (given.wall + timedelta(hours=-12 if late else 11, minutes=59)).date()

    def _rules(self, name: str) -> list[rules.Rule]:
        found = []
        values = (
            {line.value.strip() for line in self.master.component.all(name)} if self.master else ()
        )
        for value in sorted(filter(None, values)):
            parts = rules.parts_of(value)
            if self.clock.form == "date":
                parts = {
                    k: v for k, v in parts.items() if k not in ("BYHOUR", "BYMINUTE", "BYSECOND")
                }
            until = self._until(Line.of("UNTIL", parts["UNTIL"])) if "UNTIL" in parts else None
            found.append(rules.Rule(parts, self.lead.start.wall, until))
        if len(found) > _MAX_RULES:
            raise rules.TooDense(f"it has over {_MAX_RULES} rules")
        return found

    def _until(self, line: Line) -> datetime:
        """A date includes all of its day."""
        given = self.clocks.time(line)
        if given.all_day or self.clock.form == "date":
            return datetime.combine(self._day_meant(given), time(23, 59, 59))
        return given.wall if given.clock.form == "floating" else given.on(self.clock).wall

    def _read_dates(self, master: Component) -> None:
        for line, value in dates_of(master, "EXDATE"):
            with self._skipping():
                given = self.clocks.time(line, value)
                if given.all_day and self.clock.form != "date":
                    self.excluded_days.add(given.wall.date())
                else:
                    self.excluded.add(self.slot_of(line, value))
        for line, value in dates_of(master, "RDATE"):
            with self._skipping():
                first, _, end = value.partition("/")
                slot, length = self.slot_of(line, first), None
                if end and self.clock.form != "date":
                    lasts = "P" in end.upper()
                    length = length_of(end) if lasts else Length(0, self.slot_of(line, end) - slot)
                self.added[slot] = self.aligned(line, first), length

    @contextmanager
    def _skipping(self) -> Iterator[None]:
        """One bad exception does not take the series with it."""
        try:
            yield
        except ValueError as error:
            self._skipped.append(str(error))

    def _is_excluded(self, slot: int, wall: datetime) -> bool:
        if slot in self.excluded or wall.date() in self.excluded_days:
            return True
        return any(next(rule.between(wall, wall), None) for rule in self._against)

    def _usual(self, slot: int, wall: datetime) -> Occurrence:
        if place := bisect_right(self.ranges, slot):
            entry = self.overrides[self.ranges[place - 1]]
            moved = entry.start.wall + (wall - self.clock.wall(self.ranges[place - 1]))
            return Occurrence.of(entry, slot, Time(moved, entry.start.clock), entry.length)
        own = self.added[slot][1] if slot in self.added else None
        return Occurrence.of(self.lead, slot, Time(wall, self.clock), own or self.lead.length)

    def _drift(self) -> float:
        return max((abs(self.overrides[s].start.second - s) for s in self.ranges), default=0)

    def _reach(self) -> float:
        lengths = [e.length for e in self.entries] + [own for _, own in self.added.values() if own]
        return max(length.total for length in lengths) + self._drift()


def dates_of(component: Component, name: str) -> Iterator[tuple[Line, str]]:
    for line in component.all(name):
        yield from (
            (line, value) for value in line.value.replace("\\", "").split(",") if value.strip()
        )


def _runs_on(override: Component) -> bool:
    line = override.get("RECURRENCE-ID")
    return bool(line and line.parameters.get("RANGE", "").upper() == "THISANDFUTURE")


def _begins(occurrence: Occurrence) -> float:
    return occurrence.begins
