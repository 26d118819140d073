"""An event among the others of its day."""

from datetime import date, datetime
from math import ceil
from typing import Any, NamedTuple

from textual.content import Content

from capabilities.trace import Tone
from tui.app.lines import cell, text
from tui.app.sheet import NOTHING, Row

_CELLS = 32
# For each part that an event plays: its mark, its tone, and what its bar is made of.
_LOOKS: dict[str, tuple[str, Tone, str]] = {
    "other": (" ", "quiet", "━"),
    "clash": ("▲", "heed", "━"),
    "before": ("-", "bad", "╍"),
    "after": ("+", "good", "■"),
}


class _Slot(NamedTuple):
    """In hours since the day began."""

    start: float
    end: float
    title: str
    whole: bool


def rows(around: dict[str, Any]) -> list[Row]:
    day = date.fromisoformat(around["day"])
    before, after = (around[side] and _slot(around[side], day) for side in ("before", "after"))
    slots = [(_slot(each, day), each["busy"] is not False) for each in around["events"]]
    listed = [
        (slot, "clash" if busy and after and _overlap(slot, after) else "other")
        for slot, busy in slots
        if not before or slot[:2] != before[:2] or cell(slot.title).plain != before.title
    ]
    if before and before.end > before.start and (not after or before[:2] != after[:2]):
        listed.append((before, "before"))
    listed += [(after, "after")] if after else []
    timed = [slot for slot, _ in listed if not slot.whole]
    early = any(slot.start < 7 or slot.end > 23 for slot in timed)
    first, hours, step = (0, 24, 6) if early else (7, 16, 3)
    axis = "".join(
        str(hour).ljust(step * _CELLS // hours) for hour in range(first, first + hours, step)
    )
    heading = text(f"  {day:%a} {day.day} {day:%b}".ljust(14), "strong")
    found = [Row(), Row(text(axis.rstrip(), "quiet"), heading)]
    for slot, part in sorted(listed, key=lambda each: (not each[0].whole, each[0])):
        mark, tone, block = _LOOKS[part]
        begin = min(max(int((slot.start - first) * _CELLS / hours), 0), _CELLS - 1)
        end = min(max(ceil((slot.end - first) * _CELLS / hours), begin + 1), _CELLS)
        dots = Content.styled("·" * _CELLS, "$border-blurred")
        bar = dots[:begin] + text(block * (end - begin), tone) + dots[end:]
        when = "all day" if slot.whole else f"{_clock(slot.start)}–{_clock(slot.end)}"
        title = cell(slot.title, "plain" if part == "other" else tone)
        found.append(Row(title, text(f"{mark} {when:<11} ", tone) + bar + " ", NOTHING))
    return found + [Row(text("  Nothing else is on that day.", "quiet"))] * (len(listed) == 1)


def _slot(event: dict[str, Any], day: date) -> _Slot:
    midnight = datetime.combine(day, datetime.min.time())
    start, end = (
        (datetime.fromisoformat(event[edge]).replace(tzinfo=None) - midnight).total_seconds() / 3600
        for edge in ("start", "end")
    )
    start, end = (min(max(each, 0), 24) for each in (start, end))
    return _Slot(start, end, event["title"], end - start == 24)


def _overlap(one: _Slot, other: _Slot) -> bool:
    return one.start < other.end and other.start < one.end and not (one.whole or other.whole)


def _clock(hours: float) -> str:
    return "{:02}:{:02}".format(*divmod(round(hours * 60), 60))
