"""What the files tools answer."""

from typing import Any, Literal, Self

from capabilities.records import Record
from mcp_servers.kit.documents import Document
from mcp_servers.kit.tools import Answer


class Entry(Record):
    path: str
    type: Literal["file", "folder", "link"]
    size: int | None = None
    modified: str
    in_cloud: bool | None = None


class Listing(Answer):
    entries: list[Entry]

    def words(self) -> str:
        lines = (f"- {entry.path}" + "/" * (entry.type == "folder") for entry in self.entries)
        return "\n".join(lines) or "No files."


class FileHit(Record):
    path: str
    line: int
    # For a PDF, a presentation or a workbook: which page, slide or sheet.
    page: int | None = None
    snippet: str
    by_meaning: bool | None = None
    # Why the file is known only by its name.
    note: str | None = None

    @classmethod
    def at(cls, path: str, line: int, document: Document, **more: Any) -> Self:
        return cls(path=path, line=line, page=document.place(line), **more)

    def words(self) -> str:
        where = f"page {self.page}" if self.page else f"line {self.line}"
        return self.note or f"{self.path} ({where}):\n{self.snippet}"


class FileHits(Answer):
    hits: list[FileHit]

    def words(self) -> str:
        return "\n\n".join(hit.words() for hit in self.hits) or "No file matches."


class FileText(Answer):
    path: str
    text: str
    start_line: int
    end_line: int
    lines: int
    # The line that each page, slide or sheet starts at.
    pages: list[int] | None = None

    def words(self) -> str:
        return f"{self.path}:\n{self.text}"
