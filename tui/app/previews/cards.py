"""A mail, an event or a command: labelled fields, then its own words."""

import re
from collections.abc import Iterable, Mapping, Sequence

from textual.content import Content

from capabilities.trace import Tone
from tui.app.lines import text
from tui.app.sheet import Row

_FIELD = re.compile(r"([A-Z][A-Za-z -]{,12}?)(?:, (before|after))?: +(.*)")
_TONES: dict[str, Tone] = {"Clashes with": "heed"}
_TONES |= dict.fromkeys(("To", "Cc", "Subject", "Event", "To-do", "When"), "strong")
_SIDES = {"before": ("- ", "removed"), "after": ("+ ", "added")}


def plain(lines: Iterable[str]) -> list[Row]:
    return [Row(text(line)) for line in lines]


def labelled(fields: Mapping[str, Content | None]) -> list[Row]:
    """Those that have a value, with their labels lined up."""
    given = {label: value for label, value in fields.items() if value}
    width = max(map(len, given), default=0) + 2
    return [
        Row(line, text((label * (not number)).ljust(width), "quiet"))
        for label, value in given.items()
        for number, line in enumerate(value.split("\n"))
    ]


def mail(lines: Sequence[str]) -> list[Row]:
    head, body = _halves(lines)
    return [*_fields(head), Row(), *plain(body)]


def event(lines: Sequence[str]) -> list[Row]:
    return _fields(lines)


def command(lines: Sequence[str]) -> list[Row]:
    head, body = _halves(lines)
    return [
        *(Row(text(line, "strong"), text("$ ", "quiet")) for line in body),
        Row(),
        *_fields(head),
    ]


def _halves(lines: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    gap = lines.index("") if "" in lines else len(lines)
    return lines[:gap], lines[gap + 1 :]


def _fields(lines: Sequence[str]) -> list[Row]:
    found = [_FIELD.fullmatch(line) for line in lines]
    width = max((len(each[1]) for each in found if each), default=0) + 2
    rows, fill = [], ""
    for line, field in zip(lines, found, strict=True):
        if field:
            sign, fill = _SIDES.get(field[2], ("", ""))
            label = text(f"{field[1]}: ".rjust(width), "quiet") + sign
            rows.append(Row(text(field[3], _TONES.get(field[1], "plain")), label, fill=fill))
        elif line.startswith("    "):
            rows.append(Row(text(line[4:]), Content(" " * width), fill=fill))
        else:
            rows.append(Row(text(line)))
    return rows
