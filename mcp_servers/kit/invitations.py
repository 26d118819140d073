"""A calendar invitation as text."""

from datetime import tzinfo

from mcp_servers.kit.dates import span_words
from mcp_servers.kit.ical import entries, reading
from mcp_servers.kit.ical.lines import Component
from mcp_servers.kit.ical.times import Clocks

_MAX_EVENTS = 50
_HEADINGS = {"REQUEST": "Invitation", "CANCEL": "Cancelled", "REPLY": "Answer to an invitation"}


def as_text(data: bytes, charset: str | None, zone: tzinfo) -> str:
    calendars = reading.calendars(reading.decoded(data, charset))
    if not calendars:
        return "[An invitation that cannot be read. Open this mail in a mail program.]"
    events = [(calendar, event) for calendar in calendars for event in calendar.inside("VEVENT")]
    return "\n\n".join(_event(calendar, event, zone) for calendar, event in events[:_MAX_EVENTS])


def _event(calendar: Component, event: Component, zone: tzinfo) -> str:
    lines = {
        "When": event.get("DTSTART") and _when(event, Clocks(calendar, zone)),
        "Repeats": event.text("RRULE"),
        "Where": event.text("LOCATION"),
        "Organiser": entries.organiser(event),
        "Guests": ", ".join(map(str, entries.attendees(event))),
        "Notes": event.text("DESCRIPTION"),
    }
    heading = _HEADINGS.get(calendar.word("METHOD"), "Event")
    told = (f"{name}: {value}" for name, value in lines.items() if value)
    return "\n".join([f"--- {heading}: {event.text('SUMMARY')} ---", *told])


def _when(event: Component, clocks: Clocks) -> str:
    try:
        entry = entries.Entry(event, clocks)
        start, end = entry.start, entry.start.after(entry.length)
        words = span_words(start.shown(clocks.home), end.shown(clocks.home))
    except (ValueError, OverflowError):
        return "[cannot be read]"
    return words + f" ({clocks.home})" * (not start.all_day and not clocks.unknown)
