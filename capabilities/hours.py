"""Working hours and quiet hours, as the config file and a search for free time give them."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

USUAL = "Mon-Fri 09:00-17:00"

_WHOLE_DAY = 24 * 60
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_GROUPS = {"weekdays?": "mon-fri", "weekends?": "sat-sun", "daily|(?:every|any) ?day": "mon-sun"}
_DAY = rf"({'|'.join(_DAYS)})[a-z]*"
_TIME = r"(\d\d?)(?:[:.]([0-5]\d))? ?(?:([ap])m)?"
_TO = r" ?(?:-|–|to) ?"


class Hours(NamedTuple):
    """`days` count from Monday, and times are minutes after midnight."""

    days: frozenset[int]
    start: int
    end: int


def read(text: str) -> list[Hours]:
    """Spans with `;` between them. One that names no days is for every day."""
    found = []
    for days, written in _pieces(text):
        spans = [_minutes(span) for span in written]
        # "9-12, 1-5" goes on in the afternoon.
        spans = [(a + 720, b + 720) if b <= min(spans[0][0], 720) else (a, b) for a, b in spans]
        if not spans or not all(start < end <= _WHOLE_DAY for start, end in spans):
            raise ValueError(f"working hours are written like '{USUAL}; Sat 10:00-12:00'")
        found += [Hours(days, *span) for span in spans]
    return found


def includes(text: str, moment: datetime) -> bool:
    minute = moment.hour * 60 + moment.minute
    return any(moment.weekday() in s.days and s.start <= minute < s.end for s in read(text))


def read_quiet(text: str) -> list[Hours]:
    """As `read`, but a time is taken as written, and a span may end on the day after its own."""
    found = []
    for days, written in _pieces(text) if text.strip() else ():
        spans = [(_clock(*span[:3]), _clock(*span[3:])) for span in written]
        if not spans or any(max(span) > _WHOLE_DAY or span[0] == span[1] for span in spans):
            raise ValueError("quiet hours are written like '22:00-07:00; Sat-Sun 00:00-10:00'")
        found += [Hours(days, start, end + _WHOLE_DAY * (end < start)) for start, end in spans]
    return found


def quiet_until(text: str, now: datetime) -> datetime | None:
    """When the quiet hours that `now` falls in end by the wall clock; in a week at the latest."""
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    end = minute = now.hour * 60 + now.minute
    for start, stop in sorted(
        (day * _WHOLE_DAY + span.start, day * _WHOLE_DAY + span.end)
        for span in read_quiet(text)
        for day in range(-1, 7)
        if (now.weekday() + day) % 7 in span.days
    ):
        end = stop if start <= end < stop else end
    return midnight + timedelta(minutes=end) if end > minute else None


def _pieces(text: str) -> Iterator[tuple[frozenset[int], list[tuple[str, ...]]]]:
    """The days and the spans of each piece. One that cannot be read has no spans."""
    text = text.lower()
    for group, days_meant in _GROUPS.items():
        text = re.sub(group, days_meant, text)
    if re.match(rf"\s*{_DAY}", text):
        # A day after a time begins the next span.
        text = re.sub(rf"(\d ?(?:[ap]m)?)[,\s]+(?:and )?(?={_DAY})", r"\1;", text)
    for piece in text.split(";"):
        days = frozenset(
            (first + n) % 7
            for names in re.findall(rf"\b{_DAY}(?:{_TO}{_DAY})?", piece)
            for first, last in [[_DAYS.index(name or names[0]) for name in names]]
            for n in range((last - first) % 7 + 1)
        )
        rest = re.sub(rf"{_TIME}{_TO}{_TIME}|\b{_DAY}|\b(?:and|from|to)\b|[-–,\s]", "", piece)
        yield days or frozenset(range(7)), [] if rest else re.findall(f"{_TIME}{_TO}{_TIME}", piece)


def _clock(hour: str, minute: str, half: str) -> int:
    return (int(hour) % 12 + 12 * (half == "p") if half else int(hour)) * 60 + int(minute or 0)


def _minutes(span: tuple[str, ...]) -> tuple[int, int]:
    start, end = _clock(*span[:3]), _clock(*span[3:])
    end = end or 24 * 60
    # "9-5" ends in the afternoon, and "2-5pm" starts in it.
    end += 12 * 60 * (end <= start and not span[5])
    start += 12 * 60 * (span[5] == "p" and not span[2] and start + 12 * 60 < end)
    return start, end
