"""The occurrences that a trigger asks for, out of the copies."""

import time
from itertools import islice

from capabilities.watching import ComingEvent, Look, Sighting, Sightings
from mcp_servers.calendar.accounts import Accounts
from mcp_servers.calendar.agenda import Agenda, Found
from mcp_servers.kit import sighting
from mcp_servers.kit.ical import entries
from mcp_servers.kit.tools import Call

# How far past the lead a look goes, to say when the next is due; and how far a dry run goes.
_AHEAD_SECONDS = 3600
_PEEK_SECONDS = 30 * 86_400
_GUESTS = 100


def look(accounts: Accounts, call: Call, asked: Look) -> Sightings:
    wanted = asked.event
    assert wanted
    if not asked.cursor:
        accounts.current(call)
    agenda, now = Agenda(accounts, call, wanted.calendar), time.time()
    edge = now + wanted.lead.total_seconds()
    every = agenda.between(asked.since, edge + (_PEEK_SECONDS if asked.latest else _AHEAD_SECONDS))
    fitting = (each for each in every if _fits(accounts, agenda, each, wanted))
    found = list(islice(fitting, asked.latest))
    later = [each.occurrence.begins - edge for each in found if each.occurrence.begins > edge]
    due = found if asked.latest else [each for each in found if each.occurrence.begins <= edge]
    refused = (accounts[name].follower.failure for name in agenda.sources())
    return Sightings(
        items=tuple(_sighting(accounts, each) for each in due),
        cursor={"looked": "yes"},
        again=min(later, default=None),
        trouble=next((f.message for f in refused if f and f.code == "denied"), None),
    )


def _people(entry: entries.Entry) -> list[entries.Attendee]:
    return [*filter(None, [entries.organiser(entry.component)]), *entry.attendees]


def _fits(accounts: Accounts, agenda: Agenda, found: Found, wanted: ComingEvent) -> bool:
    entry = found.occurrence.entry
    people = _people(entry)
    return (
        (wanted.all_day or not found.occurrence.start.all_day)
        and not entry.called_off
        and agenda.answer(found) != "declined"
        and sighting.has_part(wanted.title, entry.title)
        and sighting.has_person(wanted.attendee, ((each.name, each.address) for each in people))
        and not (
            wanted.with_others and all(map(accounts.me(found.place.account.name).owns, people))
        )
    )


def _sighting(accounts: Accounts, found: Found) -> Sighting:
    occurrence, entry, zone = found.occurrence, found.occurrence.entry, accounts.zone
    me = accounts.me(found.place.account.name)
    people = {each.address.lower(): each for each in _people(entry) if not me.owns(each)}
    # By its UID, which a move to another calendar keeps.
    uid = found.series.lead.component.text("UID") or found.item.id
    return Sighting(
        key=f"event {uid} {occurrence.slot}",
        alias=found.item.url,
        time=occurrence.begins,
        fields={
            "id": found.id,
            "calendar": found.place.calendar.name,
            "title": entry.title,
            "start": occurrence.start.shown(zone).isoformat(),
            "end": occurrence.end.shown(zone).isoformat(),
            "location": entry.location,
            "attendees": list(map(str, islice(people.values(), _GUESTS))),
        },
        sources=(found.place.account.name,),
    )
