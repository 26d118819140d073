"""Working hours, as the config file and a search for free time give them."""

import re
from typing import NamedTuple

USUAL = "Mon-Fri 09:00-17:00"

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
        spans = [_minutes(span) for span in re.findall(f"{_TIME}{_TO}{_TIME}", piece)]
        # "9-12, 1-5" goes on in the afternoon.
        spans = [(a + 720, b + 720) if b <= min(spans[0][0], 720) else (a, b) for a, b in spans]
        rest = re.sub(rf"{_TIME}{_TO}{_TIME}|\b{_DAY}|\b(?:and|from|to)\b|[-–,\s]", "", piece)
        if rest or not spans or not all(start < end <= 24 * 60 for start, end in spans):
            raise ValueError(f"working hours are written like '{USUAL}; Sat 10:00-12:00'")
        found += [Hours(days or frozenset(range(7)), *span) for span in spans]
    return found


def _minutes(span: tuple[str, ...]) -> tuple[int, int]:
    start, end = (
        (int(hour) % 12 + 12 * (half == "p") if half else int(hour)) * 60 + int(minute or 0)
        for hour, minute, half in (span[:3], span[3:])
    )
    end = end or 24 * 60
    # "9-5" ends in the afternoon, and "2-5pm" starts in it.
    end += 12 * 60 * (end <= start and not span[5])
    start += 12 * 60 * (span[5] == "p" and not span[2] and start + 12 * 60 < end)
    return start, end
