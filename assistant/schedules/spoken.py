"""Numbers, lengths and times of day, as people say them."""

import re
from datetime import time, timedelta
from typing import NamedTuple

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: n for n, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_NUMBER = re.compile(
    rf"\b(?:({'|'.join(_TENS.split())})[ -]({'|'.join(_SMALL.split()[1:10])})"
    rf"|({'|'.join(_VALUES)}))\b"
)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
UNIT = r"(?:s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)(?![a-z])"
_PIECE = rf"(\d{{1,6}}(?:\.\d+)?) ?({UNIT})"
LENGTH = rf"(?:\d{{1,6}}(?:\.\d+)? ?{UNIT}(?: and | )?){{1,4}}"

_PHRASES = (
    (r"\bhalf (?:an )?hour\b|\ba half hour\b", "30 minutes"),
    (r"\b(?:a )?quarter (?:of an )?hour\b", "15 minutes"),
    (r"\ba couple of\b", "2"),
    (r"\ban? (?=second|minute|hour|day|week)", "1 "),
    (r"\b(\d+) (?:and a half (hour|day)s|(hour|day)s? and a half)\b", r"\1.5 \2\3s"),
    (r"\b([ap])\.m\b\.?", r"\1m"),
    (r"(?<=\d)([ap])\.m\b\.?", r"\1m"),
    (r"\b(?:12 )?(?:noon|midday)\b", "12:00 pm"),
    (r"\b(?:12 )?midnight\b", "24:00"),
    (r"\bhalf past\b", "30 past"),
    (r"\b(?:a )?quarter (past|to)\b", r"15 \1"),
    (r"\bat (\d\d?) ([0-5]\d)\b(?! [a-z]{3})", r"at \1:\2"),
)

# The hour that a part of the day stands for, when no time is given.
DAYTIMES = {"morning": 9, "afternoon": 15, "evening": 18, "night": 20}
CLOCK = r"\d\d?(?:[:.]\d\d)?(?::00)?(?: ?[ap]m| o'?clock| uhr)?(?![\w:./-])"
_MARKED = r"(?<![\d:./-])\d\d?(?::\d\d|(?:\.\d\d)?(?= ?[ap]m\b| o'?clock| uhr))"
_CLOCKS = re.compile(rf"(?:\bat |@ ?|(?={_MARKED}))({CLOCK}(?: (?:and |& )?(?:at )?{CLOCK})*)")


class Clock(NamedTuple):
    """A time of day, as the time since midnight."""

    likely: timedelta
    # The other half of the day, if the words leave that open.
    other: timedelta | None = None

    @property
    def time(self) -> time:
        return time(*divmod(self.likely.seconds // 60, 60))


# For a day that is named with no time.
USUAL = Clock(timedelta(hours=9))


def in_digits(words: str) -> str:
    """`words` is in lower case."""
    words = _NUMBER.sub(lambda n: str(sum(_VALUES[w] for w in n.groups() if w)), words)
    for pattern, meaning in _PHRASES:
        words = re.sub(pattern, meaning, words)
    return re.sub(
        r"(?:(?<=\bat )|^|(?<=day ))(5|10|15|20|25|30) (past|to) (\d\d?)\b(?![:.]\d)", _near, words
    )


def _near(found: re.Match[str]) -> str:
    minutes, hour = int(found[1]), int(found[3])
    return f"{hour}:{minutes:02}" if found[2] == "past" else f"{hour - 1 or 12}:{60 - minutes}"


def length(words: str) -> timedelta:
    pieces = re.findall(_PIECE, words)
    return timedelta(seconds=round(sum(float(n) * _UNITS[unit[0]] for n, unit in pieces)))


def clock(words: str, daytime: str | None = None, *, literal: bool = False) -> Clock:
    """An hour from 1 to 5 is more likely in the afternoon, unless it has minutes and those are to
    be taken as a sign of the `literal` 24-hour clock. Raises ValueError."""
    found = re.match(r"(\d\d?)(?:[:.](\d\d))?(?::00)? ?([ap]m|uhr)?", words)
    assert found
    hour, minute, half = int(found[1]), int(found[2] or 0), found[3]
    if minute > 59 or (hour, minute) > (24, 0) or (half == "am" and hour > 12):
        raise ValueError
    early = timedelta(hours=hour % 12, minutes=minute)
    late = early + timedelta(hours=12)
    if half in ("am", "pm"):
        return Clock(early if half == "am" else late)
    if daytime == "night" and hour <= 12 and hour % 12 < 5:
        return Clock(early + timedelta(days=1))
    if half or hour >= 12 or found[1][0] == "0":
        return Clock(timedelta(hours=hour, minutes=minute))
    if daytime:
        return Clock(early if daytime == "morning" else late)
    return Clock(late, early) if hour < 6 and not (literal and found[2]) else Clock(early, late)


def take_clocks(words: str, *, literal: bool = False) -> tuple[list[Clock], str]:
    """The times of day in `words`, and what remains. A part of the day leaves the word "day"
    behind where it stood for that, as in "every morning"."""
    parts = re.findall("|".join(DAYTIMES), words)
    words = re.sub(r"\btonight\b|\bthis (?:morning|afternoon|evening)\b", "today", words)
    words = re.sub(rf"\b(?:in the|at) (?:{'|'.join(DAYTIMES)})s?\b", " ", words)
    words = re.sub(rf"(?<=day) (?:{'|'.join(DAYTIMES)})(s?)\b", r"\1", words)
    words = re.sub(rf"(?<=tomorrow) (?:{'|'.join(DAYTIMES)})\b", "", words)
    words = re.sub(rf"\b(?:{'|'.join(DAYTIMES)})(s?|ly)\b", _as_day, words)
    words = re.sub(r"(?<=[a-z]day|rrow|days|aily|ends) (?=\d\d?$)", " at ", words)
    given = [each for run in _CLOCKS.findall(words) for each in re.findall(CLOCK, run)]
    daytime = parts[0] if len(parts) == 1 else None
    clocks = [clock(each, daytime, literal=literal) for each in given]
    usual = [Clock(timedelta(hours=DAYTIMES[part])) for part in parts]
    return clocks or usual, " ".join(_CLOCKS.sub(" ", words).split())


def _as_day(found: re.Match[str]) -> str:
    return "daily" if found[1] else "day"
