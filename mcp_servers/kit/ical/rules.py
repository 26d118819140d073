"""One recurrence rule, in wall-clock time. dateutil follows it; this bounds the work."""

import math
import re
from collections import deque
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice
from typing import Any

from dateutil import rrule

# ruff: noqa: DTZ001 - a rule counts on the wall clock, which has no zone

WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
HORIZON = datetime(2399, 12, 1)
MAX_PER_DAY = 300
# A denser rule passes if it ends this soon.
MAX_BURST = 2000
_MAX_COUNT = 200_000

_SECONDS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600, "DAILY": 86400, "WEEKLY": 7 * 86400}
_MONTHS = {"MONTHLY": 1, "YEARLY": 12}
CLOCK = {"BYHOUR": 3600, "BYMINUTE": 60, "BYSECOND": 1}
_RANGES = {
    "BYSECOND": (0, 59),
    "BYMINUTE": (0, 59),
    "BYHOUR": (0, 23),
    "BYMONTH": (1, 12),
    "BYMONTHDAY": (-31, 31),
    "BYYEARDAY": (-366, 366),
    "BYWEEKNO": (-53, 53),
    "BYSETPOS": (-366, 366),
}


class TooDense(ValueError):
    pass


def parts_of(value: str) -> dict[str, str]:
    plain = re.sub(r"\s|\\", "", value.upper()).removeprefix("RRULE:")
    pairs = (piece.partition("=") for piece in plain.split(";"))
    return {name: setting for name, _, setting in pairs if setting}


def written(parts: dict[str, str]) -> str:
    return ";".join(f"{name}={value}" for name, value in {"FREQ": "", **parts}.items())


