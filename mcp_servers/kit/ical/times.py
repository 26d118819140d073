"""Dates, times and durations as they are written in a calendar."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from mcp_servers.kit.ical import definitions, zones
from mcp_servers.kit.ical.lines import Component, Line

# ruff: noqa: DTZ001 - a wall-clock time has no zone

_TIME = re.compile(
    r"(\d{4})-?(\d\d)-?(\d\d)(?:[T ]?(\d\d):?(\d\d)(?::?(\d\d)(?:\.\d+)?)?)?T?"
    r"(Z+|[+-]\d\d(?::?\d\d)?)?"
)
_DURATION = re.compile(
    r"([+-]?)P(?:0+Y0+M)?(?:(\d+)W)?(?:(\d+)D)?T?(?:([\d.]+)H)?(?:([\d.]+)M)?(?:([\d.]+)S)?"
)
_MAX_DAYS = 365_000


class Clock(NamedTuple):
    """How a time is written, and so in which zone it is read."""

    form: Literal["date", "floating", "utc", "zoned"]
    zone: tzinfo
    tzid: str | None = None

    @classmethod
    def of(cls, zone: tzinfo) -> "Clock":
        named = isinstance(zone, ZoneInfo) and zone.key != "UTC" and zone.key
        return cls("zoned", zone, named) if named else cls("utc", UTC)

    def slot(self, wall: datetime) -> int:
        """A number for an occurrence that is the same however its time is written."""
        return int(wall.replace(tzinfo=UTC if self.form == "date" else self.zone).timestamp())

    def wall(self, slot: float) -> datetime:
        return wall_time(slot, UTC if self.form == "date" else self.zone)

    def line(self, name: str, *walls: datetime) -> Line:
        if self.form == "date":
            return Line.of(name, ",".join(_digits(wall)[:8] for wall in walls), VALUE="DATE")
        # A time that comes twice is read as the first, so the second has to go as UTC.
        if self.form == "zoned" and any(wall.fold for wall in walls):
            return Clock("utc", UTC).line(name, *(wall_time(self.slot(w), UTC) for w in walls))
        values = (_digits(wall) + "Z" * (self.form == "utc") for wall in walls)
        return Line.of(name, ",".join(values), TZID=self.tzid)

    def until(self, wall: datetime) -> str:
        """As a rule's UNTIL, which is in UTC for a zoned start."""
        if self.form == "zoned":
            return _digits(wall_time(self.slot(wall), UTC)) + "Z"
        return self.line("UNTIL", wall).value


class Time(NamedTuple):
    wall: datetime
    clock: Clock

    @property
    def all_day(self) -> bool:
        return self.clock.form == "date"

    @property
    def second(self) -> float:
        return self.wall.replace(tzinfo=self.clock.zone).timestamp()

    def on(self, clock: Clock) -> "Time":
        return Time(wall_time(self.second, clock.zone), clock)

    def shown(self, zone: tzinfo) -> date:
        return self.wall.date() if self.all_day else datetime.fromtimestamp(self.second, zone)

    def after(self, length: "Length") -> "Time":
        later = Time(self.wall + timedelta(length.days), self.clock) if length.days else self
        if not length.seconds:
            return later
        return Time(wall_time(later.second + length.seconds, self.clock.zone), self.clock)

    def line(self, name: str) -> Line:
        return self.clock.line(name, self.wall)


class Length(NamedTuple):
    """Days follow the wall clock; seconds pass whatever it does."""

    days: int = 0
    seconds: float = 0

    @property
    def total(self) -> float:
        return self.days * 86400 + self.seconds

    def bounded(self) -> "Length":
        """As the length of an event."""
        return (
            Length()
            if self.total < 0
            else Length(_MAX_DAYS)
            if self.total > _MAX_DAYS * 86400
            else self
        )


