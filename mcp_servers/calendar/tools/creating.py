"""New events: from words, or from an .ics file."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated

from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.text import count, one_line
from mcp_servers.calendar.copy import bundles
from mcp_servers.calendar.edits import lengths, moving, occurrences, repeats
from mcp_servers.calendar.edits.fields import Fields
from mcp_servers.calendar.edits.timing import Timing
from mcp_servers.calendar.effects import cards
from mcp_servers.calendar.effects.edit import Edit, Shown, Write
from mcp_servers.calendar.remote.published import File
from mcp_servers.calendar.server import CalendarServer
from mcp_servers.calendar.tools import arguments as a
from mcp_servers.calendar.tools.clashes import Clashes
from mcp_servers.calendar.tools.free import calendar_free
from mcp_servers.kit import dates
from mcp_servers.kit.ical import reading
from mcp_servers.kit.ical.series import Occurrence, Series
from mcp_servers.kit.ical.times import Clocks
from mcp_servers.kit.tools import Call, Strings, Toolbox, about

toolbox = Toolbox()


@toolbox.tool("change", "Create an event", only_adds=True, outward=True)
def calendar_create(
    server: CalendarServer,
    call: Call,
    title: Annotated[str, about("What it is", min_length=1, max_length=1000)],
    start: a.Start,
    end: Annotated[
        str | None,
        about(
            "Exclusive, or a length. If left out: an hour, or all day when start has no time",
            copies="date",
            max_length=200,
        ),
    ] = None,
    attendees: a.Guests = [],  # noqa: B006 - never changed
    location: Annotated[str, about("Where it is", max_length=1000)] = "",
    description: Annotated[str, about("Notes", max_length=100_000)] = "",
    repeat: a.Repeat = None,
    alarms: a.Alarms = None,
    also: Annotated[
        Strings, about("More starts, each for one more event like this", max_length=a.MAX_TARGETS)
    ] = [],  # noqa: B006 - never changed
    zone: a.Zone = None,
    busy: a.Busy = None,
    calendar: a.CalendarName = None,
) -> Change:
    """Add or book a new event in the calendar."""
    if end and not zone:
        start = _first_free(server, call, start, end) or start
    timing = Timing(server.now(), start, end, zone=zone)
    spans = [timing.applied(None)]
    server.accounts.current(call)
    place = server.accounts.destination(call, calendar, "VEVENT")
    organiser = a.organiser(server.accounts.me(place.account.name), call)
    guests = a.guests(server, call, attendees)
    given = Fields(
        title, location, description, busy, a.alarms(alarms), guests, organiser=organiser
    )
    clashes, edits = Clashes(server, call), []
    for more in (*filter(str.strip, also), None):
        whole, event = occurrences.fresh("VEVENT")
        occurrences.put_times(event, Clocks(whole, server.zone), *spans[-1])
        given.put_on(event)
        if repeat and repeat.strip().lower() not in repeats.NEVER:
            moving.replan(Series(whole, server.zone), repeat, timing)
        series = Series(whole, server.zone)
        first = Occurrence.of(series.lead, None, series.lead.start, series.lead.length)
        card = cards.of_event(series, first, place.calendar.name)
        shown = Shown(before=None, after=card, remarks=clashes.remarks(series.between()))
        edits.append(Edit(writes=(Write.adding(place, whole),), shown=(shown,)))
        if more is not None:
            spans.append(replace(timing, start=more[:200], end=None).applied(first))
    return clashes.change(edits)


def _first_free(server: CalendarServer, call: Call, start: str, end: str) -> str | None:
    """For "an hour next week": a length of less than a day, in a span of several."""
    length = lengths.found_in(end)
    if not length or length.days or not 0 < length.seconds < 86_400:
        return None
    try:
        when = dates.resolve(start, server.now())
    except EquerryError:
        return None
    if not when.end or when.end - when.start < timedelta(2):
        return None
    if not (free := calendar_free(server, call, start, length=end)).slots:
        raise EquerryError("not_found", f"{free.words()} Give a start with a time of day.")
    return free.slots[0].start


@toolbox.tool(
    "change", "Import events", outward=True, file_arguments=("path",), cues=("import", "ics")
)
def calendar_import(
    server: CalendarServer,
    call: Call,
    path: Annotated[str, about("An .ics file in a granted folder", copies="path")],
    calendar: a.CalendarName = None,
) -> Change:
    """Add all the events of an .ics file to the calendar."""
    text = reading.decoded(server.blobs.get(call.files[path].blob))
    found = [each for each in bundles.of([File(path, "", text)]) if each.calendar.inside("VEVENT")]
    if not 0 < len(found) <= a.MAX_TARGETS:
        raise EquerryError(
            "too_large" if found else "invalid_argument",
            f"The file has {count(len(found), 'event')}; from 1 to {a.MAX_TARGETS:,} can be "
            "imported. To only read a calendar, use `equerry add calendar NAME --ics PATH`.",
        )
    server.accounts.current(call)
    place = server.accounts.destination(call, calendar, "VEVENT")
    clashes, edits, present = Clashes(server, call), [], 0
    for bundle in found:
        events = bundle.calendar.inside("VEVENT")
        same = place.account.copy.with_uid(bundle.uid)
        if any(call.scope.reaches("read", place.account.name, item.calendar) for item in same):
            present += 1
            continue
        try:
            series = bundle.storable(server.zone)
        except (ValueError, OverflowError) as error:
            title = one_line(events[0].text("SUMMARY"), 80)
            clashes.warnings.append(f"“{title}” is left out: {error}.")
            continue
        if focus := series.nearest(server.now().timestamp()):
            card = cards.of_event(series, series.typical(focus), place.calendar.name)
            shown = Shown(before=None, after=card, remarks=clashes.remarks([focus]))
            edits.append(
                Edit(writes=(Write.adding(place, series.calendar),), shown=(shown,), quiet=True)
            )
    clashes.warnings += [f"{count(present, 'event')} already there will stay as is."] * bool(
        present
    )
    if not edits:
        why = " ".join(clashes.warnings[:5]) or "Its events are cancelled."
        raise EquerryError(
            "already_done" if present else "invalid_argument", f"There is nothing to add. {why}"
        )
    return clashes.change(edits)
