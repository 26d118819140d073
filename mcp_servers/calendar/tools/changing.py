"""Changing, moving and deleting events: one occurrence, that and the following, or the series."""

from typing import Annotated

from capabilities.changes import Change
from capabilities.errors import EquerryError
from mcp_servers.calendar.edits.fields import Fields
from mcp_servers.calendar.edits.revising import Wish
from mcp_servers.calendar.edits.timing import Timing
from mcp_servers.calendar.effects import proposal
from mcp_servers.calendar.server import CalendarServer
from mcp_servers.calendar.tools import arguments as a
from mcp_servers.calendar.tools import deletion, targets
from mcp_servers.calendar.tools.clashes import Clashes
from mcp_servers.calendar.tools.update import Update
from mcp_servers.kit.tools import Call, Toolbox, about

toolbox = Toolbox()


@toolbox.tool(
    "change",
    "Change an event",
    outward=True,
    cues=a.MOVING_CUES,
    teaches=("start",),
)
def calendar_update(
    server: CalendarServer,
    call: Call,
    id: a.Ids,
    start: Annotated[
        str | None,
        about("A day, a time or both; what is left out stays", copies="date", max_length=200),
    ] = None,
    end: Annotated[
        str | None,
        about(
            "Exclusive, or a length. If left out, the length stays", copies="date", max_length=200
        ),
    ] = None,
    title: Annotated[str | None, about("A new title", max_length=1000)] = None,
    shift: Annotated[
        str | None, about("In place of start: like '1 hour later' or '-2 days'", max_length=100)
    ] = None,
    location: Annotated[str | None, about("Where it is; '' for nowhere", max_length=1000)] = None,
    description: Annotated[str | None, about("New notes; '' for none", max_length=100_000)] = None,
    attendees: a.AllGuests = None,
    invite: a.Guests = [],  # noqa: B006 - never changed
    uninvite: a.Guests = [],  # noqa: B006 - never changed
    alarms: a.Alarms = None,
    repeat: a.Repeat = None,
    all_day: Annotated[bool | None, about("True makes it an all-day event")] = None,
    zone: a.Zone = None,
    busy: a.Busy = None,
    to_calendar: Annotated[str | None, about("Move it to the calendar with this name")] = None,
    scope: a.Scope = None,
    calendar: a.CalendarName = None,
) -> Change:
    """Move, rename or otherwise change events that were found before."""
    chosen = targets.to_change(server, call, id, calendar)
    everyone = None if attendees is None else a.guests(server, call, attendees)
    more, fewer = (a.guests(server, call, each) for each in (invite, uninvite))
    given = Fields(
        (title or "").strip() or None,
        location,
        description,
        busy,
        a.alarms(alarms),
        everyone,
        more,
        fewer,
    )
    wish = Wish(given, Timing(server.now(), start, end, shift, all_day, zone), repeat or None)
    to = server.accounts.destination(call, to_calendar, "VEVENT") if to_calendar else None
    clashes = Clashes(server, call, targets.ids_in(id))
    edits = [
        Update(server, call, target, wish, clashes).edit(target.reach(scope, server.now()), to)
        for target in chosen
    ]
    if not any(edits):
        raise EquerryError("already_done", "That would change nothing. Pass what is to differ.")
    return clashes.change(list(filter(None, edits)))


@toolbox.tool("change", "Delete an event", outward=True, cues=a.DELETING_CUES)
def calendar_delete(
    server: CalendarServer,
    call: Call,
    id: a.Ids,
    scope: a.Scope = None,
    calendar: a.CalendarName = None,
) -> Change:
    """Delete or cancel events or to-dos that were found before."""
    chosen = targets.to_change(server, call, id, calendar)
    edits = [deletion.edit(server, target, target.reach(scope, server.now())) for target in chosen]
    return proposal.change(server.accounts, call.scope, edits)
