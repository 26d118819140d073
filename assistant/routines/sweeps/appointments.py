"""The appointments to confirm, from a calendar or a table."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from assistant.routines.sweeps import cells
from assistant.routines.sweeps.cells import BadCell, Notation, quoted
from assistant.routines.sweeps.due import Due, Found
from assistant.routines.sweeps.people import People, Person
from assistant.routines.sweeps.settings import Settings
from assistant.routines.sweeps.table import Row, Table
from capabilities.addresses import is_among
from mcp_servers.kit import dates

# As the calendar's tools write an attendee.
_GUEST = re.compile(r"(?:(.*) <)?([^<>]*?)>?(?: \((accepted|declined|tentative)\))?", re.DOTALL)
_CALLED_OFF = re.compile(r"cancel|called off|abgesagt|storniert|annul")
# Calendars list rooms and themselves among the guests.
_NOBODY = re.compile(r"(?i)^[^@]*$|calendar\.google\.com$")


@dataclass(frozen=True)
class Appointments:
    people: People
    settings: Settings
    # Both are in the owner's zone.
    since: datetime
    until: datetime

    def wanted(self, event: Mapping[str, Any]) -> bool:
        """From its line in a listing."""
        if "T" not in event["start"] or _CALLED_OFF.match(cells.word(event["title"])):
            return False
        has_guests = event.get("attendees") or self._in_title(event)
        return bool(has_guests) and self.since <= datetime.fromisoformat(event["start"])

    def in_calendar(self, events: Iterable[Mapping[str, Any]], own: Collection[str]) -> Found:
        """Anyone can put an invitation in a calendar, and name any organizer. So an event's word
        never makes its guests listed, and one that is openly another's is passed over."""
        found, ours = Found(), [*own, *map(str.lower, self.settings.organizers)]
        for event in events:
            start = datetime.fromisoformat(event["start"])
            where = f"{quoted(event['title'])} on {start:%Y-%m-%d at %H:%M}"
            _, organizer, _ = _parts(event.get("organizer") or "")
            if organizer and not is_among(organizer, ours):
                found.passed.append(f"{where}: its organizer is {quoted(organizer)}, not you.")
                continue
            if event.get("answer") == "declined":
                continue
            guests = [
                {"name": name, "email": address}
                for name, address, answer in map(_parts, event.get("attendees") or ())
                if answer != "declined" and not (is_among(address, ours) or _NOBODY.search(address))
            ]
            if not event.get("attendees"):
                guests = [{"name": name} for name in self._in_title(event)]
            for guest in guests:
                with found.reading(where):
                    person = self.people.of(guest, own=False)
                    found.due.append(self._due(where, person, start, event, {}))
        return found

    def in_table(self, table: Table) -> Found:
        table.require("start", "time")
        found, notation = Found(), Notation.of(table, self.settings.dates, self.settings.decimal)
        for row in table.rows:
            with found.reading(row.where):
                if _CALLED_OFF.match(cells.word(row["status"])):
                    continue
                if (start := self._start(row, notation)) and self.since <= start < self.until:
                    person = self.people.of(row.cells, own=True)
                    found.due.append(self._due(row.where, person, start, row.cells, row.cells))
        return found

    def _start(self, row: Row, notation: Notation) -> datetime | None:
        day, clock = notation.moment(row["start"] if "start" in row.cells else row["time"])
        # A cell with an offset may be on another day here.
        if not self.since.date() - timedelta(1) <= day <= self.until.date():
            return None
        if row["time"] and "start" in row.cells:
            clock = cells.time_of(row["time"])
        if clock is None:
            raise BadCell("the appointment has no time. Write it like 2027-01-31 14:30.")
        start = datetime.combine(day, clock)
        assert self.since.tzinfo
        return start if start.tzinfo else dates.local(start, self.since.tzinfo)

    def _in_title(self, event: Mapping[str, Any]) -> list[str]:
        return self.people.named_in(event["title"][:1000]) if self.settings.by_title else []

    def _due(
        self,
        where: str,
        person: Person,
        start: datetime,
        said: Mapping[str, Any],
        extras: Mapping[str, str],
    ) -> Due:
        theirs, ours = start.astimezone(person.zone), start.astimezone(self.since.tzinfo)
        clock = f"{theirs:%H:%M}" + f" {theirs:%Z}" * (theirs.utcoffset() != ours.utcoffset())
        facts = {"start": theirs.isoformat(), "time": clock}
        facts |= {name: said.get(name) or "" for name in ("title", "location")}
        since = ours.date() - timedelta(self.settings.stages[0])
        matter = f"appointment {start.timestamp():.0f}"
        return Due(where, person, matter, facts, dict(extras), since, until=start)


def _parts(attendee: str) -> tuple[str, str, str]:
    """Their name, address and answer."""
    found = _GUEST.fullmatch(attendee)
    return ((found[1] or "").strip('"'), found[2], found[3] or "") if found else ("", attendee, "")
