"""All the calendar accounts, and the calendars in them that a call means."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from capabilities.errors import EquerryError
from capabilities.grants import Access, Scope
from capabilities.sources import CalendarAccount
from capabilities.text import one_line
from capabilities.wire import Setup
from mcp_servers.calendar.account import Account, Me, copy_name
from mcp_servers.calendar.remote.discovery import Calendar
from mcp_servers.calendar.remote.session import Session
from mcp_servers.kit import words
from mcp_servers.kit.index import drop_other_indexes
from mcp_servers.kit.tools import Call

# What providers call the calendar, and the to-do list, that an account starts with.
_USUAL_NAMES = {
    "VEVENT": ("calendar", "default", "home", "personal"),
    "VTODO": ("tasks", "reminders", "to-do", "todo", "to-dos"),
}


class Place(NamedTuple):
    """A calendar, with its account."""

    account: Account
    calendar: Calendar

    def __str__(self) -> str:
        return one_line(f"{self.account.name}/{self.calendar.name}")

    def is_writable(self, scope: Scope) -> bool:
        granted = scope.reaches("change", self.account.name, self.calendar.url)
        return granted and self.calendar.writable


class Accounts:
    def __init__(self, setup: Setup) -> None:
        self._held: dict[str, Account] = {}
        self.configure(setup)

    def __getitem__(self, name: str) -> Account:
        return self._held[name]

    def __iter__(self) -> Iterator[Account]:
        return iter(self._held.values())

    def configure(self, setup: Setup) -> None:
        """A new token interrupts nothing."""
        self.zone, self._addresses = ZoneInfo(setup.zone), setup.addresses
        given = {
            name: Session(name, source, setup.secrets.get(name, ""))
            for name, source in setup.sources.items()
            if isinstance(source, CalendarAccount)
        }
        keys = [copy_name(name, each.settings, each.secret) for name, each in given.items()]
        held = {name: account for name, account in self._held.items() if account.key in keys}
        for name in self._held.keys() - held.keys():
            self._held[name].follower.close()
        drop_other_indexes(Path(setup.data), keys)
        for name, new in given.items():
            if name not in held:
                held[name] = Account(new, Path(setup.data))
            elif ((old := held[name].session).settings, old.secret) != (new.settings, new.secret):
                old.settings, old.secret = new.settings, new.secret
                held[name].follower.ask()
        self._held = held

    def me(self, name: str) -> Me:
        return self._held[name].me(self._addresses)

    def current(self, call: Call) -> list[Account]:
        """The accounts that the call may read, once their copies are as new as can be quickly."""
        accounts = [self._held[name] for name in call.scope.read]
        for wait in [account.follower.soon() for account in accounts]:
            wait()
        return accounts

    def places(self, call: Call, access: Access, wanted: str | None) -> list[Place]:
        """The calendars in scope, or those with this name or in the account with it."""
        accounts = [self._held[name] for name in call.scope.sources(access)]
        found = [
            Place(account, each)
            for account in accounts
            for each in account.copy.calendars()
            if call.scope.reaches(access, account.name, each.url)
        ]
        if chosen := _named(found, wanted):
            return chosen
        if access == "change" and wanted and _named(self.places(call, "read", None), wanted):
            raise read_only(wanted)
        key = words.fold(wanted or "").strip()
        suspects = [a for a in accounts if words.fold(a.name) == key] or accounts
        for account in (each for each in suspects if not each.copy.calendars()):
            if account.follower.failure:
                raise account.follower.failure
            if not account.follower.has_looked:
                raise EquerryError(
                    "unavailable", f"{account.name} is still being read. Run `equerry sync`."
                )
        names = ", ".join(one_line(each.calendar.name) for each in found)
        advice = f"Use one of: {names}." if found else "Create one in your calendar app."
        raise EquerryError("not_found", f"There is no calendar {wanted or 'yet'}. {advice}")

    def destination(self, call: Call, wanted: str | None, kind: str) -> Place:
        """The one calendar that a new event or to-do goes to."""
        named = self.places(call, "change", wanted)
        for account in (self._held[name] for name in call.scope.change if not wanted):
            # It could have been meant, had its calendars been known.
            if account.follower.failure and not account.copy.calendars():
                raise account.follower.failure
        places = [each for each in named if each.calendar.writable and kind in each.calendar.kinds]
        if not places and not any(each.calendar.writable for each in named):
            raise read_only(", ".join(map(str, named)))
        if not places:
            what = "to-dos" if kind == "VTODO" else "events"
            raise EquerryError(
                "invalid_state",
                f"{', '.join(map(str, named))} cannot hold {what}. Name a calendar that can, or "
                "create one in your calendar app.",
            )
        for usual in (_USUAL_NAMES[kind], _USUAL_NAMES["VEVENT"]):
            places = [each for each in places if _is_usual(each, usual)] or places
        if len(places) > 1:
            names = ", ".join(map(str, places))
            raise EquerryError(
                "ambiguous", f"There are several calendars. Pass `calendar`: {names}."
            )
        call.cited.add(places[0].account.name)
        return places[0]


def read_only(what: str) -> EquerryError:
    return EquerryError(
        "denied",
        f"{what} can only be read. Make the change where it comes from, or in another calendar.",
    )


def _named(places: list[Place], wanted: str | None) -> list[Place]:
    if not (key := words.fold(wanted or "").strip()):
        return places
    for names in (
        lambda place: (place.calendar.name, str(place), place.calendar.url),
        lambda place: (place.account.name,),
    ):
        if found := [each for each in places if key in map(words.fold, names(each))]:
            return found
    return []


def _is_usual(place: Place, names: tuple[str, ...]) -> bool:
    """Google names the first calendar after the account."""
    return words.fold(place.calendar.name) in (*names, place.account.session.settings.user)
