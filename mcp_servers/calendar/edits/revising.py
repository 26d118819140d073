"""Applies what was asked for to one occurrence, to that and the following, or to the series."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import Literal, NamedTuple

from capabilities.errors import EquerryError
from mcp_servers.calendar.edits import fields, moving, occurrences, repeats, splitting
from mcp_servers.calendar.edits.fields import Fields
from mcp_servers.calendar.edits.timing import Timing, length_of
from mcp_servers.kit.ical.lines import Component
from mcp_servers.kit.ical.series import Occurrence, Series

Extent = Literal["occurrence", "following", "series"]


@dataclass(frozen=True)
class Wish:
    fields: Fields
    timing: Timing
    repeat: str | None = None

    @property
    def once(self) -> bool:
        """Whether it is to repeat no more."""
        return (self.repeat or "").strip().lower() in repeats.NEVER


class Revised(NamedTuple):
    series: Series
    # The occurrence that was named, as it is now. For a whole series, as its rule has it.
    focus: Occurrence | None


def opened(text: str, home: tzinfo) -> Series:
    """A series to change, without what a server would refuse to take back."""
    series = Series.read(text, home)
    if series.skipped:
        raise occurrences.beyond_us(f"is damaged ({series.doubt})")
    for component in series.superseded:
        series.calendar.remove(component)
    series.calendar.drop("METHOD")
    return series


def reread(series: Series) -> Series | None:
    """None if nothing of it takes place any more."""
    if not series.calendar.inside("VEVENT"):
        return None
    after = Series(series.calendar, series.clocks.home)
    return after if next(after.between(), None) else None


def one(series: Series, occurrence: Occurrence, wish: Wish, *, ours: bool) -> Revised:
    if wish.repeat and not wish.once:
        raise EquerryError(
            "invalid_argument", "One occurrence has no rule. Pass scope='series' or 'following'."
        )
    component = occurrences.singled_out(series, occurrence)
    wish.fields.put_on(component, series.lead.component)
    _retime(series, component, occurrence, wish.timing, ours)
    after = Series(series.calendar, series.clocks.home)
    return Revised(after, after.at(occurrence.slot) if occurrence.slot is not None else None)


def whole(series: Series, focus: Occurrence, wish: Wish, *, ours: bool) -> Revised:
    home, repeat = series.clocks.home, wish.repeat
    if wish.once:
        moving.keep_only(series, focus)
        series, repeat = Series(series.calendar, home), None
        focus = next(series.between())
    before = series.lead.component.copy()
    for entry in series.entries:
        own = entry in (series.master, focus.entry) or not series.master
        wish.fields.put_on(entry.component, before, only_alike=not own)
    if not series.master and (repeat or wish.timing):
        raise occurrences.beyond_us("is here only in single occurrences")
    slot = focus.slot
    if slot is None:
        _retime(series, series.lead.component, focus, wish.timing, ours)
    elif wish.timing:
        slot = _move(series, focus, slot, wish, ours)
    if repeat:
        moving.replan(Series(series.calendar, home), repeat, wish.timing)
        for entry in series.entries if ours else ():
            fields.ask_again(entry.component)
    after = Series(series.calendar, home)
    found = next(after.between(), None) if slot is None else after.at(slot) or after.nearest(slot)
    return Revised(after, found and after.typical(found))


def following(series: Series, slot: int) -> tuple[Series | None, Series]:
    """What stays of the series, and the series that begins at this slot. If nothing comes before
    that, it is the same series."""
    rest = Series(series.calendar.copy(), series.clocks.home)
    splitting.end_before(rest, slot)
    if not (staying := reread(rest)):
        return None, series
    splitting.start_from(series, slot)
    return staying, Series(series.calendar, series.clocks.home)


def _retime(
    series: Series, component: Component, old: Occurrence, timing: Timing, ours: bool
) -> None:
    if timing:
        start, length = timing.applied(old)
        if (start, length) != (old.start, length_of(old)):
            occurrences.put_times(component, series.clocks, start, length)
        if ours and (start.second, length.total) != (old.begins, length_of(old).total):
            fields.ask_again(component)


def _move(series: Series, focus: Occurrence, slot: int, wish: Wish, ours: bool) -> int:
    """Returns its new slot. Times count from where the rule puts it, even if it was moved."""
    usual = series.typical(focus)
    start, length = wish.timing.applied(usual)
    if (start, length) == (usual.start, length_of(usual)):
        return slot
    longer = None if length == length_of(usual) else length
    moving.move(series, usual.start.wall, start, longer, replan=bool(wish.repeat))
    if slot in series.overrides and wish.timing.start:
        occurrences.put_times(focus.entry.component, series.clocks, start, length)
    for entry in series.entries if ours else ():
        fields.ask_again(entry.component)
    return start.clock.slot(start.wall)
