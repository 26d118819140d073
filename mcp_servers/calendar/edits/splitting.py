"""Cuts a series in two, for a change to one occurrence and all that follow it."""

from collections.abc import Callable
from datetime import datetime, timedelta

from mcp_servers.calendar.edits import occurrences
from mcp_servers.kit.ical import rules
from mcp_servers.kit.ical.lines import Line
from mcp_servers.kit.ical.series import Series
from mcp_servers.kit.ical.slots import LAST, dates_of
from mcp_servers.kit.ical.times import Time


def end_before(series: Series, slot: int) -> None:
    """Leave only the occurrences before this slot."""
    _keep(series, lambda each: each < slot)
    if not series.master:
        return
    wall = series.wall_of(slot)
    master, last = series.master.component, wall - timedelta(seconds=1)
    if series.master.start.wall > last:
        # Whatever is left was added to the series by its date.
        _start_at(
            series, min((wall for s, (wall, _) in series.added.items() if s < slot), default=None)
        )
        master.drop("RRULE")
        return
    ended = [
        rule.parts
        if rule.last <= last
        else {k: v for k, v in rule.parts.items() if k != "COUNT"}
        | {"UNTIL": series.clock.until(last)}
        for rule in series.rules
    ]
    master.put("RRULE", *(Line.of("RRULE", rules.written(parts)) for parts in ended))


def start_from(series: Series, slot: int) -> None:
    """Leave only the occurrences from this slot on, as a series with a UID of its own."""
    if series.ranges or series.rules[1:] or series.lead.component.get("EXRULE"):
        raise occurrences.beyond_us("follows several rules")
    _keep(series, lambda each: each >= slot)
    if not series.master:
        return
    occurrences.rename(series.calendar)
    wall = series.wall_of(slot)
    if series.master.start.wall >= wall:
        return
    if series.rules and (first := next((rule := series.rules[0]).between(wall), None)):
        parts = dict(rule.parts)
        if rule.count:
            parts["COUNT"] = str(sum(1 for _ in rule.between(first)))
        series.master.component.set("RRULE", rules.written(parts))
        _start_at(series, first)
    else:
        series.master.component.drop("RRULE")
        _start_at(series, next((wall for _, wall in series.slots(slot, LAST)), wall))


def _start_at(series: Series, wall: datetime | None) -> None:
    assert series.master
    master = series.master
    if wall is None:
        series.calendar.remove(master.component)
    else:
        occurrences.put_times(
            master.component, series.clocks, Time(wall, series.clock), master.length
        )


def _keep(series: Series, wanted: Callable[[int], bool]) -> None:
    for slot, override in series.overrides.items():
        if not wanted(slot):
            series.calendar.remove(override.component)
    for name in ("EXDATE", "RDATE") if series.master else ():
        master = series.lead.component
        dates = dates_of(master, name)
        kept = [(line, v) for line, v in dates if wanted(series.slot_of(line, v.partition("/")[0]))]
        master.put(name, *(line._replace(value=value) for line, value in kept))
