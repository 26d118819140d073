"""One calendar account: its settings, its copy, and who the owner is there."""

import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from capabilities.addresses import envelope_form, is_among
from capabilities.errors import EquerryError
from capabilities.sources import CalendarAccount
from mcp_servers.calendar.copy.follower import Follower
from mcp_servers.calendar.copy.gather import Gather
from mcp_servers.calendar.copy.pull import Pull
from mcp_servers.calendar.copy.store import Copy
from mcp_servers.calendar.edits import lengths
from mcp_servers.calendar.remote.dav import Stored
from mcp_servers.calendar.remote.discovery import Calendar
from mcp_servers.calendar.remote.session import Session
from mcp_servers.kit.ical import entries
from mcp_servers.kit.ical.entries import Attendee
from mcp_servers.kit.ical.lines import Component
from mcp_servers.kit.index import index_file

POLL_SECONDS = 60
FEED_POLL_SECONDS = 900


class Me(NamedTuple):
    """How to know the owner among the people of an event."""

    # Their addresses on this account, the preferred one first.
    here: tuple[str, ...]
    # Those for which the server tells people itself; none if it does not schedule.
    scheduled: frozenset[str]
    # All of them, in lower case, with those of their mail accounts.
    known: frozenset[str]

    def owns(self, person: Attendee) -> bool:
        return person.line.value.lower() in self.known or is_among(person.address, self.known)

    def is_scheduled(self, person: Attendee) -> bool:
        return bool({person.line.value.lower(), person.key} & self.scheduled)

    def organises(self, component: Component) -> bool:
        organiser = entries.organiser(component)
        return organiser is None or self.owns(organiser)

    def among(self, component: Component) -> Attendee | None:
        return next(filter(self.owns, entries.attendees(component)), None)


def copy_name(name: str, settings: CalendarAccount, secret: str) -> str:
    """Differs once the name means another account, so that no event of the old one is shown."""
    return "\n".join((name, settings.identity, secret if settings.ics else ""))


class Account:
    def __init__(self, session: Session, data: Path) -> None:
        self.name, self.session = session.name, session
        self.key = copy_name(self.name, session.settings, session.secret)
        self.copy = Copy(index_file(data, self.key), self.name)
        self.pull = Pull(session, self.copy)
        self.reader: Pull | Gather = self.pull
        poll = POLL_SECONDS
        if session.settings.ics:
            self.reader = Gather(session, self.copy)
            poll = FEED_POLL_SECONDS if self.reader.source.is_feed else poll
        self.follower = Follower(self.reader.look, poll, self._release)

    def me(self, mail_addresses: Collection[str]) -> Me:
        principal, settings = self.copy.principal(), self.session.settings
        listed = [
            unquote(a[7:]) if a.lower().startswith("mailto:") else a for a in principal.addresses
        ]
        stated = (settings.address, settings.user)
        # The address that the server schedules for comes before one that it does not.
        order = [a for a in stated if a in listed] + listed + list(stated)
        order = order if principal.schedules else [*stated[:1], *order]
        here = tuple(dict.fromkeys(a for a in order if a and envelope_form(a)))
        return Me(
            here=here,
            scheduled=frozenset(map(str.lower, listed * principal.schedules)),
            known=frozenset(map(str.lower, (*listed, *here, *mail_addresses))),
        )

    def read(self, calendar: str, url: str) -> Stored | None:
        """One resource, as the server has it now."""
        if not self.copy.calendars():
            self.follower.now()
        if all(each.url != calendar for each in self.copy.calendars()):
            raise EquerryError("not_found", "That calendar is no longer there. Ask for it anew.")
        return self.pull.read(calendar, url)

    def caveat(self, calendars: Collection[Calendar]) -> str | None:
        """What an answer from the copy of these may lack."""
        copied, failure = self.copy.copied({each.url for each in calendars}), self.follower.failure
        cause = f" {failure.message}" if failure else ""
        if not (copied and calendars):
            lacking = failure or calendars or not self.follower.has_looked
            return (
                f"{self.name} is not fully copied yet, so events may be missing.{cause}"
                if lacking
                else None
            )
        age = max(time.time() - copied, 0)
        if not (failure or self.follower.is_stuck) and age < 2 * self.follower.usual_age:
            return None
        return (
            f"The copy of {self.name} is {lengths.roughly(age)} old, and may be out of date.{cause}"
        )

    def _release(self) -> None:
        self.session.close()
        self.copy.close()
