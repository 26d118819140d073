"""Rows in columns: bare for a script, and headed, coloured and fitted for a person."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

from capabilities.trace import Tone

_LEAST = 12
_TONES: dict[str, Tone] = {
    **dict.fromkeys(("succeeded", "done", "undone", "ready", "on"), "good"),
    **dict.fromkeys(("failed", "unknown", "partial", "stale", "trouble"), "bad"),
    **dict.fromkeys(("waiting_human", "proposed", "running", "syncing", "review"), "heed"),
    **dict.fromkeys(("aborted", "rejected", "cancelled", "expired", "superseded", "off"), "quiet"),
}


class Row(str):
    """A line whose pieces have a tone each."""

    pieces: Sequence[tuple[str, Tone]]

    @classmethod
    def of(cls, pieces: Sequence[tuple[str, Tone]]) -> Self:
        row = cls("".join(text for text, _ in pieces))
        row.pieces = pieces
        return row


def bare(cells: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def fitted(columns: Sequence[str], cells: Sequence[Sequence[str]], room: int) -> list[str]:
    """The widest columns give way, but not the first: that is the id to copy."""
    from rich.cells import cell_len, set_cell_size

    heading = [name.replace("_", " ").upper() for name in columns]
    widths = [max(map(cell_len, column)) for column in zip(heading, *cells, strict=True)]
    while (over := sum(widths) + 2 * len(widths[1:]) - room) > 0:
        widest = max(range(1, len(widths)), key=widths.__getitem__, default=0)
        if widths[widest] <= _LEAST:
            break
        widths[widest] -= max(1, min(over, widths[widest] // 8))

    def row(texts: Sequence[str], tones: Sequence[Tone]) -> Row:
        padded = [
            set_cell_size(text, width)
            if cell_len(text) <= width
            else set_cell_size(text, width - 1) + "…"
            for text, width in zip(texts, widths, strict=True)
        ]
        spaced = [*(f"{text}  " for text in padded[:-1]), padded[-1].rstrip()]
        return Row.of(list(zip(spaced, tones, strict=True)))

    body = (row(texts, list(map(_tone, columns, texts))) for texts in cells)
    return [row(heading, ["strong"] * len(heading)), *body]


def _tone(column: str, text: str) -> Tone:
    if column in ("status", "state"):
        return _TONES.get(text, "plain")
    return "quiet" if column == "when" else "plain"


def when(time: str, now: datetime | None = None) -> str:
    """The time for today, and else the day."""
    moment = datetime.fromisoformat(time)
    days = ((now or datetime.now(moment.tzinfo)).date() - moment.date()).days
    if days == 0:
        return f"{moment:%H:%M}"
    return f"{moment:%a %H:%M}" if 0 < days < 7 else f"{moment:%Y-%m-%d}"
