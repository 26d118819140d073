"""One event in full, and the calendars themselves."""

from typing import Annotated, Any

from capabilities.records import Record
from mcp_servers.calendar.effects import cards
from mcp_servers.calendar.server import CalendarServer
from mcp_servers.calendar.tools import arguments as a
from mcp_servers.calendar.tools import targets
from mcp_servers.calendar.tools.listing import Event
from mcp_servers.kit.ical import entries
from mcp_servers.kit.tools import Answer, Call, Toolbox, about

_MAX_NOTES = 40_000

toolbox = Toolbox()


class Details(Event, Answer):
    organizer: str | None = None
    repeats: str | None = None
    alarms: list[str] | None = None
    zone: str | None = None
    url: str | None = None

    def words(self) -> str:
        said = {
            "Repeats": self.repeats,
            "Guests": ", ".join(self.attendees or ()),
            "Notes": self.description,
        }
        return "\n".join(
            [self.line()[2:], *(f"{label}: {text}" for label, text in said.items() if text)]
        )


@toolbox.tool(
    "read",
    "Read an event",
    untrusted=("title", "location", "description", "attendees", "organizer", "url", "zone"),
    cues=("detail", "attend", "guest"),
)
def calendar_read(
    server: CalendarServer,
    call: Call,
    id: Annotated[str, about("An id from a listing", copies="id", max_length=100)],
    calendar: a.CalendarName = None,
) -> Details:
    """Everything about one event that was found before: its notes, guests, rule and alarms."""
    looking = a.looking(server, call, calendar)
    target = targets.find(looking, id)[0]
    found = target.found(target.read(server.zone), target.slots[:1], server.now())[0]
    entry, organiser = found.occurrence.entry, entries.organiser(found.occurrence.entry.component)
    whole: dict[str, Any] = {
        "description": entry.description[:_MAX_NOTES] or None,
        "attendees": list(map(str, entry.attendees)) or None,
    }
    return Details(
        **Event.of(looking, found, server.zone).model_dump() | whole,
        organizer=str(organiser) if organiser else None,
        repeats=cards.how_often(found.series) or None,
        alarms=cards.alarms(entry.component) or None,
        zone=found.occurrence.start.clock.tzid,
        url=entry.component.text("URL") or entry.component.text("CONFERENCE") or None,
        note=looking.note("The notes are cut." * (len(entry.description) > _MAX_NOTES)),
    )


class Calendar(Record):
    account: str
    name: str
    holds: list[str]
    writable: bool
    # Tells apart two of the same name, and outlives a renaming.
    url: str


class Calendars(Answer):
    calendars: list[Calendar]
    as_of: str | None = None

    def words(self) -> str:
        return "\n".join(
            f"- {each.account}/{each.name}" + " (read only)" * (not each.writable)
            for each in self.calendars
        )


@toolbox.tool(
    "read", "List calendars", untrusted=("calendars",), self_explaining=True, cues=("calendars",)
)
def calendar_calendars(server: CalendarServer, call: Call) -> Calendars:
    """The names of the calendars and to-do lists."""
    looking = a.looking(server, call, None)
    calendars = [
        Calendar(
            account=place.account.name,
            name=place.calendar.name,
            holds=["events" if kind == "VEVENT" else "to-dos" for kind in place.calendar.kinds],
            writable=place.is_writable(call.scope),
            url=place.calendar.url,
        )
        for place in looking.places
    ]
    return Calendars(calendars=calendars, as_of=looking.as_of(), note=looking.note())
