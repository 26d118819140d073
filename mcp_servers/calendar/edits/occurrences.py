"""Changes to one occurrence of a series, and the times of any component.

A function that takes a series changes its `calendar` in place. Read that anew afterwards.
"""

import uuid

from capabilities.errors import EquerryError
from mcp_servers.calendar.edits.timing import length_of
from mcp_servers.kit.ical import times
from mcp_servers.kit.ical.lines import Component, calendar_of
from mcp_servers.kit.ical.series import Occurrence, Series
from mcp_servers.kit.ical.times import Clocks, Length, Time

RECURRENCE = ("RRULE", "EXRULE", "RDATE", "EXDATE")


def fresh(kind: str) -> tuple[Component, Component]:
    """A calendar object, and the empty event or to-do in it."""
    component = Component(kind, [times.stamp("DTSTAMP"), times.stamp("CREATED")])
    component.set("UID", str(uuid.uuid4()))
    return calendar_of(component), component


def rename(calendar: Component) -> None:
    """Give it a UID of its own."""
    uid = str(uuid.uuid4())
    for component in calendar.inside("VEVENT", "VTODO"):
        component.set("UID", uid)


def put_time(component: Component, name: str, time: Time) -> None:
    new = time.line(name)
    if old := component.get(name):
        form = {key: new.parameters.get(key) for key in ("TZID", "VALUE")}
        new = old._replace(value=new.value).having(**form)
    component.put(name, new)


def put_times(component: Component, clocks: Clocks, start: Time, length: Length) -> None:
    """Always with DTEND, which iCloud needs. A flight's end stays in its own zone."""
    end, old = start.after(length), [component.get(name) for name in ("DTSTART", "DTEND")]
    if old[0] and old[1] and old[1].value.strip() and not start.all_day:
        began, ended = (clocks.time(line).clock for line in (old[0], old[1]))
        end = end.on(ended) if began == start.clock and ended.form == "zoned" else end
    clocks.define(start)
    put_time(component, "DTSTART", start)
    put_time(component, "DTEND", end)
    component.drop("DURATION")
    if component.word("X-MICROSOFT-CDO-ALLDAYEVENT") not in ("", str(start.all_day).upper()):
        component.set("X-MICROSOFT-CDO-ALLDAYEVENT", str(start.all_day).upper())


def alone(series: Series, occurrence: Occurrence) -> Component:
    """The component that says all about this occurrence: its own, or a new one."""
    slot = occurrence.slot
    if slot is None or slot in series.overrides:
        return occurrence.entry.component
    component = occurrence.entry.component.copy()
    component.drop(*RECURRENCE)
    wall = series.wall_of(slot)
    component.put("RECURRENCE-ID", series.clock.line("RECURRENCE-ID", wall))
    put_times(
        component,
        Clocks(series.calendar.copy(), series.clocks.home),
        occurrence.start,
        length_of(occurrence),
    )
    return component


def singled_out(series: Series, occurrence: Occurrence) -> Component:
    """As `alone`, and part of the series from now on."""
    if occurrence.slot in series.ranges:
        raise beyond_us("changes all later occurrences from this one on")
    component = alone(series, occurrence)
    if component is not occurrence.entry.component:
        series.calendar.children.append(component)
    return component


def remove(series: Series, slot: int) -> None:
    if series.master:
        wall = series.wall_of(slot)
        series.master.component.lines.append(series.clock.line("EXDATE", wall))
    if slot in series.overrides and slot not in series.ranges:
        series.calendar.remove(series.overrides[slot].component)


def beyond_us(trait: str) -> EquerryError:
    return EquerryError(
        "invalid_state",
        f"This series {trait}, and cannot safely be changed that way. Use your calendar app.",
    )
