"""Where a series puts its occurrences: its rules and dates, less its exceptions."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby

from mcp_servers.kit.ical import rules
from mcp_servers.kit.ical.entries import Entry
from mcp_servers.kit.ical.lines import Component, Line
from mcp_servers.kit.ical.times import Clocks, Length, Time, length_of, wall_time

FIRST = datetime(3, 1, 1, tzinfo=UTC).timestamp()
LAST = rules.HORIZON.replace(tzinfo=UTC).timestamp()
# More than any change of clocks.
SLACK = 3 * 3600
_MAX_RULES = 20


class Slots:
    """`lead` is the master, or if there is none an override, which then only gives the clock."""

    def __init__(self, lead: Entry, clocks: Clocks) -> None:
        self.lead, self.clocks, self.clock = lead, clocks, lead.start.clock
        self.master = None if lead.component.text("RECURRENCE-ID") else lead
        # What had to be passed over, in words.
        self.skipped: list[str] = []
        self.rules = self._rules("RRULE")
        self._against = self._rules("EXRULE")
        # By slot: its time on the series' clock, and its length if it has its own.
        self.added: dict[int, tuple[datetime, Length | None]] = {}
        self.excluded: set[int] = set()
        self.excluded_days: set[date] = set()
        if self.master:
            self._read_dates(lead.component)

    def slots(
        self, since: float, until: float, *, excluded: bool = False
    ) -> Iterator[tuple[int, datetime]]:
        """Before any override; with `excluded`, also before any exception."""
        if not self.master:
            return
        first, last = self.clock.wall(max(since, FIRST)), self.clock.wall(min(until, LAST))
        listed = (self.lead.start.wall, *(wall for wall, _ in self.added.values()))
        sources = [sorted(wall for wall in listed if first <= wall <= last)]
        walls = heapq.merge(*sources, *(rule.between(first, last) for rule in self.rules))
        for slot, alike in groupby(walls, self.clock.slot):
            wall = next(alike)
            if excluded or not self.is_excluded(slot, wall):
                yield slot, wall

    def gives(self, slot: int) -> datetime | None:
        """The time as the rule has it, which can be one that the clocks skip."""
        near = self.slots(slot - SLACK, slot + SLACK, excluded=True) if FIRST < slot < LAST else ()
        return next((wall for each, wall in near if each == slot), None)

    def wall_of(self, slot: int) -> datetime:
        return self.gives(slot) or self.clock.wall(slot)

    def is_excluded(self, slot: int, wall: datetime) -> bool:
        if slot in self.excluded or wall.date() in self.excluded_days:
            return True
        return any(next(rule.between(wall, wall), None) for rule in self._against)

    def slot_of(self, line: Line, value: str | None = None) -> int:
        return self.clock.slot(self.aligned(line, value))

    def aligned(self, line: Line, value: str | None = None) -> datetime:
        """The time that an exception means, however it is written, on the series' clock."""
        given = self.clocks.time(line, value)
        if self.clock.form == "date":
            return datetime.combine(self._day_meant(given), time())
        if given.all_day:
            return datetime.combine(given.wall.date(), self.lead.start.wall.time())
        return self._local(given)

    @contextmanager
    def skipping(self) -> Iterator[None]:
        """One bad line does not take the series with it."""
        try:
            yield
        except rules.TooDense:
            raise
        except (ValueError, OverflowError) as error:
            self.skipped.append(str(error))

    def _local(self, given: Time) -> datetime:
        same = given.clock.form == "floating" or given.clock == self.clock
        return given.wall if same else given.on(self.clock).wall

    def _day_meant(self, given: Time) -> date:
        """In UTC it may be the first or the last moment of a day somewhere."""
        edges, wall = ("00:00", "23:59"), given.wall
        if given.clock.form != "utc" or f"{wall:%H:%M}" in edges:
            return wall.date()
        if f"{(local := wall_time(given.second, self.clocks.usual)):%H:%M}" in edges:
            return local.date()
        if wall.minute == 59:
            return (wall - timedelta(hours=11)).date()
        return (wall + timedelta(hours=3)).date()

    def _rules(self, name: str) -> list[rules.Rule]:
        lines = self.lead.component.all(name) if self.master else ()
        values, found = sorted({line.value.strip() for line in lines} - {""}), []
        if len(values) > _MAX_RULES:
            raise rules.TooDense(f"it has over {_MAX_RULES} rules")
        for parts in map(rules.parts_of, values):
            if self.clock.form == "date":
                parts = {name: value for name, value in parts.items() if name not in rules.CLOCK}
            with self.skipping():
                until = self._until(Line.of("UNTIL", parts["UNTIL"])) if "UNTIL" in parts else None
                rule = rules.Rule(parts, self.lead.start.wall, until)
                # dateutil finds some faults only on its first step.
                if not rule.is_by_days:
                    rule.first()
                found.append(rule)
        return found

    def _until(self, line: Line) -> datetime:
        """A date includes all of its day."""
        given = self.clocks.time(line)
        if given.all_day or self.clock.form == "date":
            return datetime.combine(self._day_meant(given), time(23, 59, 59))
        return self._local(given)

    def _read_dates(self, master: Component) -> None:
        for line, value in dates_of(master, "EXDATE"):
            with self.skipping():
                given = self.clocks.time(line, value)
                if given.all_day and self.clock.form != "date":
                    self.excluded_days.add(given.wall.date())
                else:
                    self.excluded.add(self.slot_of(line, value))
        for line, value in dates_of(master, "RDATE"):
            with self.skipping():
                first, _, end = value.partition("/")
                slot, length = self.slot_of(line, first), None
                if end and self.clock.form != "date":
                    lasts = "P" in end.upper()
                    length = length_of(end) if lasts else Length(0, self.slot_of(line, end) - slot)
                self.added[slot] = self.aligned(line, first), length and length.bounded()


def dates_of(component: Component, name: str) -> Iterator[tuple[Line, str]]:
    for line in component.all(name):
        values = line.value.replace("\\", "").split(",")
        yield from ((line, value) for value in values if value.strip())
