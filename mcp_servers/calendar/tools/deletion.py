"""Draws up the edit that deletes one event, some of its occurrences, or a to-do."""

from capabilities.errors import EquerryError
from mcp_servers.calendar.edits import occurrences, revising, splitting
from mcp_servers.calendar.edits.revising import Extent
from mcp_servers.calendar.edits.todos import Todo
from mcp_servers.calendar.effects import cards
from mcp_servers.calendar.effects.edit import Card, Edit, Shown
from mcp_servers.calendar.server import CalendarServer
from mcp_servers.calendar.tools.targets import Target
from mcp_servers.kit.ical import reading
from mcp_servers.kit.ical.lines import Component


def edit(server: CalendarServer, target: Target, scope: Extent) -> Edit:
    if scope == "series":
        card, extent = _all_of(server, target)
        return Edit(
            writes=(target.write(None),), shown=(Shown(before=card, after=None, extent=extent),)
        )
    series, alone = target.read(server.zone, to_change=True), scope == "occurrence"
    slots = target.slots if alone else target.slots[:1]
    shown = tuple(
        Shown(
            before=cards.of_event(
                series, each.occurrence, target.place.calendar.name, rule=not alone
            ),
            after=None,
            extent=cards.EXTENTS[scope],
        )
        for each in target.found(series, slots, server.now())
    )
    me = server.accounts.me(target.place.account.name)
    ours = me.organises(series.lead.component)
    for slot in slots:
        (occurrences.remove if alone else splitting.end_before)(series, slot)
    left = revising.reread(series)
    if left and not (alone or ours) and me.among(series.lead.component):
        raise EquerryError(
            "invalid_state",
            "Only its organiser can end a series early. Delete single occurrences, or all of it.",
        )
    return Edit(writes=(target.write(left.calendar if left else None),), shown=shown)


def _all_of(server: CalendarServer, target: Target) -> tuple[Card, str]:
    item, name = target.item, target.place.calendar.name
    if item.kind == "VTODO":
        return cards.of_todo(Todo.read(item.text, server.zone), name, server.zone), ""
    if not item.readable:
        events = reading.calendar(item.text).inside("VEVENT")
        return cards.of_unreadable(events[0] if events else Component("VEVENT"), name), ""
    series = target.read(server.zone)
    occurrence = target.found(series, target.slots[:1], server.now())[0].occurrence
    return cards.of_event(series, series.typical(occurrence), name), cards.EXTENTS[
        "series"
    ] * series.repeats
