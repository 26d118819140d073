"""What a number in an Excel cell means. Dates come out in ISO form, whatever the locale."""

import re
from datetime import date, timedelta
from functools import lru_cache

# Formats that a file names only by number, reduced to what tells them apart here.
BUILT_IN = {
    str(number): pattern
    for pattern, ids in {
        "0%": (9, 10),
        "ymd": (*range(14, 18), 22, *range(27, 32), *range(34, 37), *range(50, 59)),
        "h:mm": (*range(18, 22), 32, 33, 45, 47),
        "[h]:mm": (46,),
    }.items()
    for number in ids
}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?!(?:h+|m+|s+)\])[^\]]*\]|general', re.IGNORECASE)
_DAY = 86_400


def shown(stored: str, pattern: str, from_1904: bool) -> str:
    try:
        number = float(stored)
        match _meaning(pattern):
            case "duration":
                return "-" * (number < 0) + _clock(round(abs(number) * _DAY))
            case "time" if 0 <= number < 1:
                return _clock(round(number * _DAY))
            case "date" | "time" if number >= 0:
                return _moment(number, from_1904)
            case "percent":
                return f"{number * 100:.15g}%"
            case "padded" if stored.isdigit():
                return stored.zfill(len(pattern))
        # Excel itself keeps 15 digits, and what follows them is noise.
        return stored if stored.isdigit() else f"{number:.15g}"
    except (ValueError, OverflowError):
        return stored


@lru_cache(1024)
def _meaning(pattern: str) -> str:
    codes = _LITERALS.sub("", pattern).split(";")[0].lower()
    signs = {
        "duration": r"\[",
        # An unquoted currency, as in 0.00 CHF, is no date.
        "number": "[#?]|^[^s]*0",
        "date": "[dy]|mmm",
        "time": "[hs]",
    }
    if re.fullmatch("00+", pattern):
        return "padded"
    if "%" in codes:
        return "percent"
    return next((meaning for meaning, sign in signs.items() if re.search(sign, codes)), "number")


def _moment(number: float, from_1904: bool) -> str:
    days, seconds = divmod(round(number * _DAY), _DAY)
    # Excel counts a 29 February 1900, which never was.
    origin = date(1904, 1, 1) if from_1904 else date(1899, 12, 31 if days < 60 else 30)
    day = (origin + timedelta(days)).isoformat()
    return f"{day} {_clock(seconds)}" if seconds else day


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}".removesuffix(":00")
