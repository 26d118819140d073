"""Reads the dates, times, amounts and marks in a table's cells. What could be two things is an
error, unless the other cells or the owner's settings decide it."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Literal

from assistant.routines.sweeps.table import Table
from capabilities.text import one_line
from mcp_servers.kit.words import fold

Order = Literal["day-first", "month-first"]
Point = Literal[".", ","]

_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))\.?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?")
_CLOCK = re.compile(
    r"(?i)(?:^|,? |(?<=\d)T)(?:at )?(\d\d?(?::\d\d){1,2}(?:\.\d+)?(?: ?[ap]\.?m\.?)?"
    r"|\d\d? ?[ap]\.?m\.?) ?(Z|UTC|[+-]\d\d:?(?:\d\d)?)?$"
)
_TIME = re.compile(r"(\d\d?)(?:[:.h](\d\d))?(?::\d\d(?:\.\d+)?)? ?(?:([ap])\.?m\.?|h|uhr)?")
# Spreadsheets count days from here.
_SERIAL_ZERO = datetime.combine(date(1899, 12, 30), time())
_LANGUAGES = ["en", "de", "fr", "es", "it", "nl", "pt"]
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₪₺]|[A-Z]{3}|[Kk]r\.?|Fr\.|zł|Kč|(?i:eur|euros?|usd|gbp|chf)"
_MONEY = re.compile(
    rf"(?P<before>{_CURRENCY})? ?(?P<digits>[\d.,][\d.,'’ ]*(?:[eE][+-]?\d\d?)?) ?"
    rf"(?P<after>{_CURRENCY})?"
)
_YES = {"yes", "y", "true", "1", "1.0", "x", "✓", "✔", "ja", "j", "wahr", "oui", "si", "vrai"}
_NO = {"", "no", "n", "false", "0", "0.0", "-", "–", "nein", "falsch", "non", "faux", "not yet"}


class BadCell(ValueError):
    """Its text says what is wrong and how to put it right."""


@dataclass(frozen=True)
class Money:
    value: Decimal
    currency: str = ""

    def written(self, point: Point) -> str:
        places = 3 if round(self.value, 3) != round(self.value, 2) else 2
        digits = f"{self.value:,.{places}f}"
        digits = digits if point == "." else digits.translate(str.maketrans(".,", ",."))
        in_front = point == "." and not self.currency.rstrip(".")[-1:].isalpha()
        return f"{self.currency}{digits}" if in_front else f"{digits} {self.currency}".strip()


@dataclass(frozen=True)
class Notation:
    """How one file writes dates and numbers, as far as is known."""

    order: Order | None = None
    point: Point | None = None

    @classmethod
    def of(cls, table: Table, order: Order | None, point: Point | None) -> "Notation":
        cells = [(column, _plain(text)) for row in table.rows for column, text in row.cells.items()]
        days = filter(None, (_YEAR_LAST.fullmatch(_CLOCK.sub("", text)) for _, text in cells))
        orders = {shown for day in days if (shown := _order_in(int(day[1]), int(day[3])))}
        sums = (text for column, text in cells if column in ("amount", "balance", "received"))
        points = {mark for text in sums if (mark := _point_in(re.sub(r"[^\d.,]", "", text)))}
        return cls(
            order or (orders.pop() if len(orders) == 1 else None),
            point or (points.pop() if len(points) == 1 else None),
        )

    def day(self, text: str) -> date:
        return self.moment(text)[0]

    def moment(self, text: str) -> tuple[date, time | None]:
        """The time has a zone only if the cell gives an offset."""
        plain, clock = _plain(text), None
        if found := _CLOCK.search(plain):
            plain, clock = plain[: found.start()], time_of(found[1])
            with suppress(ValueError):
                offset = (found[2] or "").upper().replace("UTC", "Z")
                clock = time.fromisoformat(f"{clock}{offset}")
        if re.fullmatch(r"[3-7]\d{4}(?:[.,]\d+)?", plain):
            minutes = round(float(plain.replace(",", ".")) * 1440)
            counted = _SERIAL_ZERO + timedelta(minutes=minutes)
            return counted.date(), counted.time() if minutes % 1440 else None
        day = self._day(plain)
        if not (day and 1990 <= day.year < 2200):
            raise BadCell(f"{quoted(text)} is not a date. Write it like 2027-01-31.")
        return day, clock

    def _day(self, text: str) -> date | None:
        if found := _YEAR_FIRST.fullmatch(text):
            year, month, day = map(int, filter(None, found.groups()))
        elif found := _YEAR_LAST.fullmatch(text):
            day, month, year = int(found[1]), int(found[3]), int(found[4])
            year += 2000 * (year < 100)
            # Nobody writes the month first with full stops.
            order = self.order or _order_in(day, month) or ("day-first" * (found[2] == "."))
            if not order and day != month:
                raise BadCell(
                    f"{quoted(text)} could have the day or the month first. Set "
                    'dates = "day-first" or "month-first" in the routine.'
                )
            day, month = (month, day) if order == "month-first" else (day, month)
        else:
            return _spelt_out(text)
        with suppress(ValueError):
            return date(year, month, day)
        return None

    def money(self, text: str) -> Money:
        plain = re.sub(r"(?<=\d[.,])[-–]+", "00", _plain(text).replace("−", "-"))
        bare = re.sub(r"^\((.*)\)$|(?<![eE])-", lambda found: found[1] or "", plain)
        found = _MONEY.fullmatch(bare.strip().removeprefix("+"))
        if not found or re.search(r"\d-\d", plain):
            raise _no_amount(text)
        digits, _, power = re.sub("['’ ]", "", found["digits"]).lower().partition("e")
        point = _point_in(digits) or self.point or ("." if power else None)
        if not point and not digits.isdigit():
            raise BadCell(
                f"{quoted(text)} could be thousands or a fraction. Set "
                'decimal = "." or "," in the routine.'
            )
        whole, _, fraction = digits.partition(point or ".")
        grouped = r"\d{0,15}|\d{1,3}(?:[.,]\d{2,3}){0,3}[.,]\d{3}"
        if not (re.fullmatch(grouped, whole) and (fraction or whole).isdigit()):
            raise _no_amount(text)
        value = Decimal(f"{re.sub('[.,]', '', whole) or 0}.{fraction}e{power or 0}")
        if value > 10**15:
            raise _no_amount(text)
        return Money(-value if bare != plain else value, found["before"] or found["after"] or "")


def time_of(text: str) -> time:
    if found := _TIME.fullmatch(_plain(text).lower()):
        hour, half = int(found[1]), found[3]
        with suppress(ValueError):
            if not half or hour <= 12:
                return time(hour % 12 + 12 * (half == "p") if half else hour, int(found[2] or 0))
    raise BadCell(f"{quoted(text)} is not a time. Write it like 14:30.")


def word(text: str) -> str:
    """A mark or a status, without its case, accents and punctuation."""
    return " ".join(fold(text).replace("_", " ").split()).strip(".!")


def yes_or_no(text: str) -> bool | None:
    return True if word(text) in _YES else False if word(text) in _NO else None


def currency(text: str) -> str:
    plain = _plain(text)
    return plain[:3].upper() if re.fullmatch(r"[A-Za-z]{3}\.?", plain) else plain


def currency_in(headings: Iterable[str]) -> str:
    """As in “Amount (EUR)”."""
    found = (re.search(rf"[(\[](?:in )?({_CURRENCY})[)\]]", _plain(each)) for each in headings)
    return next((each[1] for each in found if each), "")


def quoted(text: str) -> str:
    return f"“{one_line(text, 60)}”"


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text[:200]).split())


def _order_in(first: int, second: int) -> Order | None:
    return "day-first" if first > 12 else "month-first" if second > 12 else None


def _point_in(digits: str) -> Point | None:
    """The decimal sign, if the number itself shows it."""
    signs = re.findall("[.,]", digits)
    if not signs or re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        return None
    repeated = len(signs) > 1 and len(set(signs)) == 1
    return "." if (signs[-1] == ".") != repeated else ","


def _spelt_out(text: str) -> date | None:
    if not (re.search(r"[^\W\d]{3}", text) and re.search(r"\d\D+\d", text)):
        return None
    import dateparser

    settings = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    found = dateparser.parse(text, languages=_LANGUAGES, settings=settings)
    return found.date() if found else None


def _no_amount(text: str) -> BadCell:
    return BadCell(f"{quoted(text)} is not an amount. Write it like 1250.50.")
