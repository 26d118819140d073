"""Turns words such as "weekdays at 8" into cron expressions. Raises ValueError on any word that it
does not understand, since a schedule that is half understood runs at the wrong times."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from assistant.schedules import spoken
from assistant.schedules.timing import Timing
from capabilities.text import count

# In cron's order, and in English whatever the locale.
_DAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_MONTHS = "January February March April May June July August September October November December"
_DAY = r"(?:sun|mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?)(?:day)?s?\b"
_WORKDAY = r"(?:week|work|working|business) ?days?"
_PLACES = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5}
_ADVERBS = {
    "hourly": "every hour",
    "daily": "every day",
    "everyday": "every day",
    "weekly": "every week",
    "fortnightly": "every 2 weeks",
    "fortnight": "2 weeks",
    "monthly": "every month",
    "quarterly": "every 3 months",
    "yearly": "every year",
    "annually": "every year",
    "each": "every",
    "other": "2",
}
_REPEATS = re.compile(
    rf"\b(?:every|{'|'.join(_ADVERBS)}|{_WORKDAY}|weekends|\w+days|of (?:the )?month|once 1"
    rf"|nightly|(?:morning|afternoon|evening|night)s)\b|{_DAY} ?(?:-|to |through |and )?{_DAY}"
)
_DAY_LONG = timedelta(days=1)


class Days(NamedTuple):
    # Each is cron's last three fields.
    fields: Sequence[str]
    said: str
    cycle: int = 1
    active: int = 1


def is_meant(words: str) -> bool:
    return bool(_REPEATS.search(words))


def read(words: str, now: datetime) -> Timing:
    words = re.sub(r"\bonce 1\b|\bonce every\b", "every", words)
    words = " ".join(_ADVERBS.get(word, word) for word in words.split())
    short = r"(?:second|minute|hour)\b(?! (?:day\b|" + _DAY + "))"
    if found := re.search(rf"\bevery (?:({spoken.LENGTH})|({short}))", words):
        step = spoken.length(found[1] or f"1 {found[2]}")
        if not re.search(r"(?:\d| )[dw]", found[1] or "") or step.seconds:
            return _often(step, words.replace(found[0], " "), now)
    clocks, rest = spoken.take_clocks(words, literal=True)
    times = sorted({each.time for each in clocks or [spoken.USUAL]})
    days, hours = _days(rest.replace("daily", "day"), now), defaultdict(list)
    for each in times:
        hours[each.minute].append(str(each.hour))
    crons = [f"{m} {','.join(h)} {fields}" for m, h in hours.items() for fields in days.fields]
    said = f"{days.said} at {_listed([f'{each:%H:%M}' for each in times])}"
    timing = Timing(start=now, crons=tuple(crons), said=said)
    if days.cycle == 1:
        return timing
    first = timing.after(now, now.tzinfo or UTC)
    assert first
    day = first.astimezone(now.tzinfo).date()
    day -= timedelta(day.weekday() * (days.active > 1))
    return timing.model_copy(update={"cycle": days.cycle, "active": days.active, "first": day})


def _often(step: timedelta, rest: str, now: datetime) -> Timing:
    """A step that divides the hour or the day keeps to the clock; any other counts from now."""
    seconds = int(step.total_seconds())
    size, unit = next(
        u for u in ((3600, "hour"), (60, "minute"), (1, "second")) if not seconds % u[0]
    )
    said = "every " + count(number := seconds // size, unit).removeprefix("1 ")
    if not 0 < seconds <= 366 * 86_400:
        raise ValueError
    if unit == "second" or step >= _DAY_LONG or (60 if unit == "minute" else 24) % number:
        if rest.strip():
            raise ValueError
        return Timing(start=now, seconds=seconds, said=f"{said} from now")
    minutes, stride = (f"*/{number}", 1) if unit == "minute" else ("0", number)
    past = r"\bat :?([0-5]?\d)(?: minutes)? past(?: the hour)?|\bat :([0-5]\d)|\bon the hour"
    if unit == "hour" and (found := re.search(past, rest)):
        minutes, rest = str(int(found[1] or found[2] or 0)), rest.replace(found[0], " ")
        said += f" at {minutes} past" * (minutes != "0")
    times = [f"{minutes} */{stride}"]
    rest = re.sub(r"(?<=[\dm]) ?- ?(?=\d)", " to ", rest)
    window = rf"(?:from |between )?({spoken.CLOCK}) (?:to|until|till|and) ({spoken.CLOCK})"
    if found := re.search(window, rest):
        first, last = (spoken.clock(each) for each in found.groups())
        ends = filter(None, last)
        until = min(
            ends, key=lambda end: (end - first.likely) % _DAY_LONG or _DAY_LONG, default=last.likely
        )
        offset = timedelta(minutes=int(minutes) if unit == "hour" else 0)
        times = _within(first.likely + offset, until, step)
        said += f" from {first.time:%H:%M} to {spoken.Clock(until).time:%H:%M}"
        rest = rest.replace(found[0], " ")
    days = _days(rest, now)
    if days.cycle > 1:
        raise ValueError
    crons = tuple(f"{each} {fields}" for each in times for fields in days.fields)
    return Timing(start=now, crons=crons, said=said + f", {days.said}" * bool(rest.strip()))


def _within(first: timedelta, last: timedelta, step: timedelta) -> list[str]:
    """Cron's first two fields. Both ends count, and the span may pass midnight."""
    minutes, hours = defaultdict(set), defaultdict(list)
    for n in range((last - first) % _DAY_LONG // step + 1):
        each = spoken.Clock(first + n * step).time
        minutes[each.hour].add(each.minute)
    for hour, some in minutes.items():
        hours[",".join(map(str, sorted(some)))].append(str(hour))
    return [f"{some} {','.join(those)}" for some, those in hours.items()]


def _days(words: str, now: datetime) -> Days:
    words = " ".join(re.sub(r"\b(?:every|on|the|of|and|in|only)\b|&", " ", words).split())
    for word, number in _PLACES.items():
        words = re.sub(rf"\b{word}\b", f"{number}th", words)
    if re.fullmatch(r"(?:1 )?(?:days? ?)*", words):
        return Days(["* * *"], "every day")
    if found := re.fullmatch(r"([1-9]\d{0,2})(?:nd|rd|th)? ?(?:d|days?)", words):
        return Days(["* * *"], f"every {found[1]} days", int(found[1]))
    if found := re.search(r"(?:\b([12346]|12) )?\bmonths?\b|\bquarter\b", words):
        apart = 3 if found[0] == "quarter" else int(found[1] or 1)
        return _monthly(" ".join(words.replace(found[0], " ").split()), apart, now)
    if yearly := _yearly(words, now):
        return yearly
    if re.fullmatch(r"(?:(?:\d\d?(?:st|nd|rd|th)) ?)+", words):
        return _monthly(words, 1, now)
    weeks = 1
    if found := re.search(rf"(?:\b([1-9]\d?) ?)?(?:w|weeks?)\b(?! day)|^([2-9]) (?={_DAY})", words):
        weeks, words = int(found[1] or found[2] or 1), words.replace(found[0], " ", 1).strip()
    wanted, *unwanted = re.split(r"\b(?:except|but not|but)\b", words, maxsplit=1)
    days = _weekdays(wanted) if words else {now.isoweekday() % 7}
    days -= _weekdays(unwanted[0]) if unwanted else set()
    if not days:
        raise ValueError
    names = _listed([_DAYS[day] for day in sorted(days, key=lambda day: day or 7)])
    said = "every weekday" if days == {1, 2, 3, 4, 5} else f"every {names}"
    fields = [f"* * {','.join(map(str, sorted(days)))}"]
    if weeks == 1:
        return Days(fields, said)
    return Days(fields, f"every {weeks} weeks on {names}", 7 * weeks, 7)


def _weekdays(words: str) -> set[int]:
    words = re.sub(_WORKDAY, "mon-fri", re.sub("weekends?", "sat-sun", words))
    words = re.sub(r"^(?:day)? *$", "mon-sun", words.strip()).removeprefix("day ")
    span = rf"\b({_DAY})(?: ?(?:-|to |through |until ) ?({_DAY}))?"
    if re.sub(span, "", words.replace("from ", "")).strip(" /"):
        raise ValueError
    found = [(_number(first), _number(last or first)) for first, last in re.findall(span, words)]
    return {(first + n) % 7 for first, last in found for n in range((last - first) % 7 + 1)}


def _monthly(words: str, apart: int, now: datetime) -> Days:
    months = "*" if apart == 1 else f"*/{apart}"
    of = "of every month" if apart == 1 else f"of {_listed(_MONTHS.split()[::apart])}"
    place = r"(?:\d\d?(?!\d)(?:st|nd|rd|th)?|last)"
    words = re.sub(r"^(?:start|beginning)$", "1", re.sub(r"^(?:at )?end$", "last", words))
    found = re.fullmatch(
        rf"(?:day )?((?:{place} ?)+)(day|{_WORKDAY}|{_DAY})?", words or str(now.day)
    )
    if not found:
        raise ValueError
    places = [int(n or 0) for n in re.findall(r"(\d+)|last", found[1])]
    said = _listed([_ordinal(n) for n in places])
    if re.fullmatch(_WORKDAY, found[2] or "") and places in ([0], [1]):
        # A day of the month that starts with a star must hold together with the weekday.
        first = [f"*/32 {months} 1-5", f"*/32,2,3 {months} 1"]
        return Days(first if places[0] else [f"LW {months} *"], f"on the {said} weekday {of}")
    if found[2] not in (None, "day"):
        day = _number(found[2])
        nths = ",".join(f"{day}#{n}" if n else f"{day}L" for n in places)
        return Days([f"* {months} {nths}"], f"on the {said} {_DAYS[day]} {of}")
    fields = [f"{','.join('L' if n in (0, 31) else str(n) for n in places)} {months} *"]
    # A month that is too short has it on its last day.
    fields += ["L 2 *"] * (apart == 1 and bool({29, 30} & {*places}))
    return Days(fields, f"on the {said} day {of}")


def _yearly(words: str, now: datetime) -> Days | None:
    months = _MONTHS.split()
    rest = re.sub(r"\b(?:1 )?year\b", "", words).strip() or f"{now.day} {months[now.month - 1]}"
    name, day = re.search(r"\b[a-zA-Z]{3,}\b", rest), re.search(r"(\d\d?)(?:st|nd|rd|th)?", rest)
    if not (name and day) or len(rest.split()) != 2:
        return None
    for number, month in enumerate(months, 1):
        if month.lower().startswith(name[0].lower()):
            return Days([f"{day[1]} {number} *"], f"every year on {int(day[1])} {month}")
    return None


def _number(day: str) -> int:
    return [name[:3].lower() for name in _DAYS].index(day[:3])


def _ordinal(n: int) -> str:
    ending = {1: "st", 2: "nd", 3: "rd"}.get(n % 10 * (n // 10 != 1), "th")
    return f"{n}{ending}" if n else "last"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
