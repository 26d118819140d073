"""Recurrence rules in words, both ways."""

import calendar
import re
from datetime import datetime, timedelta

from dateutil.relativedelta import relativedelta

from capabilities.errors import EquerryError
from capabilities.text import count
from mcp_servers.kit import dates
from mcp_servers.kit.ical import rules
from mcp_servers.kit.ical.rules import WEEKDAYS, Rule
from mcp_servers.kit.ical.times import Time

NEVER = ("never", "none", "no", "once")

_UNITS = {"HOURLY": "hour", "DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}
_UNITS |= {"MINUTELY": "minute", "SECONDLY": "second"}
_ORDINALS = {"1": "first", "2": "second", "3": "third", "4": "fourth", "5": "fifth", "-1": "last"}
_SYNONYMS = {
    r"bi-?weekly|fortnightly|every fortnight": "every 2 weeks",
    "quarterly": "every 3 months",
    "annually": "yearly",
    r"(?:week|working |work ?|business )days?": "mon tue wed thu fri",
    "weekends?": "sat sun",
    "every other|every two": "every 2",
    "every three": "every 3",
    "each": "every",
    **{name.lower(): f"every {unit}" for name, unit in _UNITS.items()},
}
_DAY = (
    r"(?=(mo|tu|we|th|fr|sa|su))(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?s?"
)
_NTH = {word: number for number, word in _ORDINALS.items()} | {
    f"{n}{ending}": str(n) for n, ending in enumerate(("st", "nd", "rd", "th", "th"), 1)
}
_NAMES = {"FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", "BYMONTHDAY", "BYMONTH"}
_NAMES |= {"BYSETPOS", "BYYEARDAY", "BYWEEKNO", "BYHOUR", "BYMINUTE", "BYSECOND"}


def read(text: str, start: Time, now: datetime, old: dict[str, str]) -> tuple[dict[str, str], Time]:
    """The rule, and the start moved on to its first date. The `old` rule gives the pattern or the
    end, if `text` has only the other."""
    if "FREQ=" in text.upper():
        parts = rules.parts_of(text)
        if (
            parts.keys() - _NAMES
            or parts.keys() >= {"COUNT", "UNTIL"}
            or "0" in map(parts.get, ("COUNT", "INTERVAL"))
        ):
            raise _unreadable(text)
        until = parts.pop("UNTIL", None)
    else:
        parts, until = _in_words(text, start, old)
    last = _last(until, start, now) if until else None
    try:
        rule = Rule(parts, start.wall, last)
        # Only working out its end shows that a count is too high.
        first, _ = rule.first(), rule.last
    except rules.TooDense as error:
        raise EquerryError("too_large", f"That is refused, as {error}. Repeat it less.") from None
    except ValueError:
        raise _unreadable(text) from None
    if first is None or (start.all_day and not rule.is_by_days):
        raise EquerryError("invalid_argument", f"{text[:80]!r} gives no date from the start on.")
    ending = {"UNTIL": start.clock.until(last)} if last else {}
    return parts | ending, Time(first, start.clock)


def _in_words(text: str, start: Time, old: dict[str, str]) -> tuple[dict[str, str], str | None]:
    words, *until = re.split(r"\b(?:until|till|through)\b", text.lower(), maxsplit=1)
    for synonym, meaning in _SYNONYMS.items():
        words = re.sub(rf"\b(?:{synonym})\b", meaning, words)

    if re.search(rf"every (?:second|third|2nd|3rd) {_DAY}", words) and "month" not in words:
        raise EquerryError(
            "ambiguous",
            f"Is {text[:80]!r} counted in weeks? Say 'every 2 weeks' or 'of the month'.",
        )

    def take(pattern: str) -> list[re.Match[str]]:
        nonlocal words
        found = list(re.finditer(rf"\b(?:{pattern})\b", words))
        words = re.sub(rf"\b(?:{pattern})\b", " ", words)
        return found

    parts: dict[str, str] = {}
    counted = take(r"(?:for )?([1-9]\d{0,4}) (?:times|occurrences)")
    ending = {"COUNT": counted[0][1]} if counted else {}
    until += [f"+{each[1]} {each[2]}" for each in take(r"for (\d{1,3}) (day|week|month|year)s?")]
    endless = take("forever|no end|without end")
    for each in take(
        rf"(?:every|the) (?:(\d{{1,3}}) )?({'|'.join(_UNITS.values())})s?(?! {_DAY}\b)"
    ):
        parts["FREQ"] = next(name for name, unit in _UNITS.items() if unit == each[2])
        parts |= {"INTERVAL": each[1]} if int(each[1] or 1) > 1 else {}
    days = [_NTH[each[1]] + each[2].upper() for each in take(rf"({'|'.join(_NTH)}) {_DAY}")]
    numbers = [each[1] or "-1" for each in take(r"(\d\d?)(?:st|nd|rd|th)|last day")]
    if days or numbers:
        parts.setdefault("FREQ", "MONTHLY")
    for each in take(rf"{_DAY} ?(?:-|to) ?{_DAY}"):
        first, last = (WEEKDAYS.index(name.upper()) for name in each.groups())
        days += [WEEKDAYS[(first + n) % 7] for n in range((last - first) % 7 + 1)]
    for each in take(rf"every (\d)(?= {_DAY})"):
        parts["INTERVAL"] = each[1]
    days += [each[1].upper() for each in take(_DAY)]
    if days:
        parts = {"FREQ": "WEEKLY", **parts, "BYDAY": ",".join(dict.fromkeys(days))}
    parts |= {"BYMONTHDAY": ",".join(numbers)} if numbers else {}
    if parts.get("FREQ") == "YEARLY" and (days or numbers):
        parts["BYMONTH"] = str(start.wall.month)
    take("every|on|the|of|and|repeats?")
    pattern = parts or {k: v for k, v in old.items() if k not in ("COUNT", "UNTIL")}
    if words.strip(" ,.&") or "FREQ" not in pattern or len([*until, *ending, *endless]) > 1:
        raise _unreadable(text)
    if until or ending or endless:
        return pattern | ending, next(iter(until), None)
    return pattern | ({"COUNT": old["COUNT"]} if "COUNT" in old else {}), old.get("UNTIL")


def _last(text: str, start: Time, now: datetime) -> datetime:
    """On the start's clock. A date includes all of its day."""
    if span := re.fullmatch(r"\+(\d+) (\w+)", text):
        later: datetime = start.wall + relativedelta(**{f"{span[2]}s": int(span[1])})
        return later - timedelta(seconds=1)
    zone = start.clock.zone
    when = dates.resolve(
        text, now.astimezone(zone), lean="near", after=start.wall.replace(tzinfo=zone)
    )
    return (when.end - timedelta(seconds=1) if when.end else when.start).replace(tzinfo=None)


def _unreadable(text: str) -> EquerryError:
    return EquerryError(
        "invalid_argument",
        f"Cannot read {text[:80]!r} as a way to repeat. Write it like 'every 2 weeks on Monday "
        "until 1 May', 'monthly, 6 times' or 'first Friday of the month', or give an RRULE.",
    )


def in_words(rule: Rule) -> str:
    unit, parts = _UNITS[rule.frequency], rule.parts
    said = f"every {count(rule.interval, unit) if rule.interval > 1 else unit}"
    if parts.keys() - {"FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", "BYMONTHDAY"}:
        said += f" ({';'.join(f'{k}={v}' for k, v in parts.items() if k.startswith('BY'))})"
    elif on := [*map(_weekday, _listed(parts, "BYDAY")), *map(_day, _listed(parts, "BYMONTHDAY"))]:
        said += f" on {', '.join(on)}"
    said += f", from {dates.day_words(rule.start)}"
    if rule.count:
        return f"{said}, {count(rule.count, 'time')}"
    # An end just before the usual time leaves that day out.
    final = rule.last - timedelta(rule.is_by_days and rule.last.time() < rule.start.time())
    return f"{said} until {dates.day_words(final)}" if "UNTIL" in parts else said


def _listed(parts: dict[str, str], name: str) -> list[str]:
    return [each.lstrip("+") for each in parts.get(name, "").split(",") if each]


def _weekday(day: str) -> str:
    name = calendar.day_name[WEEKDAYS.index(day[-2:])]
    return f"the {_ORDINALS.get(day[:-2], day[:-2])} {name}" if day[:-2] else name


def _day(number: str) -> str:
    return "the last day" if number == "-1" else f"day {number}"
