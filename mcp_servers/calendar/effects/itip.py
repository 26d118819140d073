"""Who has to hear what, given an event before and after a change (RFC 5546)."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from mcp_servers.calendar.account import Me
from mcp_servers.calendar.edits import occurrences
from mcp_servers.kit.ical import entries, revisions
from mcp_servers.kit.ical.entries import Attendee
from mcp_servers.kit.ical.lines import Component
from mcp_servers.kit.ical.series import Series

# What is the owner's own business, and what only records answers.
PRIVATE = revisions.BOOKKEEPING | {"VALARM", "TRANSP", "X-MICROSOFT-CDO-BUSYSTATUS"}
ANSWERS = {"PARTSTAT", "RSVP"}
UNANSWERED = PRIVATE | ANSWERS | {"SCHEDULE-AGENT"}

# An occurrence by its slot, or with None the series itself.
View = dict[int | None, Component]


class Notice(NamedTuple):
    method: Literal["REQUEST", "CANCEL", "REPLY"]
    to: list[Attendee]
    series: Series
    events: list[Component]
    # Whether they knew of the event before.
    known: bool = True
    # For a cancellation: whether it takes place for nobody.
    for_all: bool = False


def notices(
    old: Series | None, new: Series | None, me: Me, *, restoring: bool = False
) -> Iterator[Notice]:
    """`restoring` says that what is new here was deleted before, and so declined."""
    both = [series for series in (old, new) if series]
    components = [entry.component for series in both for entry in series.entries]
    people = {each.key: each for c in components for each in entries.attendees(c)}
    if not people:
        return
    slots = {slot for series in both for slot in series.overrides}
    slots |= old.excluded ^ new.excluded if old and new else set()
    was, now = _taking_place(old, slots), _taking_place(new, slots)
    if me.organises(both[-1].lead.component):
        alike = defaultdict(list)
        for person in (each for each in people.values() if not me.owns(each)):
            alike[_invited(was, person.key), _invited(now, person.key)].append(person)
        for (before, after), guests in alike.items():
            views = {slot: was[slot] for slot in before}, {slot: now[slot] for slot in after}
            for notice in _to_guests(both[0], both[-1], *views, guests):
                lost = set(before) - set(after)
                yield notice._replace(for_all=not lost & now.keys())
    else:
        yield from _to_organiser(
            both[-1], was, now, me, "declined" if restoring else "needs-action"
        )


def _taking_place(series: Series | None, slots: set[int]) -> View:
    if not series or (series.master and series.master.cancelled):
        return {}
    view: View = {None: series.master.component} if series.master else {}
    found = (series.at(slot) for slot in sorted(slots)) if series.repeats else ()
    return view | {each.slot: occurrences.alone(series, each) for each in found if each}


def _invited(view: View, key: str) -> tuple[int | None, ...]:
    def lists(component: Component) -> bool:
        if not (component.get("ATTENDEE") or component.get("ORGANIZER")):
            component = view.get(None, component)
        return any(each.key == key for each in entries.attendees(component))

    return tuple(slot for slot, component in view.items() if lists(component))


def _to_guests(
    old: Series, new: Series, was: View, now: View, to: list[Attendee]
) -> Iterator[Notice]:
    def differs(slot: int | None) -> bool:
        return slot not in was or revisions.differ(was[slot], now[slot], UNANSWERED | {"EXDATE"})

    changed, lost = list(filter(differs, now)), [slot for slot in was if slot not in now]
    if None in now and any(slot not in new.overrides for slot in changed):
        yield Notice("REQUEST", to, new, _all_for(new, now), bool(was))
        return
    if lost:
        yield Notice("CANCEL", to, old, [was[None]] if None in lost else [was[s] for s in lost])
    if again := list(now) if None in lost else changed:
        yield Notice("REQUEST", to, new, [now[slot] for slot in again], bool(was))


def _all_for(series: Series, view: View) -> list[Component]:
    """An occurrence that they are not invited to is, for them, an exception."""
    master = view[None].copy()
    for slot in series.overrides.keys() - view.keys() - series.excluded:
        master.lines.append(series.clock.line("EXDATE", series.clock.wall(slot)))
    return [master, *(view[slot] for slot in series.overrides if slot in view)]


def _to_organiser(series: Series, was: View, now: View, me: Me, absent: str) -> Iterator[Notice]:
    """To drop an event is to decline it. `absent` is the answer for what was not there before."""
    answers: View = {}
    for slot in was | now:
        before, after = (me.among(view[slot]) if slot in view else None for view in (was, now))
        answer = after.answer if after else "declined"
        # An answer for the series covers an occurrence that has none of its own.
        covered = None in answers and (slot not in series.overrides or not now)
        if (
            (mine := after or before)
            and answer != (before.answer if before else absent)
            and not covered
        ):
            answers[slot] = (now.get(slot) or was[slot]).copy()
            answers[slot].put("ATTENDEE", mine.line.having(PARTSTAT=answer.upper(), RSVP=None))
    if answers and (organiser := entries.organiser(series.lead.component)):
        yield Notice("REPLY", [organiser], series, list(answers.values()))
