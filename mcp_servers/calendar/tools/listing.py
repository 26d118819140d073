"""Listing a span of time, and searching all time."""

import heapq
from datetime import date, datetime, tzinfo
from itertools import islice
from typing import Annotated

from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.text import one_line
from mcp_servers.calendar import agenda
from mcp_servers.calendar.agenda import Agenda, Found, Wanted
from mcp_servers.calendar.server import CalendarServer
from mcp_servers.calendar.tools import arguments as a
from mcp_servers.kit import dates, words
from mcp_servers.kit.ical.series import Occurrence, Series
from mcp_servers.kit.ical.slots import FIRST, LAST
from mcp_servers.kit.tools import Answer, Call, Toolbox, about

MAX_EVENTS = 500
_MAX_OFFSET = 1_000_000
_GUESTS_SHOWN = 20

toolbox = Toolbox()


class Event(Record):
    id: str
    title: str
    start: str
    end: str
    calendar: str
    location: str | None = None
    description: str | None = None
    # The id of the whole series, if this is an occurrence of one.
    series: str | None = None
    attendees: list[str] | None = None
    # The owner's own, if they are among the attendees.
    answer: str | None = None
    busy: bool | None = None

    @classmethod
    def of(cls, looking: Agenda, found: Found, zone: tzinfo) -> "Event":
        occurrence, entry = found.occurrence, found.occurrence.entry
        guests = list(map(str, entry.attendees[:_GUESTS_SHOWN]))
        guests += [f"and {len(entry.attendees) - len(guests)} more"] * bool(
            entry.attendees[_GUESTS_SHOWN:]
        )
        return cls(
            id=found.id,
            title=entry.title,
            start=occurrence.start.shown(zone).isoformat(),
            end=occurrence.end.shown(zone).isoformat(),
            calendar=found.place.calendar.name,
            location=entry.location or None,
            description=words.snippet(entry.description, "", 500) or None,
            series=None if occurrence.slot is None else found.item.id,
            attendees=guests or None,
            answer=looking.answer(found),
            busy=None if entry.busy else False,
        )

    def line(self) -> str:
        when = dates.span_words(*map(_parsed, (self.start, self.end)))
        marks = {"declined": " [declined]", "needs-action": " [not answered]"}
        where = f" ({self.location})" * bool(self.location)
        return one_line(f"- {when}: {self.title}{where}{marks.get(self.answer or '', '')}")


class Events(Answer):
    span: str
    events: list[Event]
    as_of: str | None = None

    def words(self) -> str:
        lines = "\n".join(event.line() for event in self.events)
        return lines or f"Nothing is in the calendar for {self.span}."


def _parsed(iso: str) -> date:
    return datetime.fromisoformat(iso) if "T" in iso else date.fromisoformat(iso)


@toolbox.tool("read", "List events", untrusted=("events", "note"), self_explaining=True)
def calendar_list(
    server: CalendarServer,
    call: Call,
    start: a.Start,
    end: a.End = None,
    query: a.Query = "",
    attendee: a.Who = "",
    offset: Annotated[int, about("Skip this many events", ge=0, le=_MAX_OFFSET)] = 0,
    calendar: a.CalendarName = None,
) -> Events:
    """Look in the calendar: the agenda, schedule, appointments, meetings or plans."""
    begins, ends = a.span(server.now(), start, end)
    looking = a.looking(server, call, calendar)
    every = looking.between(begins.timestamp(), ends.timestamp(), Wanted.of(query, attendee))
    found = list(islice(every, offset, offset + MAX_EVENTS + 1))
    more = f"There are more: pass offset={offset + MAX_EVENTS}." * (len(found) > MAX_EVENTS)
    return Events(
        span=a.span_words(begins, ends),
        events=[Event.of(looking, each, server.zone) for each in found[:MAX_EVENTS]],
        as_of=looking.as_of(),
        note=looking.note(more),
    )


@toolbox.tool(
    "read",
    "Search events",
    untrusted=("events", "note"),
    self_explaining=True,
    cues=a.CHANGING_CUES,
    undated_cues=("appointment", "meeting", "event"),
)
def calendar_search(
    server: CalendarServer,
    call: Call,
    query: a.Query = "",
    attendee: a.Who = "",
    since: Annotated[str | None, about("Not before this", copies="date", max_length=200)] = None,
    until: Annotated[
        str | None, about("Up to and with this", copies="date", max_length=200)
    ] = None,
    limit: Annotated[int, about("How many at most", ge=1, le=MAX_EVENTS)] = 20,
    calendar: a.CalendarName = None,
) -> Events:
    """Find events at any date by words or by a person. Coming ones first; a series once."""
    wanted, now = Wanted.of(query, attendee), server.now()
    if not any(wanted):
        raise EquerryError("invalid_argument", "Give `query` or `attendee`, or use calendar_list.")
    first = dates.resolve(since, now, lean="near").start if since else None
    last = dates.resolve(until, now, lean="near", after=first) if until else None
    span = (
        first.timestamp() if first else FIRST,
        (last.end or last.start).timestamp() if last else LAST,
    )
    looking, moment, hits = a.looking(server, call, calendar), now.timestamp(), []
    for place, item in looking.items("VEVENT", *span, wanted):
        with looking.reading(place, item):
            series = agenda.series_of(item.text, server.zone)
            if occurrence := _best(series, wanted, moment, *span):
                hits.append(Found(place, item, series, occurrence))
    best = heapq.nsmallest(limit, hits, key=lambda hit: _distance(hit.occurrence, moment))
    more = f"{len(hits):,} events match; add words, or raise `limit`." * (len(hits) > limit)
    return Events(
        span=one_line(f"{query} {attendee}", 100),
        events=[Event.of(looking, each, server.zone) for each in best],
        as_of=looking.as_of(),
        note=looking.note(more),
    )


def _best(
    series: Series, wanted: Wanted, now: float, since: float, until: float
) -> Occurrence | None:
    """The words may be in just one occurrence of a series."""
    found = [series.at(slot) for slot in series.overrides]
    found.append(
        series.nearest(now, since, until, lambda each: wanted.fits(each.entry))
        if wanted.fits(series.lead)
        else None
    )
    fitting = (o for o in found if o and o.overlaps(since, until) and wanted.fits(o.entry))
    return min(fitting, key=lambda each: _distance(each, now), default=None)


def _distance(occurrence: Occurrence, now: float) -> tuple[bool, float]:
    past = occurrence.ends < now
    return past, -occurrence.begins if past else occurrence.begins
