"""Dates as people and small models write them, resolved by code in the owner's zone."""

import calendar
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Literal

from capabilities.errors import EquerryError
from mcp_servers.kit.date_words import in_english

# Which day is meant when the words leave it open: the coming one, the latest, or for a date the
# coming one unless it passed in the last two months.
Lean = Literal["ahead", "back", "near"]

MAX_CHARACTERS = 200

_LANGUAGES = ["en", "de", "fr", "es", "it", "nl", "pt"]
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NEAR_DAYS = {"yesterday": -1, "today": 0, "tonight": 0, "tomorrow": 1, "day after tomorrow": 2}
_SHIFTS = {"last": -1, "this": 0, "coming": 0, "next": 1}
_NUMBERS = ("a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")

_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_NEAR = "day after tomorrow|yesterday|today|tonight|tomorrow"
_SHIFT = "last|this|coming|next"
_NUMBER = rf"\d{{1,3}}|{'|'.join(_NUMBERS)}"
_DAYTIME = "morning|afternoon|evening|night"
_CLOCK = (
    r"(?<![\d:./-])(?:(\d{1,2})(?:[:.](\d\d))?\s*([ap])(?:\.m\b\.?|m\b)|(\d{1,2}):(\d\d)(?::\d\d)?\b"
    r"|(\d{1,2})(?:\.(\d\d))?\s*(?:uhr|o'clock)\b|(?<=\bat )(\d{1,2})(?:\.(\d\d))?\b(?![:./-]\d)"
    r"|\b(noon|midday|midnight)\b)"
)
_ORDINAL = r"\d{1,2}(?:st|nd|rd|th)?"
_DAY = (
    rf"\d{{4}}-\d\d-\d\d(?:T\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?)?"
    rf"|(?:{_WEEKDAY},? )?(?:(?:the )?{_ORDINAL} (?:of )?{_MONTH}|{_MONTH} {_ORDINAL}\b)"
    rf"(?:,? \d{{4}})?"
    rf"|(?:{_NEAR})|this (?:{_DAYTIME})|{_WEEKDAY} (?:{_SHIFT}) week"
    rf"|(?:(?:{_SHIFT}) )?(?:{_WEEKDAY}|weekend)|(?:{_SHIFT}) (?:week|month)"
    rf"|in (?:{_NUMBER}) (?:day|week)s?|(?:{_NUMBER}) (?:day|week)s? ago"
    rf"|(?:next|last|past) (?:{_NUMBER}) (?:day|week)s?"
)
_PHRASE = re.compile(
    rf"\b(?:(?:at )?(?:{_CLOCK}) (?:on )?)?(?:{_DAY})\b(?: (?:{_DAYTIME}))?"
    rf"(?:,? (?:at |from )?(?:{_CLOCK}))?|(?:at )?(?:{_CLOCK})",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class When:
    """A moment, or a run of whole days from `start` up to but not including `end`."""

    start: datetime
    end: datetime | None = None

    @property
    def whole_days(self) -> bool:
        return self.end is not None


def phrases(text: str) -> list[str]:
    """The English date and time phrases in `text`, each of which `resolve` understands."""
    return list(dict.fromkeys(found[0] for found in _PHRASE.finditer(text)))


def resolve(
    text: str, now: datetime, *, lean: Lean = "ahead", after: datetime | None = None
) -> When:
    """Read `text` in the zone of `now`.

    `lean` settles a bare weekday, or a date without a year. For the end of a span, `after` is its
    start, and what is left open is then the first match from there on.
    """
    zone, today = now.tzinfo or UTC, now.date()
    words = plain(text) if len(text) <= MAX_CHARACTERS else ""
    try:
        if found := re.fullmatch(rf"now|in ({_NUMBER}|an) (hour|minute)s?", words):
            later = timedelta(**{found[2] + "s": _number(found[1])}) if found[1] else timedelta()
            return When((now.astimezone(UTC) + later).astimezone(zone).replace(microsecond=0))
        if re.match(r"\d{4}-?\d\d-?\d\d[t ]\d\d", words) and (moment := _iso(words)):
            return When(moment.astimezone(zone) if moment.tzinfo else local(moment, zone))
        words, universal = re.subn(r" (?:utc|gmt)$", "", words)
        clocks, rest = _take_clock(words, settled=after is not None)
        # A month or a year can be searched, but is no time for an event.
        months = None if lean == "ahead" else _months(words, today, after, lean)
        base, lean = (after.date(), "ahead") if after else (today, lean)
        first, days = months or (_days(rest, today, base, lean) if rest else (base, 1))
        if not words or not 1900 < first.year < 3000:
            raise ValueError
        midnight = datetime.combine(first, time())
        if not clocks:
            return When(
                midnight.replace(tzinfo=zone), midnight.replace(tzinfo=zone) + timedelta(days)
            )
        if after:
            clocks += [clocks[0] + timedelta(days=1)] * (not rest)
            clocks = [c for c in clocks if midnight + c > after.replace(tzinfo=None)] or clocks
        return When(local(midnight + clocks[0], UTC if universal else zone).astimezone(zone))
    except (ValueError, OverflowError):
        raise EquerryError(
            "invalid_argument",
            f"Cannot read {text[:80]!r} as one date or time. Write it like 'tomorrow 3pm', "
            "'3 March' or '2027-03-03T15:00+01:00', and give any end separately.",
        ) from None


def plain(text: str) -> str:
    """In lower case, and with the everyday words of some other languages in English."""
    return in_english(" ".join(text.lower().replace("_", " ").replace(",", " ").split()))


def is_part_of_day(text: str) -> bool:
    return bool(re.search(_DAYTIME, plain(text)))


def is_time_alone(text: str) -> bool:
    words = plain(text)
    return bool(re.fullmatch(rf"(?:at |um |from )?(?:{_CLOCK})(?: in the (?:{_DAYTIME}))?", words))


def weekday_alone(text: str) -> tuple[int, str] | None:
    """The weekday that `text` names and the words for its time, if it names no week."""
    pattern = rf"(?:on |am )?({_WEEKDAY})((?: (?:{_DAYTIME}))?(?: (?:at |um |from )?(?:{_CLOCK}))?)"
    found = re.fullmatch(pattern, plain(text))
    return (_WEEKDAYS.index(found[1][:3]), found[2].strip()) if found else None


def day_words(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B %Y}"


def span_words(start: date, end: date) -> str:
    """Both are dates for whole days, and `end` is exclusive."""
    if not isinstance(start, datetime) or not isinstance(end, datetime):
        last = end - timedelta(1)
        return day_words(start) + f" to {day_words(last)}" * (last > start) + ", all day"
    # Across a change of clocks, the offsets tell which of two like times is meant.
    form = "%H:%M" + " %z" * (start.utcoffset() != end.utcoffset() or bool(start.fold))
    last_day = f"{day_words(end)}, " * (end.date() != start.date())
    ending = f" to {last_day}{end:{form}}" * (end.timestamp() != start.timestamp())
    return f"{day_words(start)}, {start:{form}}{ending}"


def span_in(words: str) -> tuple[date, date] | None:
    """The inverse of `span_words`, with times as the clock on the wall has them."""
    said = words.partition(" (")[0]
    found = re.findall(r"(\d+) (\w{3})\w* (\d+)", said)
    days = [
        date(int(year), _MONTHS.index(month.lower()) + 1, int(day)) for day, month, year in found
    ]
    times = [time.fromisoformat(each) for each in re.findall(r"\d\d:\d\d", said)]
    if not days:
        return None
    if not times:
        return days[0], days[-1] + timedelta(1)
    return datetime.combine(days[0], times[0]), datetime.combine(days[-1], times[-1])


def _iso(words: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(words.upper())
    except ValueError:
        return None
    return moment if 1900 < moment.year < 3000 else None


def local(naive: datetime, zone: tzinfo) -> datetime:
    """Refuses a time that a change of clocks skips or repeats."""
    moment = naive.replace(tzinfo=zone)
    if moment.astimezone(UTC).astimezone(zone).replace(tzinfo=None) != naive:
        raise EquerryError(
            "invalid_argument",
            f"{naive:%H:%M} does not exist on {naive:%Y-%m-%d} in {zone}: the clocks go forward "
            "then. Choose another time.",
        )
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise EquerryError(
            "ambiguous",
            f"{naive:%H:%M} comes twice on {naive:%Y-%m-%d} in {zone}: the clocks go back then. "
            f"Write {moment.isoformat()} or {moment.replace(fold=1).isoformat()}.",
        )
    return moment


def _number(word: str) -> int:
    return int(word) if word.isdigit() else _NUMBERS.index(word) if word in _NUMBERS[1:] else 1


def _take_clock(words: str, *, settled: bool) -> tuple[list[timedelta], str]:
    """The readings of the time of day in `words`, earliest first, and the words that remain.

    Unless the caller has `settled` how to choose, an hour that could well be either is refused.
    """
    found = re.search(_CLOCK, words)
    rest = words.replace(found[0], " ", 1) if found else words
    rest = re.sub(
        rf"\b(?:this|in the) (?:{_DAYTIME})", " ", rest.replace("last night", "yesterday")
    )
    rest = " ".join(re.sub(rf"\b(?:at|on|from|the|of|um|am|{_DAYTIME})\b", " ", rest).split())
    if not found:
        return [], rest
    if found[10]:
        return [timedelta(hours=24 if found[10] == "midnight" else 12)], rest
    written = found[1] or found[4] or found[6] or found[8]
    hour, minute = int(written), int(found[2] or found[5] or found[7] or found[9] or 0)
    if hour > (12 if found[3] else 24) or minute > 59:
        raise ValueError
    hours = [hour]
    if "night" in words and found[3] != "p" and hour % 12 < 5 and hour <= 12:
        hours = [24 + hour % 12]
    elif found[3]:
        hours = [hour % 12 + 12 * (found[3] == "p")]
    elif hour < 12 and re.search("afternoon|evening|night", words):
        hours = [hour + 12]
    elif 0 < hour < 12 and written[0] != "0" and not re.search("morning|uhr", words):
        hours.append(hour + 12)
        if hour < 7 and not settled:
            raise EquerryError(
                "ambiguous", f"Is {written} in the morning or the afternoon? Add am or pm."
            )
    return [timedelta(hours=each, minutes=minute) for each in hours], rest


def _months(words: str, today: date, after: date | None, lean: Lean) -> tuple[date, int] | None:
    """The first day and the length of a whole month or year, if `words` name one."""
    year: int | None = None
    if found := re.fullmatch(rf"(\d{{4}})|({_SHIFT}) year", words):
        year = int(found[1]) if found[1] else today.year + _SHIFTS[found[2]]
        return date(year, 1, 1), 365 + calendar.isleap(year)
    if found := re.fullmatch(r"(\d{4})-(\d\d)", words):
        year, month = int(found[1]), int(found[2])
    elif found := re.fullmatch(rf"({_MONTH})(?: (\d{{4}}))?", words):
        year, month = int(found[2]) if found[2] else None, _MONTHS.index(found[1][:3]) + 1
    else:
        return None
    if year is None:
        earliest = after or today - timedelta(60 if lean == "near" else 0)
        back = lean == "back" and not after
        year = earliest.year + (-(month > today.month) if back else month < earliest.month)
    return date(year, month, 1), calendar.monthrange(year, month)[1]


def _days(words: str, today: date, base: date, lean: Lean) -> tuple[date, int]:
    """The first day that `words` names, and how many days it covers."""
    monday = today - timedelta(today.weekday())
    if words in _NEAR_DAYS:
        return today + timedelta(_NEAR_DAYS[words]), 1
    if found := re.fullmatch(rf"(?:({_SHIFT}) )?(week|weekend|month)", words):
        shift = _SHIFTS[found[1] or "this"]
        if found[2] == "month":
            months = today.year * 12 + today.month - 1 + shift
            first, last = (date(m // 12, m % 12 + 1, 1) for m in (months, months + 1))
            return first, (last - first).days
        week = monday + timedelta(weeks=shift)
        return (week, 7) if found[2] == "week" else (week + timedelta(5), 2)
    if found := re.fullmatch(rf"(?:({_SHIFT}) (week )?)?({_WEEKDAY})(?: ({_SHIFT}) week)?", words):
        weekday = _WEEKDAYS.index(found[3][:3])
        if found[2] or found[4]:
            return monday + timedelta(weekday, weeks=_SHIFTS[found[4] or found[1]]), 1
        day = today if found[1] else base
        ahead = (weekday - day.weekday()) % 7
        if found[1] == "last" or (lean == "back" and ahead and found[1] != "next"):
            return day + timedelta(ahead - 7), 1
        return day + timedelta(ahead or 7 * (found[1] == "next")), 1
    if found := re.fullmatch(rf"(?:(in|next|last|past) )?({_NUMBER}) (day|week)s?( ago)?", words):
        days = _number(found[2]) * (7 if found[3] == "week" else 1)
        if found[1] == "next":
            return today, days + 1
        back = bool(found[4]) or found[1] in ("last", "past")
        return today + timedelta(-days if back else days), days + 1 if back and found[1] else 1
    weekday_named = re.match(rf"({_WEEKDAY})\.? ", words)
    day = _calendar_date(words[weekday_named.end() if weekday_named else 0 :], base, lean)
    if weekday_named and _WEEKDAYS.index(weekday_named[1][:3]) != day.weekday():
        raise EquerryError(
            "ambiguous", f"That date is {day_words(day)}. Correct the weekday or the date."
        )
    return day, 1


def _calendar_date(words: str, base: date, lean: Lean) -> date:
    if re.fullmatch(r"\d{4}-?\d\d-?\d\d", words):
        return date.fromisoformat(words)
    if found := re.fullmatch(r"(\d\d?)(?:st|nd|rd|th)", words):
        days = (base + timedelta(-n if lean == "back" else n) for n in range(63))
        return min(
            (day for day in days if day.day == int(found[1])), key=lambda day: abs(day - base)
        )
    # The library reads any spare number as a year or a time, where we must not guess.
    short = re.findall(r"(?<!\d)\d\d?(?!\d)", words)
    if len(words) > 60 or not short or (len(short) > 1 and not re.fullmatch(r"[\d./-]+", words)):
        raise ValueError
    slashed = re.fullmatch(r"(\d\d?)[/-](\d\d?)(?:[/-]\d{2,4})?", words)
    if slashed and max(int(slashed[1]), int(slashed[2])) <= 12 and slashed[1] != slashed[2]:
        raise EquerryError(
            "ambiguous", f"{words} could be day first or month first. Write the month's name."
        )
    import dateparser

    has_year = len(short) > 2 or re.search(r"\d{4}", words)
    earliest = base - timedelta({"ahead": 0, "near": 60, "back": 364}[lean])
    parsed: datetime | None = dateparser.parse(
        words,
        languages=["de"] if re.fullmatch(r"\d\d?\.[\d.]+", words) else _LANGUAGES,
        settings={
            "RELATIVE_BASE": datetime.combine(earliest, time()) - timedelta(seconds=1),
            "PREFER_DATES_FROM": "current_period" if has_year else "future",
            "REQUIRE_PARTS": ["day", "month"],
            "PARSERS": ["absolute-time"],
        },
    )
    if parsed is None or parsed.tzinfo or parsed.time() != time():
        raise ValueError
    return parsed.date()
