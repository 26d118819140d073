"""One event with all its occurrences: its slots, and the overrides of some of them."""

import heapq
from bisect import bisect_right
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from mcp_servers.kit.ical import reading, revisions
from mcp_servers.kit.ical.entries import Entry
from mcp_servers.kit.ical.lines import Component, Line
from mcp_servers.kit.ical.slots import FIRST, LAST, SLACK, Slots
from mcp_servers.kit.ical.times import Clocks, Length, Time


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


class Series(Slots):
    """The components of one UID. A single event is a series of one.

    Raises ValueError, with words for the owner, if it cannot be read.
    """

    def __init__(self, calendar: Component, home: tzinfo) -> None:
        self.calendar = calendar
        clocks = Clocks(calendar, home)
        components = revisions.latest_first(calendar.inside(*reading.ITEMS))
        masters = [each for each in components if not each.text("RECURRENCE-ID")]
        special = [each for each in components if each.text("RECURRENCE-ID")]
        super().__init__(_first_readable(masters[:1] or special, clocks), clocks)
        self.overrides: dict[int, Entry] = {}
        # Older revisions of what is here.
        self.superseded = masters[1:]
        self._read_overrides(special)
        self.skipped += filter(None, (entry.fault for entry in self.entries))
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
    def doubt(self) -> str | None:
        """Why what it gives may be wrong."""
        zones = (f"its zone {name[:80]!r} is unknown" for name in sorted(self.clocks.unknown))
        return next(iter((*self.skipped, *zones)), None)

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
        special = (self._moved(slot, entry) for slot, entry in self.overrides.items())
        near = (
            o
            for o in special
            if o.slot is not None and o.overlaps(since, until) and self.at(o.slot)
        )
        moved = sorted(near, key=_begins)
        ahead = SLACK + self._drift() + 86400 * (self.clock.form == "date")
        slots = self.slots(since - self._reach() - ahead, until + ahead)
        usual = (self._usual(slot, wall) for slot, wall in slots if slot not in self.overrides)
        inside = (o for o in usual if o.overlaps(since, until) and not o.entry.cancelled)
        return heapq.merge(moved, inside, key=_begins) if moved else inside

    def at(self, slot: int) -> Occurrence | None:
        """The occurrence in this slot, if it takes place."""
        entry, wall = self.overrides.get(slot), self.gives(slot)
        if not (entry or wall) or self.is_excluded(slot, wall or self.clock.wall(slot)):
            return None
        found = (
            self._moved(slot, entry) if entry else self._usual(slot, wall or self.clock.wall(slot))
        )
        return None if found.entry.cancelled else found

    def typical(self, occurrence: Occurrence) -> Occurrence:
        """The occurrence as it would be without an override of its own."""
        slot = occurrence.slot
        if slot is None or slot not in self.overrides or not self.master:
            return occurrence
        return self._usual(slot, self.wall_of(slot))

    def nearest(
        self,
        now: float,
        since: float = FIRST,
        until: float = LAST,
        fits: Callable[[Occurrence], bool] = bool,
    ) -> Occurrence | None:
        """The next occurrence, or else the latest."""
        coming = self.between(max(now, since), until) if now < until else ()
        return next(filter(fits, coming), None) or self.latest(min(now, until), since, fits)

    def latest(
        self, until: float, since: float = FIRST, fits: Callable[[Occurrence], bool] = bool
    ) -> Occurrence | None:
        first, last = self.bounds()
        end, days = min(until, last), 40
        while True:
            start = max(end - days * 86400, since)
            if (found := list(filter(fits, self.between(start, end)))) or start <= max(
                first, since
            ):
                return found[-1] if found else None
            days *= 10

    def _read_overrides(self, components: list[Component]) -> None:
        astray: list[tuple[Line, Entry]] = []
        for component in components:
            with self.skipping():
                line, entry = component.all("RECURRENCE-ID")[0], Entry(component, self.clocks)
                if self.rules and not self.gives(self.slot_of(line)):
                    astray.append((line, entry))
                else:
                    self._take(self.slot_of(line), entry)
        for line, entry in astray:
            # Programs name an occurrence by its midnight, by a time that the series once had, or
            # in the wrong zone.
            day = datetime.combine(self.aligned(line).date(), self.lead.start.wall.time())
            slot = self.clock.slot(day)
            if all(rule.is_by_days for rule in self.rules) and self.gives(slot):
                self._take(slot, entry)
            elif entry.component.number("SEQUENCE") < self.lead.component.number("SEQUENCE"):
                self.superseded.append(entry.component)
            else:
                self._take(self.slot_of(line), entry)

    def _take(self, slot: int, entry: Entry) -> None:
        if self.overrides.setdefault(slot, entry) is not entry:
            self.superseded.append(entry.component)

    def _moved(self, slot: int, entry: Entry) -> Occurrence:
        if entry.is_timed:
            return Occurrence.of(entry, slot, entry.start, entry.length)
        return Occurrence.of(entry, slot, Time(self.clock.wall(slot), self.clock), self.lead.length)

    def _usual(self, slot: int, wall: datetime) -> Occurrence:
        if place := bisect_right(self.ranges, slot):
            first = self._moved(self.ranges[place - 1], self.overrides[self.ranges[place - 1]])
            start = first.start.on(self.clock) if first.start.clock.form == "utc" else first.start
            moved = start.wall + (wall - self.clock.wall(self.ranges[place - 1]))
            length = first.entry.length if first.entry.is_timed else self.lead.length
            return Occurrence.of(first.entry, slot, Time(moved, start.clock), length)
        own = self.added[slot][1] if slot in self.added else None
        return Occurrence.of(self.lead, slot, Time(wall, self.clock), own or self.lead.length)

    def _drift(self) -> float:
        return max((abs(self.overrides[s].start.second - s) for s in self.ranges), default=0)

    def _reach(self) -> float:
        lengths = [e.length for e in self.entries] + [own for _, own in self.added.values() if own]
        return max(length.total for length in lengths) + self._drift()


def _first_readable(components: list[Component], clocks: Clocks) -> Entry:
    faults = []
    for component in components:
        try:
            return Entry(component, clocks)
        except ValueError as error:
            faults.append(error)
    raise faults[0] if faults else ValueError("it holds no event")


def _runs_on(override: Component) -> bool:
    line = override.get("RECURRENCE-ID")
    return bool(line and line.parameters.get("RANGE", "").upper() == "THISANDFUTURE")


def _begins(occurrence: Occurrence) -> float:
    return occurrence.begins
