"""Reads a WHEN: cron, an ISO time, or words."""

import re
from datetime import UTC, date, datetime, time, timedelta

from cronsim import CronSim, CronSimError

from assistant.schedules import repeating, spoken
from assistant.schedules.timing import Timing, moment_words
from capabilities.errors import EquerryError
from mcp_servers.kit import dates

MAX_CHARACTERS = 200

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_CRON = re.compile(r"[\d*][\d*,/-]* [\d*][\d*,/-]* [\d*l?][\d*,/lw-]*(?: [\w*,/#?-]+){0,4}")
_LATER = re.compile(rf"(?:in |after |\+)?({spoken.LENGTH})(?:from now|later|time)?")


def read(text: str, now: datetime) -> Timing:
    """`now` is in the owner's zone. What comes back has a run that is later."""
    zone, now = now.tzinfo or UTC, now.replace(microsecond=0)
    words = " ".join(text.lower().replace("’", "'").split()).strip("\ufeff\"'“” ").rstrip(".!")
    words = _SHORTHANDS.get(words, words)
    try:
        if not words or len(words) > MAX_CHARACTERS:
            raise ValueError
        timing = _cron(words, now) if _CRON.fullmatch(words) else _words(words, now)
        first = timing.after(now, zone)
    except (ValueError, OverflowError, CronSimError):
        raise EquerryError(
            "invalid_argument",
            f"Cannot read {text[:80]!r} as a time. Write it like 'in 5 minutes', 'tomorrow at 8', "
            "'weekdays at 8', 'every 15 minutes', '2027-03-01T09:00' or '0 8 * * 1-5'.",
        ) from None
    if not first:
        past = f"{moment_words(timing.start, zone)} has passed"
        cause = f"{text[:80]!r} never comes" if timing.repeats else past
        raise EquerryError("invalid_argument", f"{cause}. Give a time that is still to come.")
    return timing


def _cron(words: str, now: datetime) -> Timing:
    try:
        if len(words.split()) != 5:
            raise CronSimError(f"it has {len(words.split())} fields")
        said = CronSim(cron := words.replace("?", "*"), now).explain()
    except CronSimError as error:
        raise EquerryError(
            "invalid_argument",
            f"Cannot read {words!r} as cron: {str(error).lower()}. Give minute, hour, day of the "
            "month, month and weekday, as in '0 8 * * 1-5'.",
        ) from None
    return Timing(start=now, crons=(cron,), said=said[0].lower() + said[1:])


def _words(words: str, now: datetime) -> Timing:
    if re.match(r"\d{4}-?\d\d-?\d\d[t ]\d\d:?\d\d(?! ?[ap]m)", words):
        return Timing(start=dates.resolve(words, now).start)
    words = spoken.in_digits(words.replace(",", " ").replace("  ", " "))
    if found := _LATER.fullmatch(words):
        later = spoken.length(found[1])
        # Whole days keep the time of day across a change of clocks.
        by_days = re.fullmatch(r"(?:\d+ ?[dw]\w* ?(?:and )?)+", found[1])
        return Timing(start=((now if by_days else now.astimezone(UTC)) + later).astimezone(UTC))
    # Elsewhere "12h" is a time of day.
    words = re.sub(r"(?<=every )(\d+) ?h\b", r"\1 hours", words)
    words = spoken.in_digits(dates.plain(words))
    return repeating.read(words, now) if repeating.is_meant(words) else _once(words, now)


def _once(words: str, now: datetime) -> Timing:
    words, universal = re.subn(r" (?:utc|gmt)$", "", words.removeprefix("once "))
    now = now.astimezone(UTC) if universal else now
    clocks, rest = spoken.take_clocks(re.sub(r"^(?=\d\d?$)", "at ", words))
    rest = re.sub(r"\bday$", "", rest).strip() if clocks else rest
    clock, day = clocks[0] if clocks else spoken.USUAL, _day(rest, now)
    if clocks[1:]:
        raise ValueError
    # Where the words leave it open, the next such time is meant.
    again = 7 if dates.weekday_alone(rest) else 0 if rest else 1
    offsets = [clock.likely]
    if clock.other and day == now.date() and again != 7:
        offsets = sorted([clock.likely, clock.other])
    offsets.append(clock.likely + timedelta(again))
    walls = [datetime.combine(day, time()) + offset for offset in offsets]
    wall = next((each for each in walls if each > now.replace(tzinfo=None)), walls[-1])
    return Timing(start=dates.local(wall, now.tzinfo or UTC))


def _day(words: str, now: datetime) -> date:
    try:
        found = dates.resolve(words or "today", now)
    except EquerryError as error:
        if error.code == "ambiguous":
            raise
        raise ValueError from None
    if not found.whole_days:
        raise ValueError
    return found.start.date()
