"""Excel workbooks, one line a row.

A spreadsheet library would trust the size that a sheet declares, and refuse a whole file over a
font or a fill that it does not know. Only the cells and their number formats matter here.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError

from mcp_servers.kit.documents import cell_numbers, runs
from mcp_servers.kit.documents.archive import Archive, Link
from mcp_servers.kit.documents.document import Draft, row

# Empty cells keep the columns in line, but one far to the right need not fill the text.
_WIDEST_GAP = 100
_YES = ("1", "true")
_ESCAPED = re.compile("_x([0-9A-Fa-f]{4})_")


def read(archive: Archive, main: str, root: Element) -> Draft:
    book, links = _Book(archive, main, root), archive.links(main)
    sheets = root.iterfind("sheets/sheet")
    return Draft((book.sheet(each, links.get(each.get("link", ""))) for each in sheets), "sheet")


class _Book:
    def __init__(self, archive: Archive, main: str, root: Element) -> None:
        self._archive = archive
        self._from_1904 = any(e.get("date1904") in _YES for e in root.iter("workbookPr"))
        self._uncomputed = any(e.get("fullCalcOnLoad") in _YES for e in root.iter("calcPr"))
        self._strings = [
            _string(item)
            for part in archive.linked(main, "sharedStrings")
            for item in archive.each(part, "si")
        ]
        self._formats: dict[str, str] = {}
        for part in archive.linked(main, "styles"):
            with suppress(ParseError):
                self._formats = _formats(archive.xml(part))

    def sheet(self, entry: Element, link: Link | None) -> Iterator[str]:
        hidden = " (hidden)" if entry.get("state", "visible") != "visible" else ""
        yield f"# {entry.get('name', '')}{hidden}\n"
        if link is None:
            return
        for cells in self._archive.each(link.part, "row"):
            yield row(self._row(cells))
        for part in self._archive.linked(link.part, "drawing"):
            yield runs.text(self._archive.xml(part))
        for part in self._archive.linked(link.part, "comments"):
            for comment in self._archive.each(part, "comment"):
                words = "".join(map(_string, comment.iter("text")))
                yield row([f"Note on {comment.get('ref')}: {words}"])

    def _row(self, cells: Element) -> Iterator[str]:
        last = 0
        for cell in cells.iterfind("c"):
            column = _column(cell.get("r", "")) or last + 1
            yield from [""] * min(column - last - 1, _WIDEST_GAP)
            yield self._cell(cell)
            last = column

    def _cell(self, cell: Element) -> str:
        kind, value, formula = cell.get("t", "n"), cell.findtext("v"), cell.findtext("f")
        if (inline := cell.find("is")) is not None:
            return _string(inline)
        # A program that cannot calculate stores no result, or a zero for Excel to replace.
        missing = value is None or (kind == "n" and value in ("", "0" * self._uncomputed))
        if formula is not None and missing:
            return f"={formula or '…'}"
        if not value:
            return ""
        match kind:
            case "s":
                return self._strings[int(value)]
            case "b":
                return "TRUE" if value in _YES else "FALSE"
            case "d":
                return re.sub(r"T00:00:00(\.0+)?Z?$", "", value).replace("T", " ")
            case "n":
                pattern = self._formats.get(cell.get("s", "0"), "")
                return cell_numbers.shown(value, pattern, self._from_1904)
        return _unescaped(value)


def _formats(styles: Element) -> dict[str, str]:
    """The number format of each style."""
    own = {e.get("numFmtId"): e.get("formatCode", "") for e in styles.iterfind("numFmts/numFmt")}
    ids = [style.get("numFmtId", "") for style in styles.iterfind("cellXfs/xf")]
    known = cell_numbers.BUILT_IN | own
    return {str(number): known.get(key, "") for number, key in enumerate(ids)}


def _string(item: Element) -> str:
    """Leaves out the pronunciation that Japanese cells carry."""
    return _unescaped("".join(t.text or "" for t in (*item.iterfind("t"), *item.iterfind("r/t"))))


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), text)


def _column(reference: str) -> int:
    number = 0
    for letter in reference.rstrip("0123456789").upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number
