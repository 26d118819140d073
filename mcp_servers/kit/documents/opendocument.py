"""OpenDocument texts, spreadsheets and presentations, as LibreOffice writes them."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from mcp_servers.kit.documents.archive import Archive
from mcp_servers.kit.documents.document import DAMAGED, LOCKED, SCAN, Draft, Unreadable, row

_SKIPPED = {
    *("tracked-changes", "note-citation", "ruby-text", "binary-data", "forms", "page-number"),
    *("creator", "creator-initials", "date-string", "hidden-text", "title", "desc"),
}
# These stand within a paragraph, but are not part of its sentence.
_ASIDES = {"note", "annotation", "frame", "custom-shape", "g"}
_SIGNS = {"tab": "\t", "line-break": "\n"}
_MARGINS = re.compile("(header|footer)(-left|-first)?")
# A sheet is padded to its full size by repeating an empty cell or row up to a million times.
_MOST_REPEATS = 1000


def read(archive: Archive) -> Draft:
    manifest = "META-INF/manifest.xml"
    if manifest in archive and archive.xml(manifest).find(".//encryption-data") is not None:
        raise Unreadable(LOCKED)
    body = archive.xml("content.xml").find("body/*")
    if body is None:
        raise Unreadable(DAMAGED)
    if body.tag == "spreadsheet":
        return Draft(map(_sheet, body.iterfind("table")), "sheet")
    slides = body.findall("page")
    texts = [_block(part) for part in slides or [body]]
    if not "".join(texts).strip() and body.find(".//image") is not None:
        raise Unreadable(SCAN)
    if slides:
        return Draft([[text] for text in texts], "slide")
    masters = archive.xml("styles.xml").iter("master-page") if "styles.xml" in archive else ()
    margins = (_block(part) for page in masters for part in page if _MARGINS.fullmatch(part.tag))
    return Draft([texts, *([text] for text in dict.fromkeys(margins) if text.strip())])


def _sheet(table: Element) -> Iterator[str]:
    yield f"# {table.get('name', '')}\n"
    yield from map(_block, table)


def _block(element: Element) -> str:
    match element.tag:
        case "p" | "h":
            asides: list[str] = []
            words = _inline(element, asides)
            return "".join([words, "\n", *asides])
        case "table-row":
            cells = (c for cell in element for c in [_cell(cell)] * _repeats(cell, "columns"))
            return row(cells) * _repeats(element, "rows")
        case "notes":
            notes = "".join(map(_block, element)).strip()
            return f"\nNotes: {notes}\n" if notes else ""
    return "" if element.tag in _SKIPPED else "".join(map(_block, element))


def _inline(element: Element, asides: list[str]) -> str:
    pieces = [_collapsed(element.text)]
    for child in element:
        if child.tag in _ASIDES:
            asides.append(_block(child))
        elif child.tag == "s":
            pieces.append(" " * min(int(child.get("c", 1)), _MOST_REPEATS))
        # Within a paragraph, a title is the field that shows the document's.
        elif child.tag not in _SKIPPED or child.tag == "title":
            pieces.append(_SIGNS.get(child.tag) or _inline(child, asides))
        pieces.append(_collapsed(child.tail))
    return "".join(pieces)


def _collapsed(text: str | None) -> str:
    return re.sub("[ \t\r\n]+", " ", text or "")


def _cell(cell: Element) -> str:
    """What the cell shows, except that 01/02/27 would not say which month it means."""
    if day := cell.get("date-value"):
        return day.removesuffix("T00:00:00").replace("T", " ")
    return _block(cell) or cell.get("string-value") or cell.get("value", "")


def _repeats(element: Element, what: str) -> int:
    return min(int(element.get(f"number-{what}-repeated", 1)), _MOST_REPEATS)
