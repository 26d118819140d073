"""Lengths of time in words, both ways."""

import re
from contextlib import suppress

from capabilities.errors import EquerryError
from capabilities.text import count
from mcp_servers.kit.ical.times import Length, length_of

_UNITS = {"week": 7 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_AMOUNT = (
    r"(\d{1,6}(?:\.\d+)?) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?)(?![a-z])"
)
_SPELT = {"half an hour": "30 minutes", r"\b(?:an?|one)\b": "1", r"\btwo\b": "2", r"\bthree\b": "3"}
_AROUND = r"\b(?:and|for|by|later|earlier|back|forward|before|ahead|in advance)\b|[-+,\s]"
MAX_DAYS = 3660


def found_in(text: str) -> Length | None:
    """The length that `text` is, if it is one. "Earlier" or a minus makes it negative."""
    words = text.strip().lower()
    if re.fullmatch(r"[+-]?p[\dtwdhms]+", words):
        with suppress(ValueError):
            return length_of(words)
    for spelt, figure in _SPELT.items():
        words = re.sub(spelt, figure, words)
    amounts = re.findall(_AMOUNT, words)
    if not amounts or re.sub(_AROUND, "", re.sub(_AMOUNT, "", words)):
        return None
    if re.search("back|forward", words):
        raise EquerryError("ambiguous", f"{text!r} is read both ways. Say earlier or later.")
    sizes = {name[0]: size for name, size in _UNITS.items()}
    days = sum(float(n) * sizes[unit[0]] for n, unit in amounts if unit[0] in "wd") / 86400
    seconds = sum(float(n) * sizes[unit[0]] for n, unit in amounts if unit[0] in "hm")
    sign = -1 if words.startswith("-") or "earlier" in words else 1
    return Length(sign * int(days), sign * round(seconds + days % 1 * 86400))


def read(text: str) -> Length:
    """A bare number is minutes."""
    length = found_in(f"{text} minutes" if re.fullmatch(r"[+-]?\d+", text.strip()) else text)
    if length is None or abs(length.total) > MAX_DAYS * 86400:
        raise EquerryError(
            "invalid_argument",
            f"Cannot read {text[:80]!r} as a length of up to ten years. Write it like "
            "'30 minutes' or '2 days'.",
        )
    return length


def written(length: Length) -> str:
    minutes, seconds = divmod(int(abs(length.seconds)), 60)
    clock = zip((*divmod(minutes, 60), seconds), "HMS", strict=True)
    time = "".join(f"{number}{unit}" for number, unit in clock if number)
    days = f"{abs(length.days)}D" * bool(length.days)
    return "-" * (length.total < 0) + f"P{days}" + f"T{time or '0S'}" * bool(time or not days)


def exactly(seconds: float) -> str:
    said, rest = [], int(seconds)
    for name, size in _UNITS.items():
        number, rest = divmod(rest, size)
        said += [count(number, name)] * bool(number)
    return " ".join(said) or "0 minutes"


def roughly(seconds: float) -> str:
    name = next((name for name, size in _UNITS.items() if seconds >= 2 * size), "second")
    return count(int(seconds // _UNITS[name]), name)