class Rule:
    """Raises ValueError, with words for the owner, if it cannot or should not be followed."""

    def __init__(self, parts: dict[str, str], start: datetime, until: datetime | None) -> None:
        self.parts, self.start = parts, start
        self.frequency = parts.get("FREQ", "")
        self._until = min(until or HORIZON, HORIZON)
        try:
            self.interval = max(int(parts.get("INTERVAL", 1)), 1)
            self.count = max(int(parts.get("COUNT", 0)), 0)
            self._options = self._read()
        except ValueError:
            raise ValueError(f"its rule {written(parts)[:100]} cannot be followed") from None
        self._refuse_dense()

    @cached_property
    def last(self) -> datetime:
        """No occurrence is later. The start counts as the first, even if the rule skips it."""
        if not self.count:
            return self._until
        later = self._follow(self.start + timedelta(seconds=1), self._until)
        tail = deque(enumerate(islice(later, min(self.count - 1, _MAX_COUNT)), 1), maxlen=1)
        if tail and tail[0][0] == _MAX_COUNT:
            raise TooDense(f"it repeats over {_MAX_COUNT:,} times")
        return tail[0][1] if tail else self.start

    @property
    def is_by_days(self) -> bool:
        """Whether it gives at most one time a day, which is that of its start."""
        return _SECONDS.get(self.frequency, 86400) >= 86400 and not self.parts.keys() & CLOCK.keys()

    def first(self) -> datetime | None:
        """Its first date, which is not the start if that does not fit it."""
        return next(self._follow(self.start, self._until), None)

    def between(self, since: datetime, until: datetime = HORIZON) -> Iterator[datetime]:
        """Both ends count."""
        return self._follow(max(since, self.start), min(until, self.last))

    def _follow(self, since: datetime, until: datetime) -> Iterator[datetime]:
        if since > until:
            return
        # dateutil looks for a next date until the year 9999, which takes seconds if there is
        # none. The calendar repeats every 400 years, so the search is moved close to that end.
        years = (9999 - until.year) // 400 * 400
        ahead = timedelta(years // 400 * 146_097)
        first, last = since + ahead, until + ahead
        for found in rrule.rrule(dtstart=self._period(since) + ahead, **self._options):
            if found > last:
                return
            if found >= first:
                yield found - ahead

    def _period(self, since: datetime) -> datetime:
        """Where the last of the rule's periods before `since` begins: earlier ones are skipped."""
        start = self.start
        if size := _MONTHS.get(self.frequency):
            first = (start.year * 12 + start.month - 1) // size * size
            step = size * self.interval
            months = first + (since.year * 12 + since.month - 1 - first) // step * step
            return datetime(months // 12, months % 12 + 1, 1)
        size = _SECONDS[self.frequency]
        # 1 January of the year 1 was a Monday.
        origin = datetime(1, 1, 1 + self._options["wkst"])
        begins = start - (start - origin) % timedelta(seconds=size)
        step = size * self.interval
        return begins + timedelta(seconds=(since - begins).total_seconds() // step * step)

    def _read(self) -> dict[str, Any]:
        parts, start, frequency = self.parts, self.start, self.frequency
        # SKIP says what becomes of a day that a month lacks (RFC 7529).
        skips = parts.get("SKIP", "OMIT") != "OMIT" and (start.day > 28 or "BYMONTHDAY" in parts)
        if parts.get("RSCALE", "GREGORIAN") != "GREGORIAN" or skips or self.interval > 1_000_000:
            raise ValueError
        options: dict[str, Any] = {
            "freq": rrule.FREQNAMES.index(frequency),
            "interval": self.interval,
            "wkst": WEEKDAYS.index(parts.get("WKST", "MO")),
        }
        for name in parts.keys() & _RANGES.keys():
            low, high = _RANGES[name]
            numbers = {int(each) for each in parts[name].strip(",").split(",")}
            if not all(low <= n <= high and (n or not low) for n in numbers):
                raise ValueError
            options[name.lower()] = numbers
        if "BYDAY" in parts:
            options["byweekday"] = self._weekdays()
        # What the rule leaves open comes from its start, not from the period being looked at.
        if not parts.keys() & {"BYDAY", "BYMONTHDAY", "BYYEARDAY"}:
            if frequency == "WEEKLY" or "BYWEEKNO" in parts:
                options["byweekday"] = start.weekday()
            elif frequency in _MONTHS:
                options["bymonthday"] = start.day
                options |= {"bymonth": start.month} if self._one_month() else {}
        for name, value in zip(CLOCK, (start.hour, start.minute, start.second), strict=True):
            if CLOCK[name] < _SECONDS.get(frequency, 86400):
                options.setdefault(name.lower(), {value})
        return options

    def _one_month(self) -> bool:
        return self.frequency == "YEARLY" and "BYMONTH" not in self.parts

    def _weekdays(self) -> list[Any]:
        days = [
            (WEEKDAYS.index(day[-2:]), int(day[:-2] or 0))
            for day in set(self.parts["BYDAY"].strip(",").split(","))
        ]
        most = 53 if self._one_month() else 5
        if any(abs(nth) > most for _, nth in days):
            raise ValueError
        if self.frequency in _MONTHS and any(nth for _, nth in days):
            # dateutil finds nothing for a mix such as MO,1FR.
            days = [(day, n) for day, nth in days for n in ([nth] if nth else range(1, most + 1))]
        return [rrule.weekday(day, nth or None) for day, nth in days]

    def _refuse_dense(self) -> None:
        size = _SECONDS.get(self.frequency, 86400)
        times = math.prod(len(self._options[n.lower()]) for n in CLOCK if CLOCK[n] < size)
        per_day = times * max(86400 / (size * self.interval), 1)
        days = (self._until - self.start) / timedelta(1)
        if per_day > MAX_PER_DAY and min(self.count or math.inf, per_day * days) > MAX_BURST:
            raise TooDense(f"it repeats over {MAX_PER_DAY} times a day")
        # Such a rule can be searched minute by minute for centuries, and no program writes one.
        allowed = {1: set(), 60: {"BYDAY", *CLOCK}, 3600: {"BYDAY", *_RANGES} - {"BYSETPOS"}}
        narrowing = {name for name in self.parts if name.startswith("BY")}
        if size in allowed and not narrowing <= allowed[size]:
            raise TooDense(f"its rule {written(self.parts)[:100]} takes too long to follow")
