"""Gives each column of a CSV file its type, so that sums and comparisons come out right."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

_NOTHING = {"", "-", "–", "—", "n/a", "na", "#n/a", "null", "none", "nan", "\\n"}
_CURRENCY = re.compile(r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF)\b")
_GAPS = "'’ \xa0\u202f"
_NUMBERS = {
    point: re.compile(
        rf"-?(?:(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{other}{_GAPS}]\d{{3}})+|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}})"
        rf"(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d\d?)?",
        re.ASCII,
    )
    for point, other in ((".", ","), (",", r"\."))
}
_DAY = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})|(\d{4})[/.](\d\d?)[/.](\d\d?)")
_PLAIN = re.compile(r"-?[0-9.,]+|[A-Za-z]{4}.*", re.DOTALL)
_NARROWED = str.maketrans("０１２３４５６７８９．，－", "0123456789.,-")
_EXACT_DIGITS = 18


class Column(NamedTuple):
    type: str
    values: Sequence[object]


def typed(
    cells: Mapping[str, Sequence[str]], separator: str
) -> tuple[dict[str, Column], list[str]]:
    """With what the reader should know of them."""
    filled = {
        head: {cell: _bare(cell) for cell in set(each) if cell.lower() not in _NOTHING}
        for head, each in cells.items()
    }
    fitting = {
        head: [
            p for p, form in _NUMBERS.items() if bare and all(map(form.fullmatch, bare.values()))
        ]
        for head, bare in filled.items()
    }
    # 1.250 alone could be either, so the other columns decide, or else the separator.
    shown = {points[0] for points in fitting.values() if len(points) == 1}
    usual = shown.pop() if len(shown) == 1 else "," if separator == ";" else "."
    columns, remarks = {}, []
    for head, each in cells.items():
        point = usual if usual in fitting[head] else next(iter(fitting[head]), "")
        mixed = point and len(set(_CURRENCY.findall(" ".join(filled[head])))) > 1
        if point and not mixed and (numbers := _numbers(filled[head], point)):
            real = any(isinstance(number, float) for number in numbers.values())
            columns[head] = Column("REAL" if real else "INTEGER", [*map(numbers.get, each)])
        elif days := _days(filled[head]):
            columns[head] = Column("TEXT", [*map(days.get, each)])
        else:
            columns[head] = Column("TEXT", [*map(_text, each)])
            remarks += _doubts(head, filled[head], usual)
    return columns, remarks


def _text(cell: str) -> str | None:
    # A spreadsheet is told to keep leading zeros with ="007".
    return (cell[2:-1] if cell[:2] == '="' and cell[-1] == '"' else cell) or None


def _bare(cell: str) -> str:
    """Without its currency, and with any minus in front."""
    if _PLAIN.fullmatch(cell):
        return cell
    bare = _CURRENCY.sub("", cell.translate(_NARROWED)).replace("−", "-").strip()
    bare = re.sub(r"^\((.+)\)$|^(.*\d)-$", lambda found: f"-{found[1] or found[2]}", bare)
    # A plus on a whole number more often starts a phone number.
    return re.sub(r"^\+(?=\d+[.,]\d+$)|(?<=^-) +", "", bare)


def _numbers(bare: Mapping[str, str], point: str) -> dict[str, float]:
    numbers: dict[str, float] = {}
    dropped = str.maketrans(point, ".", _GAPS + ("," if point == "." else "."))
    for cell, text in bare.items():
        plain = text.translate(dropped)
        whole = plain.lstrip("-").isdigit()
        if whole and len(plain) > _EXACT_DIGITS:
            return {}
        numbers[cell] = int(plain) if whole else float(plain)
    return numbers


def _days(cells: Mapping[str, str]) -> dict[str, str]:
    """In ISO 8601, if all are dates and only one order of day and month fits."""
    found = {cell: day for cell in cells if (day := _DAY.fullmatch(cell))}
    readings = []
    for day_first in (True, False) if len(found) == len(cells) else ():
        with suppress(ValueError):
            readings.append({cell: _day(day, day_first=day_first) for cell, day in found.items()})
    return readings[0] if readings and readings[0] == readings[-1] else {}


def _day(found: re.Match[str], *, day_first: bool) -> str:
    if found[5]:
        return date(int(found[5]), int(found[6]), int(found[7])).isoformat()
    # Nobody writes the month first with full stops.
    day, month = found.group(1, 3) if day_first or found[2] == "." else found.group(3, 1)
    return date(int(found[4]), int(month), int(day)).isoformat()


def _doubts(head: str, bare: Mapping[str, str], point: str) -> list[str]:
    if bare and all(map(_DAY.fullmatch, bare)):
        return [f"{head} stays text, as its dates could have the day or the month first."]
    odd = [cell for cell, text in bare.items() if not _NUMBERS[point].fullmatch(text)]
    if bare and len(odd) * 2 < len(bare) and not any(cell.isdigit() for cell in odd):
        cause = f"it has {min(odd)[:30]!r}" if odd else "of several currencies or too many digits"
        return [f"{head} stays text, because {cause}; so a sum or an order of it may be wrong."]
    return []
