"""PDF files, page by page, with what was filled in or written on them."""

import io
import logging
import re
from collections.abc import Iterator
from typing import Any

import pypdf

from mcp_servers.kit import decoding
from mcp_servers.kit.documents import typesetting
from mcp_servers.kit.documents.document import (
    DAMAGED,
    LOCKED,
    SCAN,
    Draft,
    Unreadable,
    listed,
    scan_note,
)
from mcp_servers.kit.documents.pool import SPLIT_IT

# A scanner may stamp its name or a page number on a picture of at least this size.
_STAMP_CHARACTERS = 40
_SCAN_PIXELS = 400_000
# A page without text that takes more than this to draw is not blank.
_BLANK_BYTES = 1000
_DEEPEST = 8
# What a font gives that does not say which letters its shapes are.
_NO_LETTER = re.compile("[\0-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_PASSWORD_FIELD = 1 << 13

logging.getLogger("pypdf").setLevel(logging.CRITICAL)


def read(data: bytes, characters: int) -> Draft:
    texts: list[str] = []
    scans, broken, failure = [], [], Unreadable(DAMAGED)
    for number, page in enumerate(_opened(data).pages, 1):
        try:
            text = _text(page)
            if _is_scan(page, text):
                scans.append(number)
        except MemoryError:
            raise
        except Exception as error:
            text = ""
            broken.append(number)
            if isinstance(error, pypdf.errors.LimitReachedError):
                failure = Unreadable(f"has a page too large to read. {SPLIT_IT}", "too_large")
        texts.append(text)
        if (characters := characters - len(text)) < 0:
            break
    if not any(texts):
        raise failure if len(broken) == len(texts) else Unreadable(SCAN)
    notes = [
        scan_note("page", scans, "little or no" if any(texts[n - 1] for n in scans) else "no"),
        f"{listed('page', broken)} could not be read." if broken else None,
    ]
    pages = [[text] for text in typesetting.undone(texts)]
    return Draft(pages, "page", " ".join(filter(None, notes)) or None)


def _opened(data: bytes) -> pypdf.PdfReader:
    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
    except NotImplementedError:
        # It is encrypted for a certificate, or by a publisher's own scheme.
        raise Unreadable(LOCKED) from None
    # Many files forbid only printing or changes, and open with the empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable(LOCKED)
    return reader


def _text(page: pypdf.PageObject) -> str:
    text = page.extract_text().rstrip()
    if len(_NO_LETTER.findall(text)) > len("".join(text.split())) / 2:
        text = ""
    marks = _entry(page, "/Annots")
    added = (_annotation(mark.get_object()) for mark in (marks if isinstance(marks, list) else ()))
    return "\n".join(filter(None, [text, *dict.fromkeys(added)]))


def _annotation(mark: Any) -> str:
    kind = _entry(mark, "/Subtype")
    if kind != "/Widget":
        return "" if kind in ("/Link", "/Popup") else _string(_entry(mark, "/Contents"))
    value = _inherited(mark, "/V")
    if value == "/Off" or (_inherited(mark, "/Ff") or 0) & _PASSWORD_FIELD:
        return ""
    label = _string(_inherited(mark, "/TU") or _inherited(mark, "/T")).rstrip(":")
    return f"{label}: {words}" if (words := _string(value)) else ""


def _string(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(_string(each.get_object()) for each in value)
    if isinstance(value, pypdf.generic.StreamObject):
        value = value.get_data()
    if isinstance(value, bytes):
        value = (saved := decoding.read_saved(value)) and saved.text
    if isinstance(value, pypdf.generic.NameObject):
        return value.removeprefix("/")
    return value.strip() if isinstance(value, str) else ""


def _is_scan(page: pypdf.PageObject, text: str) -> bool:
    if len(text) > _STAMP_CHARACTERS:
        return False
    if max(_picture_sizes(page, 0), default=0) > (_SCAN_PIXELS if text else 0):
        return True
    contents = None if text else page.get_contents()
    return contents is not None and len(contents.get_data()) > _BLANK_BYTES


def _picture_sizes(holder: Any, depth: int) -> Iterator[int]:
    objects = _entry(_entry(holder, "/Resources"), "/XObject") or {}
    for each in (_entry(objects, name) for name in objects):
        if _entry(each, "/Subtype") == "/Image":
            yield (_entry(each, "/Width") or 1) * (_entry(each, "/Height") or 1)
        elif depth < 2:
            yield from _picture_sizes(each, depth + 1)


def _inherited(field: Any, key: str) -> Any:
    for _ in range(_DEEPEST):
        if (value := _entry(field, key)) is not None:
            return value
        field = _entry(field, "/Parent")
    return None


def _entry(holder: Any, key: str) -> Any:
    value = holder[key] if isinstance(holder, dict) and key in holder else None
    return None if isinstance(value, pypdf.generic.NullObject) else value
