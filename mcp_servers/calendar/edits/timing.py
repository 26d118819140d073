"""Works out an event's new start and end from the words that were given for them."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from capabilities.errors import EquerryError
from mcp_servers.calendar.edits import lengths
from mcp_servers.kit import dates
from mcp_servers.kit.ical import zones
from mcp_servers.kit.ical.series import Occurrence
from mcp_servers.kit.ical.times import Clock, Length, Time

_HOUR = r"\d\d?(?:[:.]\d\d)?(?: ?[ap]\.?m\.?)?|noon|midnight"
_RANGE = re.compile(
    rf"(?i)(?:(.*?)\s+)?(?:from\s+|between\s+)?(?<![\d:./-])({_HOUR})"
    rf"\s*(?:-|–|\s(?:to|until|till|and|bis)\s)\s*({_HOUR})( uhr)?(?:\s+(\D.*))?"
)
_TRAILING_ZONE = re.compile(
    r"(.*?\S)\s*(?:[\s\[(]([A-Z][a-z]+/[\w/+-]+|(?![AP]M\b)[A-Z]{2,4})[\])]?"
    r"|\s((?:[A-Z]\w+ ){1,2})[Tt]ime)"
)
_MIDNIGHT = re.compile(r"(?<=\d)T00:00(?::00(?:\.0+)?)?(?:Z|[+-]\d\d:?\d\d)?$")
_AN_HOUR, _A_DAY = Length(0, 3600), Length(1)


@dataclass(frozen=True)
class Timing:
    """What is not given stays as it was: the day, the time of day, the length, the zone."""

    now: datetime
    start: str | None = None
    end: str | None = None
    shift: str | None = None
    all_day: bool | None = None
    zone: str | None = None

    def __bool__(self) -> bool:
        return bool(self.start or self.end or self.shift or self.zone or self.all_day is not None)

    def applied(self, old: Occurrence | None) -> tuple[Time, Length]:
        if self.start and self.shift:
            raise EquerryError("invalid_argument", "Give either `start` or `shift`, not both.")
        first, named = _without_zone(self.start or "")
        first, last = _apart(first)
        if self.end:
            last, ending_zone = _without_zone(self.end)
        else:
            ending_zone = None
        if self.all_day or (
            old
            and old.start.all_day
            and self.all_day is None
            and all(_MIDNIGHT.search(each) for each in (first, last) if each)
        ):
            # Models write a day as its midnight, in any zone.
            first, last = _MIDNIGHT.sub("", first), last and _MIDNIGHT.sub("", last)
        named = named or (_zone(self.zone) if self.zone else None)
        now = self.now.astimezone(named or self.now.tzinfo)
        start, length = self._start(first, now, old)
        if named and not start.all_day:
            start = start.on(Clock.of(named))
        elif old and not old.start.all_day and not start.all_day:
            start = start.on(old.start.clock)
        if self.all_day and not start.all_day:
            length = length_of(old) if old and old.start.all_day else _A_DAY
            start = self._day(start.shown(now.tzinfo or start.clock.zone))
        if self.all_day is False and start.all_day:
            raise EquerryError("invalid_argument", "Give a start with a time of day.")
        if last:
            length = self._length(last, now.astimezone(ending_zone or now.tzinfo), start)
        return start, length

    def _start(self, text: str, now: datetime, old: Occurrence | None) -> tuple[Time, Length]:
        assert now.tzinfo
        if old and not text:
            shift = lengths.read(self.shift) if self.shift else Length()
            if old.start.all_day and shift.seconds % 86400:
                raise EquerryError("invalid_argument", "An all-day event moves by whole days.")
            moved = old.start.after(
                Length(int(shift.total // 86400)) if old.start.all_day else shift
            )
            return moved, length_of(old)
        was = old.start.shown(now.tzinfo) if old else None
        when = dates.resolve(_anchored(text, was, now) if was else text, now)
        if when.end is None:
            kept = length_of(old) if old and not old.start.all_day else _AN_HOUR
            return _timed(when.start), kept
        if dates.is_part_of_day(text) and not self.all_day:
            raise EquerryError("ambiguous", f"{text!r} has no time of day. Add one, like 7pm.")
        days = (when.end - when.start).days
        if old and days > 1:
            raise EquerryError("ambiguous", f"{text!r} is several days. Name one, or use `shift`.")
        if old and isinstance(was, datetime) and not self.all_day:
            moment = dates.local(datetime.combine(when.start.date(), was.time()), now.tzinfo)
            return _timed(moment), length_of(old)
        return self._day(when.start), length_of(old) if old and old.start.all_day else Length(days)

    def _length(self, text: str, now: datetime, start: Time) -> Length:
        assert now.tzinfo
        length = lengths.found_in(text) and lengths.read(text)
        if length is None:
            begins = datetime.fromtimestamp(start.second, now.tzinfo)
            begins = start.wall.replace(tzinfo=now.tzinfo) if start.all_day else begins
            when = dates.resolve(text, now, after=begins)
            if when.whole_days != start.all_day and not self.all_day:
                raise EquerryError(
                    "invalid_argument", "Give start and end both a time of day, or neither."
                )
            # "From Friday to Friday" means all of Friday.
            days = (when.start.date() - begins.date()).days + (when.start.time() != time())
            length = (
                Length(days or 1)
                if start.all_day
                else Length(0, when.start.timestamp() - start.second)
            )
        if start.all_day and length.seconds:
            raise EquerryError("invalid_argument", "Give the start a time of day too.")
        if length.total <= 0:
            raise EquerryError("invalid_argument", "The end is not after the start. Correct one.")
        return length

    def _day(self, day: date) -> Time:
        assert self.now.tzinfo
        return Time(datetime.combine(day, time()), Clock("date", self.now.tzinfo))


def length_of(occurrence: Occurrence) -> Length:
    if occurrence.start.all_day:
        return Length((occurrence.end.wall - occurrence.start.wall).days)
    return Length(0, occurrence.ends - occurrence.begins)


def _timed(moment: datetime) -> Time:
    assert moment.tzinfo
    return Time(moment.replace(tzinfo=None, microsecond=0), Clock.of(moment.tzinfo))


def _anchored(text: str, was: date, now: datetime) -> str:
    """For an event that has a day, "4pm" is on that day, and "Friday" in that week."""
    day = was.date() if isinstance(was, datetime) else was
    if dates.is_time_alone(text):
        return f"{day.isoformat()} at {dates.plain(text).removeprefix('at ')}"
    if weekday := dates.weekday_alone(text):
        number, clock = weekday
        if (meant := day + timedelta(number - day.weekday())) >= now.date():
            return f"{meant.isoformat()} {clock}"
    return text


def _apart(text: str) -> tuple[str, str | None]:
    """ "tomorrow 3-4pm" is a start and an end."""
    found = _RANGE.fullmatch(text.strip())
    if not found or not re.search("[a-z:]", (found[2] + found[3] + (found[4] or "")).lower()):
        return text, None
    # After an ISO date, "15:00-05:00" is a time with its offset.
    iso = re.fullmatch(r"\d{4}-\d\d-\d\d (\d\d:\d\d)-(0\d:\d\d)", text.strip())
    if iso and iso[2] <= iso[1]:
        return text, None
    first, last, unit = found[2], found[3], found[4] or ""
    half = re.search("(?i)[ap]", last[1:]) if last[0].isdigit() else None
    if half and not re.search("(?i)[a-z]", first):
        hours = [int(re.split(r"\D", each)[0]) % 12 for each in (first, last)]
        same = hours[0] <= hours[1]
        first += "pm" if (half[0].lower() == "p") == same else "am"
    day = " ".join(filter(None, (found[1], found[5])))
    return f"{day} at {first}{unit}".strip(), f"at {last}{unit}"


def _without_zone(text: str) -> tuple[str, tzinfo | None]:
    found = _TRAILING_ZONE.fullmatch(text.strip())
    name = found and (found[2] or found[3])
    # UTC says when, but is no zone for an event to live in.
    if found and name and name not in ("UTC", "GMT") and (zone := zones.named(name)):
        return found[1], zone
    return text, None


def _zone(name: str) -> tzinfo:
    if zone := zones.named(name):
        return zone
    raise EquerryError(
        "invalid_argument", f"No time zone is named {name[:80]!r}. Use one like Europe/Berlin."
    )
