"""The time between two dates, and a date some time from another."""

import re
from datetime import UTC, datetime, timedelta
from fractions import Fraction

from assistant.calculator.figures import Figure, figure, unreadable
from mcp_servers.kit import dates

_LONGEST = 200
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_UNIT = r"(second|minute|hour|day|week|month|year)s?"
_ISO = r"\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d(?::\d\d)?(?:z|[+-]\d\d:\d\d)?)?"
_COUNT = rf"(?:how many |number of )?{_UNIT} (?:are there |is it )?"


def reckoned(text: str, now: datetime) -> Figure | None:
    """None if the sum is not about dates."""
    text = re.sub(rf"({_ISO}) ?([-+−]) ?(?=\d{{4}}-|\d+ ?[a-z]|[a-z])", r"\1 \2 ", text.lower())
    text = text.replace("−", "-").replace(" plus ", " + ").replace(" minus ", " - ")
    if len(text) > _LONGEST or not _names_date(text):
        return None
    try:
        return _reckoned(text, now)
    except (ValueError, OverflowError):
        raise unreadable("There is no such date. Write one like 2027-01-31.") from None


def _reckoned(text: str, now: datetime) -> Figure:
    if found := re.fullmatch(rf"{_COUNT}(until|till|to|since) (.+)", text):
        here = "now" if found[1] in ("second", "minute", "hour") else "today"
        if found[2] == "since":
            return _between(_moment(found[3], now, "back"), _moment(here, now), found[1])
        return _between(_moment(here, now), _moment(found[3], now), found[1])
    if found := re.fullmatch(rf"{_COUNT}(?:between|from) (.+?) (?:and|to|until) (.+)", text):
        start = _moment(found[2], now)
        return _between(start, _moment(found[3], now, after=start), found[1])
    if found := re.fullmatch(rf"(\d+) ?{_UNIT} (after|from|before) (.+)", text):
        text = f"{found[4]} {'-' if found[3] == 'before' else '+'} {found[1]} {found[2]}"
    if found := re.fullmatch(rf"(.+?)((?: [-+] \d+ ?{_UNIT})+)", text):
        return _shifted(found[1], found[2], now)
    if found := re.fullmatch(rf"\(?(.+?) - (.+?)\)?(?: (?:in|to|as) {_UNIT})?", text):
        return _between(_moment(found[2], now, "back"), _moment(found[1], now), found[3] or "day")
    raise unreadable(
        "With dates, write 2027-03-01 - 2026-12-25, days until 3 March, or 2027-01-31 + 90 days."
    )


def _names_date(text: str) -> bool:
    """Digits with full stops or strokes may as well be a sum."""
    if re.search(rf"{_ISO}|\b(?:now|today)\b|\b\d\d?\.\d\d?\.\d{{4}}\b|^{_COUNT}\w+ \w", text):
        return not re.fullmatch(rf"{_UNIT} (?:to|in) {_UNIT}", text)
    return any(
        re.search("[a-z]{3}", phrase) and not re.search(_UNIT, phrase)
        for phrase in dates.phrases(text)
    )


def _moment(
    text: str, now: datetime, lean: dates.Lean = "ahead", after: datetime | None = None
) -> datetime:
    if re.fullmatch(_ISO, text):
        given = datetime.fromisoformat(text.upper())
        return given.astimezone(now.tzinfo) if given.tzinfo else given.replace(tzinfo=now.tzinfo)
    return dates.resolve(text, now, lean=lean, after=after).start


def _between(start: datetime, end: datetime, unit: str) -> Figure:
    """Days go by the calendar, and hours by what has passed, so a clock change is in the latter."""
    if unit not in _SECONDS:
        from dateutil.relativedelta import relativedelta

        span = relativedelta(end, start)
        whole = span.years if unit == "year" else span.years * 12 + span.months
        rest = (end - (start + relativedelta(**{f"{unit}s": whole}))).days
        note = f"These are whole {unit}s, with {abs(rest)} days more." if rest else None
        return Figure(value=str(whole), unit=f"{unit}s", note=note)
    if _SECONDS[unit] < _SECONDS["day"]:
        start, end = start.astimezone(UTC), end.astimezone(UTC)
    return figure(Fraction(int((end - start).total_seconds()), _SECONDS[unit]), f"{unit}s")


def _shifted(first: str, steps: str, now: datetime) -> Figure:
    from dateutil.relativedelta import relativedelta

    moment = _moment(first, now)
    timed = moment.time() != datetime.min.time()
    for sign, number, unit in re.findall(rf"([-+]) (\d+) ?{_UNIT}", steps):
        length = {f"{unit}s": int(sign + number)}
        if unit in ("second", "minute", "hour"):
            moment = (moment.astimezone(UTC) + timedelta(**length)).astimezone(now.tzinfo)
            timed = True
        else:
            moment += relativedelta(**length)
    value = moment.isoformat() if timed else moment.date().isoformat()
    return Figure(value=value, note=f"That is a {moment:%A}.")