def wall_time(second: float, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(second, zone).replace(tzinfo=None)


def length_of(value: str) -> Length:
    found = _DURATION.fullmatch(value.strip().upper()[:50])
    if not found:
        raise ValueError(f"{value[:40]!r} is not a duration")
    sign = -1 if found[1] == "-" else 1
    weeks, days, hours, minutes, seconds = (float(each or 0) for each in found.groups()[1:])
    return Length(sign * int(weeks * 7 + days), sign * int(hours * 3600 + minutes * 60 + seconds))


def stamp(name: str) -> Line:
    return Line.of(name, f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}")


def _digits(wall: datetime) -> str:
    return f"{wall.year:04}{wall:%m%dT%H%M%S}"


class Clocks:
    """Reads the times of one VCALENDAR. `unknown` gathers the zones that had to be assumed."""

    def __init__(self, calendar: Component, home: tzinfo) -> None:
        self.home = home
        self.unknown: set[str] = set()
        self._calendar = calendar
        self._found: dict[str, Clock] = {}
        stated = calendar.text("X-WR-TIMEZONE")
        self.usual = (zones.named(stated) if stated else None) or home
        self._floating = Clock("floating", self.usual)

    def time(self, line: Line, value: str | None = None) -> Time:
        text = (line.value if value is None else value).strip().upper()
        found = _TIME.fullmatch(text[:40])
        try:
            if not found:
                raise ValueError
            year, month, day, hour, minute, second = (int(each or 0) for each in found.groups()[:6])
            # Birthdays of unknown age are put in the year 1, and "never" in 9999.
            year = min(max(year, 4), 8000) if year else 0
            wall = datetime(year, month, day, hour % 24, minute, min(second, 59))
            wall += timedelta(hour == 24)
            if hour > 24:
                raise ValueError
        except (ValueError, OverflowError):
            raise ValueError(f"its {line.name} {text[:40]!r} is not a date") from None
        midnight = not (hour or minute or second)
        if not found[4] or (midnight and line.parameters.get("VALUE", "").upper() == "DATE"):
            return Time(wall, Clock("date", self.home))
        if offset := found[7]:
            if offset[0] != "Z":
                wall = wall_time(wall.replace(tzinfo=_fixed(offset)).timestamp(), UTC)
            return Time(wall, Clock("utc", UTC))
        tzid = line.parameters.get("TZID", "").strip()
        return Time(wall, self._zoned(tzid) if tzid else self._floating)

    def define(self, time: Time) -> None:
        """Add the definition that a time needs, unless the calendar has it."""
        zone, tzid = time.clock.zone, time.clock.tzid
        if isinstance(zone, ZoneInfo) and zone.key and tzid and not self._definition(tzid):
            definition = definitions.definition_of(zone, max(time.wall.year, 1970))
            definition.put("TZID", Line.saying("TZID", tzid))
            self._calendar.children.insert(0, definition)

    def _zoned(self, tzid: str) -> Clock:
        if tzid not in self._found:
            # A definition goes out of date, but a name like "EST" may mean whatever it says.
            zone = zones.listed(tzid) if "/" in tzid else None
            if not zone and (definition := self._definition(tzid)):
                zone = zones.named(tzid) if definitions.runs_out(definition) else None
                zone = zone or definitions.zone_from(definition.written())
                zone = zone or zones.listed(definition.text("X-LIC-LOCATION"))
            if not (zone := zone or zones.named(tzid)):
                self.unknown.add(tzid)
            self._found[tzid] = Clock("zoned", zone or self._floating.zone, tzid)
        return self._found[tzid]

    def _definition(self, tzid: str) -> Component | None:
        defined = self._calendar.inside("VTIMEZONE")
        return next(
            (each for each in defined if zone_key(each.text("TZID")) == zone_key(tzid)), None
        )


def zone_key(tzid: str) -> str:
    """Equal for a parameter and the TZID line that it refers to."""
    return re.sub(r'[\\"\s]', "", tzid).lower()


def _fixed(offset: str) -> tzinfo:
    digits = offset[1:].replace(":", "").ljust(4, "0")
    ahead = timedelta(hours=int(digits[:2]), minutes=int(digits[2:]))
    return timezone(-ahead if offset[0] == "-" else ahead)
