"""The zip file of XML parts that Office and OpenDocument files are."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import IO
from urllib.parse import unquote
from xml.etree.ElementTree import Element, iterparse

from mcp_servers.kit.documents.document import DAMAGED, LOCKED, Unreadable
from mcp_servers.kit.documents.pool import SPLIT_IT

_USUAL_MAINS = ("word/document.xml", "xl/workbook.xml", "ppt/presentation.xml")


@dataclass(frozen=True)
class Link:
    kind: str
    part: str


class Archive:
    """Names of elements and attributes lose their namespace, which differs in strict files.

    The one exception is the id of a link, which is called `link`.
    """

    def __init__(self, data: bytes, unpacked_bytes: int) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._entries = {_key(entry.filename): entry for entry in self._zip.infolist()}
        self._limit = self._room = unpacked_bytes

    def __contains__(self, part: str) -> bool:
        return _key(part) in self._entries

    def open(self, part: str) -> IO[bytes]:
        """Only what is opened counts towards the limit, so pictures and films do not."""
        entry = self._entries[_key(part)]
        if entry.flag_bits & 1:
            raise Unreadable(LOCKED)
        self._room -= entry.file_size
        if self._room < 0:
            reason = f"unpacks to more than {self._limit // 1_000_000} MB. {SPLIT_IT}"
            raise Unreadable(reason, "too_large")
        return self._zip.open(entry)

    def xml(self, part: str) -> Element:
        root = Element("")
        for element in self._elements(part):
            root = element
        return root

    def each(self, part: str, tag: str) -> Iterator[Element]:
        """For parts too large to hold: each element is emptied once the next is asked for."""
        for element in self._elements(part):
            if element.tag == tag:
                yield element
                element.clear()

    def links(self, part: str) -> dict[str, Link]:
        """The parts that `part` refers to, by id, without those that are missing."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        found = {}
        for link in self.xml(listing) if listing in self else ():
            target = posixpath.join("/", folder, link.get("Target", "").replace("\\", "/"))
            if (target := posixpath.normpath(target).lstrip("/")) in self:
                found[link.get("Id", "")] = Link(posixpath.basename(link.get("Type", "")), target)
        return found

    def linked(self, part: str, *kinds: str) -> list[str]:
        links = self.links(part).values()
        return [link.part for kind in kinds for link in links if link.kind == kind]

    def main(self) -> str:
        for part in [*self.linked("", "officeDocument"), *_USUAL_MAINS]:
            if part in self:
                return part
        raise Unreadable(DAMAGED)

    def _elements(self, part: str) -> Iterator[Element]:
        with self.open(part) as stream:
            for _, element in iterparse(stream):
                element.tag = _local(element.tag)
                if any(name[0] == "{" for name in element.attrib):
                    element.attrib = {_local(name): value for name, value in element.items()}
                yield element


def _key(part: str) -> str:
    return unquote(part).replace("\\", "/").lstrip("/").lower()


@lru_cache(4096)
def _local(name: str) -> str:
    return "link" if name.endswith("/relationships}id") else name.rpartition("}")[2]
