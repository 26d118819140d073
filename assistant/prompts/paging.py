"""Shows a large result a page at a time. Each page is whole JSON, and says how to get the next.

The journal keeps the whole result. A call of `job_page` records only which part was asked for, so
no text is stored twice, and none outlives the job that read it.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from assistant.models.protocol import Exchange, Returned

TOOL = "job_page"
MARK = "cut to fit"
# A list is cut between items if none is longer than this, which is also the shortest full page.
_ITEM_BYTES = 1500
_BOUNDARIES = ("\n\n", "\n", ". ", "。", ", ", " ")
_GONE = {"note": "That result is no longer shown. Make the first call again."}


def page_bytes(window: int) -> int:
    """About a quarter of the window."""
    return max(_ITEM_BYTES, window * 3 // 4)


def handle(call: str) -> str:
    """What a model calls a result. Short, as a small model has to copy it."""
    return "r" + call[-6:]


def _dumped(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def weight(value: Any) -> int:
    return len(_dumped(value).encode(errors="replace"))


def start_of(text: str, room: int) -> str:
    """As much as takes `room` bytes in JSON, up to the end of a paragraph, line or word."""
    piece = text[: max(room, 0)]
    while piece and (taken := weight(piece) - 2) > room:
        piece = piece[: len(piece) * room // taken]
    if len(piece) < len(text):
        for boundary in _BOUNDARIES:
            if (place := piece.rfind(boundary)) > len(piece) * 0.7:
                return piece[: place + len(boundary)]
    return piece


@dataclass(frozen=True)
class Whole:
    """A result as one long field, and the short rest that goes with each page of it."""

    handle: str
    rest: dict[str, Any]
    field: str
    long: str | list[Any]

    @classmethod
    def of(cls, result: Returned) -> "Whole":
        """The split does not depend on the size of a page, so an offset always means the same."""
        name, rest = handle(result.call.id), json.loads(result.content)
        field = max(rest, key=lambda key: weight(rest[key]), default="")
        long = rest.pop(field, None)
        listed = isinstance(long, list) and max(map(weight, long), default=0) < _ITEM_BYTES
        if (listed or isinstance(long, str)) and weight(rest) <= _ITEM_BYTES:
            return cls(name, rest, field, long)
        return cls(name, {"untrusted_fields": ["json"]}, "json", result.content)

    def page(self, offset: int, room: int) -> dict[str, Any]:
        """With no room, only the note is left."""
        piece: str | list[Any]
        if isinstance(self.long, str):
            piece, unit = start_of(self.long[offset:], room), "characters"
        else:
            piece, unit, left = [], "items", room
            for item in self.long[offset:]:
                if (left := left - weight(item) - 2) < -2:
                    break
                piece.append(item)
        end, shown = offset + len(piece), {**self.rest, self.field: piece} if room else {}
        if end < len(self.long):
            told = f"{self.field} is {MARK} after {end} of {len(self.long)} {unit}"
            shown["more"] = (
                f"{told if room else f'This is {MARK}'}. To read on, call {TOOL} with result "
                f"{self.handle} and offset {end}."
            )
        return shown


class Pages:
    """The results of some exchanges, each at any size."""

    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self._exchanges = exchanges

    @cached_property
    def _results(self) -> dict[str, Returned]:
        results = [r for each in self._exchanges for step in each.steps for r in step.results]
        results += (each.piped for each in self._exchanges if each.piped)
        return {handle(r.call.id): r for r in results if r.call.tool != TOOL}

    def whole(self, name: str) -> Whole | None:
        return Whole.of(self._results[name]) if name in self._results else None

    def sized(self, result: Returned, room: int) -> Returned:
        """Only `content` changes: the schema planner does its own cutting."""
        if result.call.tool == TOOL:
            if result.failed:
                return result
            whole = self.whole(result.data["result"])
            page = whole.page(result.data["offset"], room) if whole else _GONE
            # The loop may have added a hint, as it does to a repeat.
            added = {k: v for k, v in json.loads(result.content).items() if k not in result.data}
            return replace(result, content=_dumped(page | added))
        if result.size <= room:
            return result
        page = Whole.of(result).page(0, room)
        return replace(result, content=_dumped(page)) if weight(page) < result.size else result
