"""The operations of the calendar server that only the gate calls."""

from contextlib import closing
from datetime import datetime
from typing import Self

from capabilities import sections
from capabilities.addresses import checked_address
from capabilities.changes import Part, Receipt
from capabilities.errors import EquerryError
from capabilities.sources import CalendarAccount
from capabilities.text import count, one_line
from capabilities.watching import Look, Sightings
from capabilities.wire import Probe, Progress, Setup
from mcp_servers.calendar import agenda, coming
from mcp_servers.calendar.accounts import Accounts, Place
from mcp_servers.calendar.effects import writing
from mcp_servers.calendar.remote import discovery
from mcp_servers.calendar.remote.published import Published
from mcp_servers.calendar.remote.session import Session
from mcp_servers.kit.server import Server
from mcp_servers.kit.tools import Call


class CalendarServer(Server):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.accounts = Accounts(setup)

    def reconfigured(self, setup: Setup) -> Self:
        self.accounts.configure(setup)
        self.setup, self.zone = setup, self.accounts.zone
        return self

    def now(self) -> datetime:
        return datetime.now(self.zone)

    def probe(self, probe: Probe) -> str:
        settings = probe.source
        assert isinstance(settings, CalendarAccount)
        if settings.address:
            checked_address(settings.address)
        with closing(Session(probe.name, settings, probe.secret)) as session:
            if settings.ics:
                (source := Published(session)).mark()
                files = sum(1 for _ in source.files())
                return f"{'a feed' if source.is_feed else count(files, 'file')}, read only"
            principal = discovery.discover(session)
            names = ", ".join(each.name for each in discovery.calendars(session, principal))
        return one_line(f"calendars: {names or 'none yet'}")

    def sync(self, call: Call, source: str) -> str:
        account = self.accounts[source]
        account.follower.now()
        copy, todos = account.copy, account.copy.count("VTODO")
        said = count(copy.count("VEVENT"), "event") + f", {count(todos, 'to-do')}" * bool(todos)
        places = {each.url: Place(account, each) for each in copy.calendars()}
        faults = agenda.faults((places[item.calendar], item) for item in copy.faulty())
        return f"{said}. {faults}" if faults else said

    def progress(self, source: str) -> Progress:
        return self.accounts[source].reader.progress

    def trouble(self, source: str) -> EquerryError | None:
        return self.accounts[source].follower.failure

    def look(self, call: Call, asked: Look) -> Sightings:
        return coming.look(self.accounts, call, asked)

    def stamp(self) -> object:
        return [account.copy.commits for account in self.accounts]

    def apply(self, call: Call, part: Part) -> Receipt:
        sections.require_calendars(call.scope, part)
        return writing.apply(self.accounts, call.scope, writing.edit_in(part, self.zone))

    def check(self, call: Call, part: Part) -> Receipt:
        sections.require_calendars(call.scope, part)
        return writing.check(self.accounts, call.scope, writing.edit_in(part, self.zone))
