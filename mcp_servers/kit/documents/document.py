"""What reading a file gives: its text, or the reason why there is none."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from capabilities.errors import Code
from mcp_servers.kit import decoding

Unit = Literal["page", "slide", "sheet"]

DAMAGED = "is damaged or not what its name says. Open it and save a new copy."
LOCKED = "is locked with a password. Save an unlocked copy."
SCAN = "has no text; it may be a scan. Run it through text recognition first."

# These show as nothing, but would split a word for the search.
_UNSEEN = re.compile("[\0-\x08\x0e-\x1f\x7f\xad\u200b\u2060\ufeff]")
# Ligatures, and the shapes of Hebrew, Arabic and Chinese letters that only typesetters use.
_SHAPES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]")
# With none of these left, every way to count lines gives the same number.
_BREAKS = re.compile("[\x0b\x0c\x85\u2028\u2029]")


@dataclass(frozen=True)
class Document:
    """`text` is in NFC with Unix line ends. `starts` has the first line of each `unit`, from 1."""

    text: str
    unit: Unit | None = None
    starts: tuple[int, ...] = ()
    note: str | None = None

    def place(self, line: int) -> int | None:
        """The number of the page, slide or sheet that holds `line`."""
        return bisect_right(self.starts, line) or None


class Unreadable(Exception):
    """The message goes on from the file's name."""

    def __init__(self, reason: str, code: Code = "invalid_argument") -> None:
        super().__init__(reason)
        self.code = code


@dataclass(frozen=True)
class Draft:
    """What a format's reader finds: each page in pieces. Both may be produced on demand."""

    pages: Iterable[Iterable[str]]
    unit: Unit | None = None
    note: str | None = None

    def finished(self, characters: int) -> Document:
        """Stops reading after so many characters, and then says so in the note."""
        texts, starts, line, room = [], [], 1, characters
        for page in self.pages:
            pieces = []
            for piece in page:
                pieces.append(piece[:room])
                room -= len(piece)
                if room < 0:
                    break
            texts.append(_cleaned("".join(pieces)))
            starts.append(line)
            line += texts[-1].count("\n") + 2
            if room < 0:
                break
        cut = f"Only the first {characters:,} characters were read. Split the file for the rest."
        note = " ".join(filter(None, [self.note, cut if room < 0 else None])) or None
        text = "\n\n".join(texts) + "\n"
        return Document(
            text if text.strip() else "", self.unit, tuple(starts) if self.unit else (), note
        )


def _cleaned(text: str) -> str:
    text = _BREAKS.sub("\n", decoding.unix_lines(text.encode("utf-8", "replace").decode("utf-8")))
    text = _SHAPES.sub(lambda shape: unicodedata.normalize("NFKC", shape[0]), _UNSEEN.sub("", text))
    text = "\n".join(line.rstrip() for line in unicodedata.normalize("NFC", text).split("\n"))
    return re.sub("\n{3,}", "\n\n", text).strip("\n")


def row(cells: Iterable[str]) -> str:
    """A table's row as one line, or nothing if it is empty."""
    texts = [" ".join(cell.split()) for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return " | ".join(texts) + "\n" if texts else ""


def scan_note(unit: Unit, numbers: list[int], amount: str = "no") -> str | None:
    if len(numbers) == 1:
        return f"{listed(unit, numbers)} has {amount} text; it may be a scan."
    return f"{listed(unit, numbers)} have {amount} text; they may be scans." if numbers else None


def listed(unit: Unit, numbers: list[int]) -> str:
    """Such as "Pages 3 and 4"."""
    *first, last = [*map(str, numbers[:10]), *[f"{len(numbers) - 10} more"] * (len(numbers) > 10)]
    return f"{unit.title()}s {', '.join(first)} and {last}" if first else f"{unit.title()} {last}"
