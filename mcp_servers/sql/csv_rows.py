"""Finds the headings and rows of a CSV file, however it was saved."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from capabilities.text import some
from mcp_servers.kit import decoding

MAX_COLUMNS = 2000
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 500_000
_SUMMING = re.compile(r"(?i)(?:sub|grand )?totals?:?|sum:?|summe:?|gesamt(?:summe)?:?")
_NUMBER = re.compile(r"[-+]?[\d.,]+|\d{4}-\d\d-\d\d.*")
_UNIT = re.compile(r"[$€£¥%]|USD|EUR|GBP|CHF|[(\[]\D{1,12}[)\]]")
_YEAR = re.compile(r"(?:19|20)\d\d")

csv.field_size_limit(10_000_000)


class Unreadable(Exception):
    """The message goes on from the file's name."""


@dataclass(frozen=True)
class Sheet:
    separator: str
    headings: list[str]
    # Each is as long as the headings.
    rows: list[list[str]]
    remarks: list[str]


def read(data: bytes) -> Sheet:
    saved = decoding.read_saved(data.rstrip(b"\x1a"))
    if saved is None or data.startswith((b"PK\x03\x04", b"%PDF-")):
        raise Unreadable("is neither SQLite nor CSV. Save it as CSV.")
    text = unicodedata.normalize("NFC", saved.text.replace("\0", "")).lstrip("\ufeff")
    text = re.sub(r"\A\s*```\w*\n|\n```\s*\Z", "\n", text.replace("\xa0", " "))
    told = re.match(r'"?sep=(.)"?\n', text)
    text = text[told.end() - 1 :] if told else text
    separator = told[1] if told else max(_SEPARATORS, key=lambda each: _fit(text, each))
    try:
        records = list(_records(text, separator, strict=True))
    except csv.Error:
        records = _leniently(text, separator)
    if not records:
        raise Unreadable("is empty. Save it with a row of headings.")
    width = _usual_width([cells for _, cells in records[:_SAMPLE_ROWS]])
    if width > MAX_COLUMNS:
        raise Unreadable(f"has over {MAX_COLUMNS:,} columns. Split it.")
    top = next((n for n, (_, cells) in enumerate(records[:30]) if _heads(cells, width)), 0)
    headings = records[top][1]
    if any(_NUMBER.fullmatch(cell) and not _YEAR.fullmatch(cell) for cell in headings):
        headings, top = [""] * len(headings), top - 1
    return _sheet(
        separator, headings, records[top + 1 :], [line for line, _ in records[: max(top, 0)]]
    )


def _sheet(
    separator: str, headings: list[str], records: list[tuple[int, list[str]]], skipped: list[int]
) -> Sheet:
    rows, long, width = [], [], len(headings)
    for place, (line, cells) in enumerate(records, 1):
        filled = list(filter(None, cells))
        comment = width > 1 and len(cells) == 1 and cells[0].startswith("#")
        rule = len(filled[0]) > 2 and not "".join(filled).strip("-=+:_ ")
        summing = width > 1 and place == len(records) and _SUMMING.fullmatch(filled[0])
        units = place == 1 and len(filled) < width and all(map(_UNIT.fullmatch, filled))
        if comment or rule or summing or units or cells == headings:
            skipped.append(line)
        elif any(cells[width:]):
            long.append(line)
        else:
            rows.append((cells + [""] * width)[:width])
    # A separator at the start or end of each line makes no column.
    kept = [n for n, head in enumerate(headings) if head or any(row[n] for row in rows)] or [0]
    if len(kept) < width:
        rows = [[row[n] for n in kept] for row in rows]
    remarks = [
        f"a title, comment, total or row of units is left out (line {some([*map(str, skipped)])})."
    ]
    remarks = remarks * bool(skipped) + [
        f"line {some([*map(str, long)])} is left out, as it has more cells than there are headings."
    ] * bool(long)
    return Sheet(separator, [" ".join(headings[n].split()) for n in kept], rows, remarks)


def _records(text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Those with anything in them, each with its last line."""
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    for cells in reader:
        if any(cells := [*map(str.strip, cells)]):
            yield reader.line_num, cells


def _leniently(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """A space after a closing quotation mark is harmless. One that is not closed is not."""
    try:
        records = list(_records(text + "\n\0", separator, strict=False))
    except csv.Error:
        records = []
    if not records or records.pop()[1] != ["\0"]:
        line = records[-1][0] if records else 0
        raise Unreadable(f"has a quotation mark after line {line} that is not closed. Close it.")
    return records


def _fit(text: str, separator: str) -> tuple[float, bool]:
    """How many rows it cuts into the same number of cells, and whether no quote is left."""
    rows = [
        c
        for _, c in islice(
            _records(text[:_SAMPLE_CHARACTERS], separator, strict=False), _SAMPLE_ROWS
        )
    ]
    width = _usual_width(rows)
    # With one column, decimal commas cut every row but the first.
    headed = any(len(cells) >= width and not _NUMBER.fullmatch("".join(cells)) for cells in rows)
    numbers = width == 2 and len(rows[0]) == 1 and not headed
    alike = (
        sum(len(cells) == width for cells in rows) / len(rows) if width > 1 and not numbers else 0
    )
    return round(alike, 1), not any('"' in cell for cells in rows for cell in cells)


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _heads(cells: list[str], width: int) -> bool:
    """A title fills one cell, or two, though a spreadsheet pads it to the full width."""
    filled = sum(map(bool, cells))
    comment = re.match(r"#\s*\w+ \w", cells[0])
    return (
        len(cells) >= width - 1 and filled >= min(width, 2) and filled * 2 >= width and not comment
    )
