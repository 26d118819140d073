"""The text of a file, whatever its format."""

import io
import logging
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from datetime import datetime, time
from pathlib import PurePath
from typing import Any

from capabilities.errors import EquerryError
from mcp_servers.kit import decoding, markup
from mcp_servers.kit.documents.document import Document as Document

MAX_UNPACKED_BYTES = 200_000_000

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}


def read(name: str, data: bytes) -> Document:
    return Document(text_of(name, data))


def is_binary_format(name: str) -> bool:
    """Whether writing plain text under this name would give a corrupt file."""
    return PurePath(name).suffix.lower() in (".pdf", ".docx", ".xlsx", ".pptx", ".odt")


def text_of(name: str, data: bytes) -> str:
    """Raises `invalid_argument`, with the reason, for a file that has no text to give."""
    reader = _READERS.get(PurePath(name).suffix.lower(), _plain)
    try:
        text = reader(data)
    except _Unreadable as reason:
        raise EquerryError("invalid_argument", f"{name} {reason}") from None
    except Exception:
        raise EquerryError(
            "invalid_argument",
            f"{name} is damaged, locked, or not what its name says. Open it and save a new copy.",
        ) from None
    return unicodedata.normalize("NFC", text.encode("utf-8", "replace").decode("utf-8"))


def is_document(name: str) -> bool:
    """Whether the name says that this is more than plain text."""
    return PurePath(name).suffix.lower() in _READERS


class _Unreadable(Exception):
    pass


def _plain(data: bytes) -> str:
    saved = decoding.read_saved(data)
    if saved is None:
        raise _Unreadable("is not text, PDF, Word (.docx) or Excel (.xlsx). Export it as one.")
    return saved.text


def _html(data: bytes) -> str:
    label = markup.charset(data)
    return markup.html_text(decoding.decode(data, label) if label else _plain(data))


def _pdf(data: bytes) -> str:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    reader = pypdf.PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise _Unreadable("is locked with a password. Save an unlocked copy.")
    text = "\n\n".join(page.extract_text() for page in reader.pages)
    if not text.strip():
        raise _Unreadable("has no text; it may be a scan. Run it through text recognition first.")
    return text.translate(_LIGATURES)


def _archive(data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise _Unreadable("unpacks to more than 200 MB. Save the part that you need on its own.")
    return archive


def _docx(data: bytes) -> str:
    from xml.etree import ElementTree

    archive = _archive(data)
    extras = r"word/(header|footer|footnotes|endnotes)\d*\.xml"
    names = ["word/document.xml", *(n for n in archive.namelist() if re.fullmatch(extras, n))]
    return "".join(
        piece for name in names for piece in _word_text(ElementTree.fromstring(archive.read(name)))
    )


def _word_text(element: Any) -> Iterator[str]:
    tag = element.tag.removeprefix(_WORD)
    # Word stores a text box twice, once as a fallback. Tab stops are settings, not tabs.
    if element.tag == _FALLBACK or tag in ("tabs", "moveFrom"):
        return
    if tag == "tr":
        cells = ("".join(_word_text(cell)) for cell in element if cell.tag != _WORD + "trPr")
        yield " | ".join(" ".join(cell.split()) for cell in cells) + "\n"
        return
    if tag == "t":
        yield element.text or ""
    for child in element:
        yield from _word_text(child)
    yield {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}.get(tag, "")


def _xlsx(data: bytes) -> str:
    import openpyxl

    _archive(data)
    lines = []
    for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True):
        # Many programs write a wrong size, and a read-only sheet would trust it.
        sheet.reset_dimensions()
        rows = (" | ".join(map(_cell, row)).rstrip(" |") for row in sheet.values)
        lines += [f"# {sheet.title}", *filter(None, rows), ""]
    return "\n".join(lines)


def _cell(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def _eml(data: bytes) -> str:
    from mcp_servers.kit import mime

    return mime.parse(data).as_text()


_READERS: dict[str, Callable[[bytes], str]] = {
    ".html": _html,
    ".htm": _html,
    ".pdf": _pdf,
    ".docx": _docx,
    ".xlsx": _xlsx,
    ".eml": _eml,
}
