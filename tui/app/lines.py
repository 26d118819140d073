"""Text as Textual content. It is never parsed as markup, and no terminal acts on it."""

from collections.abc import Iterable

from textual.content import Content

from capabilities import preview
from capabilities.text import inert, one_line
from capabilities.trace import Line, Tone

_STYLES = {
    "quiet": "$text-muted",
    "good": "$text-success",
    "bad": "$text-error",
    "heed": "$text-warning",
    "strong": "bold",
}


def text(said: object, tone: Tone = "plain") -> Content:
    """Any text, with its line breaks. Textual parses a bare `str`, so give it this in its place."""
    return Content.styled(inert(str(said)).expandtabs(4), _STYLES.get(tone, ""))


def cell(said: object, tone: Tone = "plain", width: int | None = None) -> Content:
    """The same on one line with its padding collapsed: for a row, a title or a name."""
    return text(one_line(str(said), width), tone)


def folded(said: str) -> str:
    """Inert, and with its padding folded, so that nothing is pushed out of sight."""
    lines = preview.body({"preview": said.replace("\r\n", "\n"), "format": "text"})
    return "\n".join(line.text for line in lines)


def content(lines: Iterable[Line]) -> Content:
    return Content("\n").join(text(*line) for line in lines)
