"""A reply as text. A long page is kept for a while, so that its rest needs no second request."""

import html
import re
import threading
import time
from collections.abc import Iterable
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from capabilities.errors import EquerryError
from capabilities.text import one_line
from mcp_servers.kit import decoding, documents, markup
from mcp_servers.kit.tools import Answer
from mcp_servers.web.request import Reply

PIECE_CHARACTERS = 40_000
_KEPT_PAGES, _KEPT_SECONDS = 8, 300
_DOCUMENTS = {"pdf": ".pdf", "wordprocessing": ".docx", "spreadsheetml": ".xlsx"}
_DOCUMENTS |= {"presentationml": ".pptx", "opendocument.text": ".odt"}
_HTML = re.compile(rb"(?i)\s*<(?:!doctype html|html|head|body)\b")
_UNSHOWN = ("set-cookie", "connection", "keep-alive", "transfer-encoding", "content-encoding")


class Page(Answer):
    # Where it ended, after any redirects.
    url: str
    title: str | None = None
    text: str

    def words(self) -> str:
        return self.text

    def piece(self, start: int) -> Self:
        end, length = start + PIECE_CHARACTERS, len(self.text)
        if start and start >= length:
            raise EquerryError(
                "invalid_argument", f"The page has {length:,} characters. Start before that."
            )
        more = f"Cut at {end:,} of {length:,} characters. For more, pass start={end}."
        note = " ".join(filter(None, (self.note, more * (end < length)))) or None
        return self.model_copy(update={"text": self.text[start:end], "note": note})


class Raw(Answer):
    url: str
    status_code: int
    headers: dict[str, str]
    text: str

    def words(self) -> str:
        return f"HTTP {self.status_code}\n{self.text}".rstrip()


def read(reply: Reply) -> Page:
    reply.require_success()
    name = urlsplit(reply.url).path.rpartition("/")[2]
    suffix = next((end for word, end in _DOCUMENTS.items() if word in reply.type), "")
    if reply.data.startswith(b"%PDF-"):
        suffix = ".pdf"
    elif "html" in reply.type or (not reply.type and _HTML.match(reply.data)):
        return _web_page(reply)
    elif not suffix and not _is_binary(reply):
        return Page(url=reply.url, text=decoding.unix_lines(reply.text))
    document = documents.read(
        one_line(name or reply.host, 80).removesuffix(suffix) + suffix, reply.data
    )
    return Page(url=reply.url, text=document.text, note=document.note)


def _web_page(reply: Reply) -> Page:
    source = reply.text
    title = re.search(r"(?i)<title[^<>]{0,200}>([^<]{1,1000})", source)
    text = markup.html_text(source, reply.url)
    return Page(
        url=reply.url,
        title=one_line(html.unescape(title[1]), 300) if title else None,
        text=text,
        note=None if text else "The page has no text; it may need scripts, which are not run.",
    )


def raw(reply: Reply) -> Raw:
    text, note = "" if _is_binary(reply) else reply.text, None
    if reply.data and not text:
        note = "The body is not text. For a document, use web_fetch."
    elif len(text) > PIECE_CHARACTERS:
        note = f"Cut at {PIECE_CHARACTERS:,} characters. Ask for less, or use web_fetch."
    shown = {name: value[:500] for name, value in reply.headers.items() if name not in _UNSHOWN}
    return Raw(
        url=reply.url,
        status_code=reply.status,
        headers=dict(list(shown.items())[:40]),
        text=text[:PIECE_CHARACTERS],
        note=note,
    )


def _is_binary(reply: Reply) -> bool:
    return reply.data.startswith(b"%PDF-") or decoding.read_saved(reply.data[:8192]) is None


class Kept(NamedTuple):
    page: Page
    sources: frozenset[str]
    time: float


class Shelf:
    def __init__(self) -> None:
        self._kept: dict[tuple[str, str], Kept] = {}
        self._lock = threading.Lock()

    def keep(self, space: str, url: str, page: Page, sources: Iterable[str]) -> None:
        with self._lock:
            for each in {url, page.url} if len(page.text) > PIECE_CHARACTERS else ():
                self._kept.pop((space, each), None)
                self._kept[space, each] = Kept(page, frozenset(sources), time.time())
            self._kept = dict(list(self._kept.items())[-_KEPT_PAGES:])

    def find(self, space: str, url: str) -> Kept | None:
        kept = self._kept.get((space, url))
        return kept if kept and time.time() < kept.time + _KEPT_SECONDS else None
