"""A file as the index holds it."""

import os
import unicodedata
from pathlib import Path
from typing import Any

from capabilities.errors import EquerryError
from mcp_servers.kit import disk, documents
from mcp_servers.kit.documents import Document
from mcp_servers.kit.index import Hit, Item, Passage

PASSAGE_CHARACTERS = 700
_LONGEST_PASSAGE = 2000


def stamp(facts: os.stat_result) -> str:
    """Differs when a file may have to be read again."""
    cloud = "/cloud" * disk.in_cloud(facts)
    return f"{facts.st_mtime_ns}/{facts.st_ctime_ns}/{facts.st_size}{cloud}"


def changed_at(version: str) -> int:
    return int(version.split("/")[1]) if "/" in version else 0


def read(path: Path, *, raw: bool = False) -> Document:
    """With `raw`, a format that is written in text gives its source."""
    as_text = raw and not documents.is_binary_format(path.name)
    with disk.explained(path):
        return documents.read(f"{path} (source)" if as_text else str(path), disk.read(path))


def item_of(path: str, root: str, version: str) -> Item:
    fields: dict[str, Any] = {}
    try:
        document = read(Path(path))
    except EquerryError as error:
        # It is still found by its name. That a photo has no text needs no saying.
        document = Document("")
        if error.code != "invalid_argument" or documents.is_document(path):
            fields["fault"] = error.message
        # The cause may pass, so the next scan tries again.
        version += "?" * (error.code == "unavailable")
    if document.unit:
        fields |= {"unit": document.unit, "starts": document.starts}
    title = unicodedata.normalize("NFC", path[len(root) :].strip("/") or os.path.basename(path))
    date = int(version.partition("/")[0]) / 1e9
    return Item(path, version, title, date, _passages(document.text), fields)


def outline(hit: Hit) -> Document:
    """The pages of an indexed document, without its text."""
    return Document("", hit.fields.get("unit"), tuple(hit.fields.get("starts", ())))


def _passages(text: str) -> list[Passage]:
    """Slices that add up to the text. Each ends at a paragraph, line or word, if one is near."""
    passages, start, line = [], 0, 1
    while start < len(text):
        aim, most = start + PASSAGE_CHARACTERS, start + _LONGEST_PASSAGE
        end = (
            text.find("\n\n", start + PASSAGE_CHARACTERS * 2 // 3, aim) + 1
            or text.find("\n", aim, most) + 1
            or (text.rfind(" ", aim, most) + 1 if most < len(text) else 0)
            or most
        )
        passages.append(Passage(text[start:end], line))
        line += text.count("\n", start, end)
        start = end
    return passages
