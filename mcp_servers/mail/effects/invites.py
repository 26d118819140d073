"""Invitations by mail: those that the calendar server proposes, and those that have come."""

from collections.abc import Mapping
from typing import Any

from capabilities.changes import Part
from capabilities.errors import EquerryError
from mcp_servers.kit import parts
from mcp_servers.kit.ical import reading, times
from mcp_servers.mail.account import Account
from mcp_servers.mail.effects.letter import Letter


def message(account: Account, part: Part, earlier: Mapping[str, Any]) -> bytes:
    """The event gets its stamp and its revision number only now.

    Guests' programs ignore what is older than their copy, and an undo is drawn up long before it
    is sent. `earlier` has the numbers that the calendar has just stored.
    """
    payload = part.payload
    calendar = reading.calendar(payload["calendar"])
    for event in calendar.inside(*reading.ITEMS):
        event.put("DTSTAMP", times.stamp("DTSTAMP"))
        if number := earlier.get("revisions", {}).get(event.text("UID")):
            event.set("SEQUENCE", str(number))
    letter = Letter(
        payload["sender"],
        part.recipients,
        payload["subject"],
        payload["body"],
        invitation=(calendar.word("METHOD"), calendar.written()),
        message_id=part.target,
    )
    return letter.frozen(account.settings.full_name).data


def held_in(account: Account, id: str) -> bytes:
    """The iCalendar text of a mail, as UTF-8."""
    waiting = [parts.tree(account.whole(id))]
    for part in waiting:
        waiting += part.children
        if part.kind in parts.CALENDARS or part.name(None).lower().endswith(".ics"):
            return reading.decoded(part.content(), part.charset()).encode()
    raise EquerryError("not_found", f"Mail {id} holds no invitation. Look for the one that does.")
