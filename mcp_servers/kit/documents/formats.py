"""Which format a file is in. Names often lie, so the first bytes have a say."""

import re
import unicodedata
from pathlib import PurePath
from typing import Literal

from mcp_servers.kit import decoding
from mcp_servers.kit.documents.document import DAMAGED, LOCKED, Unreadable

Kind = Literal["pdf", "office", "html", "mail"]

_OFFICE = {
    *(".docx", ".docm", ".dotx", ".dotm", ".odt", ".ott"),
    *(".xlsx", ".xlsm", ".xltx", ".xltm", ".ods", ".ots"),
    *(".pptx", ".pptm", ".potx", ".potm", ".ppsx", ".ppsm", ".odp", ".otp"),
}
_OLD = {".doc": ".docx", ".xls": ".xlsx", ".xlsb": ".xlsx", ".ppt": ".pptx", ".pps": ".pptx"}
_MARKED_UP: dict[str, Kind] = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".eml", ".mht", ".mhtml"), "mail"),
}
_PICTURES = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".heic", ".tif", ".tiff", ".bmp"}
_DOCUMENTS = {".pdf", *_OFFICE, *_OLD}
_BINARY = {*_DOCUMENTS, *_PICTURES, ".pages", ".numbers", ".epub", ".msg", ".zip", ".gz"}

# Office's container from before 2007, which it still wraps encrypted files in.
_COMPOUND = bytes.fromhex("d0cf11e0a1b11ae1")
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_HTML = re.compile(rb"(?i)<(?:html|table)\b")


def is_document(name: str) -> bool:
    """Whether the name says that this is more than plain text."""
    return _suffix(name) in _DOCUMENTS or _suffix(name) in _MARKED_UP


def is_binary_format(name: str) -> bool:
    """Whether writing plain text under this name would give a corrupt file."""
    return _suffix(name) in _BINARY


def kind(name: str, data: bytes) -> Kind | None:
    """None means plain text. Raises `Unreadable` where a glance shows that parsing is no use."""
    suffix = _suffix(name)
    if data.startswith(b"%PDF-") and (suffix == ".pdf" or b"%%EOF" in data[-1024:]):
        return "pdf"
    if suffix in _PICTURES:
        raise Unreadable("is a picture. If it is a scan, run it through text recognition first.")
    if suffix not in _DOCUMENTS:
        return _MARKED_UP.get(suffix)
    if not data:
        raise Unreadable("is empty. If it is still being copied, try again when that is done.")
    if data.startswith(_COMPOUND) and _ENCRYPTED in data:
        raise Unreadable(LOCKED)
    if data.startswith((_COMPOUND, b"{\\rtf")) or suffix == ".xlsb":
        newer = _OLD.get(suffix, suffix)
        raise Unreadable(f"is in an old Office format. Open it and save a copy as {newer}.")
    if data.startswith(b"PK"):
        return "office"
    if suffix == ".pdf":
        return "pdf"
    if suffix not in _OLD:
        raise Unreadable(DAMAGED)
    # What banks and web applications export as .xls or .doc is often a web page or a CSV file.
    if re.search(rb"(?im)^MIME-Version:", data[:1024]):
        return "mail"
    return "html" if _HTML.search(data[:4096]) else None


def plain(data: bytes) -> str:
    saved = decoding.read_saved(data)
    if saved is None:
        raise Unreadable(
            "is not text, PDF, Word, Excel, PowerPoint or OpenDocument. Export it as one of those."
        )
    return unicodedata.normalize("NFC", saved.text)


def _suffix(name: str) -> str:
    return PurePath(name).suffix.lower()
