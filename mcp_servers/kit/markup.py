"""HTML as the text that a reader would see."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import urljoin

from lxml import etree

_UNSEEN = {"script", "style", "title", "template"}
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "table", "ul", "ol", "pre"}
_LINES = {"div", "tr", "li", "dt", "dd", "hr", "section", "article", "header", "footer", "center"}
# Mark where a quotation starts and ends, until the lines are known.
_QUOTE, _UNQUOTE = "\x01", "\x02"
_STRUCK = ("s", "del", "strike")
_OPENERS = {"br": "\n", "li": "- ", "td": " | ", "th": " | ", "blockquote": f"{_QUOTE}\n"}
_OPENERS |= dict.fromkeys(_STRUCK, " [struck out: ")
_CLOSERS = {"blockquote": f"\n{_UNQUOTE}"} | dict.fromkeys(_STRUCK, "] ")
_HIDING = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


def charset(html: bytes) -> str | None:
    """The charset that a page names for itself."""
    label = re.search(rb"charset=[\"']?([\w-]+)", html[:4096], re.IGNORECASE)
    # A page that could be searched for this is not in a wide encoding, whatever it says.
    return label[1].decode() if label and not re.match(rb"(?i)utf-?16|unicode$", label[1]) else None


def html_text(html: str, base: str = "") -> str:
    """With `base`, the page's own address, its relative links are shown too."""
    if not re.search("(?i)</title", html):
        html = re.sub("(?i)<title", "<span", html)
    parser = etree.HTMLParser(target=_Reader(base), encoding="utf-8", huge_tree=True)
    parser.feed(html.encode("utf-8", "replace") or b" ")
    lines = (line.strip(" |") for line in re.sub(" +", " ", str(parser.close())).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(_quoted(lines))).strip()


def _quoted(lines: Iterable[str]) -> Iterator[str]:
    depth = 0
    for line in lines:
        if line in (_QUOTE, _UNQUOTE):
            depth += 1 if line == _QUOTE else -1
        else:
            yield "> " * min(depth, 10) + line if line else ""


class _Reader:
    """A parser target. The parser closes what the author left open, so every start has an end."""

    def __init__(self, base: str) -> None:
        self._base = base
        self._out: list[str] = []
        self._hidden_depth = 0
        self._preformatted = 0
        self._raised = False
        self._link: tuple[str, int] | None = None

    def start(self, tag: str, given: dict[str, str]) -> None:
        hides = tag in _UNSEEN or "hidden" in given or _HIDING.search(given.get("style", ""))
        if self._hidden_depth or hides:
            self._hidden_depth += 1
            return
        self._break(tag)
        self._out.append(_OPENERS.get(tag, ""))
        if tag == "img" and (label := given.get("alt", "").strip()):
            self.data(f" [{label}] ")
        if tag == "sup" and self._out[-2:-1] and self._out[-2][-1:].isdigit():
            self._raised = True
        self._preformatted += tag == "pre"
        if tag == "a" and (link := self._whole(given.get("href", ""))):
            self._link = (re.sub("[\0- ]", "", link), len(self._out))

    def end(self, tag: str) -> None:
        if self._hidden_depth:
            self._hidden_depth -= 1
            return
        if tag == "a" and self._link:
            address, start = self._link
            label = "".join(self._out[start:]).strip()
            if label and label != address:
                self._out.append(f" <{address}>")
            self._link = None
        self._out += [_CLOSERS[tag]] if tag in _CLOSERS else []
        self._preformatted -= tag == "pre"
        self._break(tag)

    def data(self, data: str) -> None:
        if not self._hidden_depth:
            text = re.sub("[\x01\x02\xad\u200b\u034f\ufeff]", "", data)
            # 10² is not 102, but 1st is 1st.
            text, self._raised = "^" * (self._raised and text[:1].isdigit()) + text, False
            self._out.append(text if self._preformatted else re.sub(r"\s+", " ", text))

    def close(self) -> str:
        return "".join(self._out)

    def _whole(self, link: str) -> str:
        if self._base and link[:1] not in ("", "#"):
            with suppress(ValueError):
                link = urljoin(self._base, link.strip()).replace(" ", "%20")
        return link if link.startswith(("http://", "https://")) else ""

    def _break(self, tag: str) -> None:
        if tag in _PARAGRAPHS:
            self._out.append("\n\n")
        elif tag in _LINES:
            while self._out and not self._out[-1].strip(" "):
                self._out.pop()
            if self._out and not self._out[-1].endswith("\n"):
                self._out.append("\n")
