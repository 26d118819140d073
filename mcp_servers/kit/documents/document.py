"""What reading a file gives: its text, or the reason why there is none."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Literal

Unit = Literal["page", "slide", "sheet"]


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
