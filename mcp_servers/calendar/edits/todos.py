"""To-dos: what one says, and ticking it off."""

from contextlib import suppress
from datetime import tzinfo
from typing import NamedTuple

from mcp_servers.calendar.edits import occurrences
from mcp_servers.kit.ical import reading, revisions, rules, times
from mcp_servers.kit.ical.lines import Component
from mcp_servers.kit.ical.series import Series
from mcp_servers.kit.ical.slots import LAST
from mcp_servers.kit.ical.times import Clocks, Time


class Todo(NamedTuple):
    calendar: Component
    component: Component
    due: Time | None

    @classmethod
    def read(cls, text: str, home: tzinfo) -> "Todo":
        calendar = reading.calendar(text)
        latest = revisions.latest_first(calendar.inside("VTODO"))
        component = min(latest, key=lambda each: bool(each.get("RECURRENCE-ID")))
        clocks, due = Clocks(calendar, home), None
        with suppress(ValueError, OverflowError):
            if line := component.get("DUE"):
                due = clocks.time(line)
            elif (line := component.get("DTSTART")) and component.get("DURATION"):
                due = clocks.time(line).after(times.length_of(component.text("DURATION")))
        return cls(calendar, component, due)

    @property
    def done(self) -> bool:
        status = self.component.word("STATUS")
        return status in ("COMPLETED", "CANCELLED") or bool(
            not status and self.component.get("COMPLETED")
        )


def tick(todo: Todo, home: tzinfo, *, done: bool) -> None:
    """One that repeats moves on to its next date instead, as task programs do it."""
    component = todo.component
    if done and component.get("RRULE") and _advanced(todo, home):
        return
    component.set("STATUS", "COMPLETED" if done else "NEEDS-ACTION")
    component.drop("COMPLETED", "PERCENT-COMPLETE")
    if done:
        component.lines.append(times.stamp("COMPLETED"))
        component.set("PERCENT-COMPLETE", "100")


def _advanced(todo: Todo, home: tzinfo) -> bool:
    try:
        series = Series(todo.calendar, home)
        rule = series.rules[0]
        _, later = next(series.slots(series.clock.slot(rule.start) + 1, LAST))
        lines = filter(None, map(todo.component.get, ("DTSTART", "DUE")))
        dated = {line.name: series.clocks.time(line) for line in lines}
    except (ValueError, IndexError, StopIteration):
        return False
    for name, time in dated.items():
        occurrences.put_time(
            todo.component, name, time._replace(wall=time.wall + (later - rule.start))
        )
    if rule.count:
        todo.component.set(
            "RRULE", rules.written(rule.parts | {"COUNT": str(sum(1 for _ in rule.between(later)))})
        )
    todo.component.drop("PERCENT-COMPLETE")
    return True
