"""Parameters that several tools share, and the reading of their values."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from capabilities.addresses import checked_address
from capabilities.errors import EquerryError
from mcp_servers.calendar.account import Me
from mcp_servers.calendar.agenda import Agenda, Wanted, series_of
from mcp_servers.calendar.edits import fields, lengths
from mcp_servers.calendar.edits.revising import Extent
from mcp_servers.calendar.server import CalendarServer
from mcp_servers.kit import dates, words
from mcp_servers.kit.ical import entries
from mcp_servers.kit.ical.entries import Attendee
from mcp_servers.kit.ical.times import Length
from mcp_servers.kit.tools import Call, Strings, about

MAX_TARGETS = 1000
MAX_GUESTS = 500
MAX_DAYS = 3660

_WHEN = "ISO, or the owner's own words, like 'tomorrow 3pm' or 'next week'"
MOVING_CUES = ("move", "resched", "postpone", "rename", "shift", "push", "change")
DELETING_CUES = ("cancel", "delete", "remove")
ANSWERING_CUES = ("accept", "decline", "rsvp", "invit")
CHANGING_CUES = (*MOVING_CUES, *DELETING_CUES, *ANSWERING_CUES)
_EXTENTS = {"following": "follow|future|later|onward", "series": "series|all|every|whole"}


def _joined(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _listed(value: Any) -> Any:
    """A model fills what it does not need with an empty text."""
    return None if value == "" else [value] if isinstance(value, str | int) else value


def _extent(value: Any) -> Any:
    """Models have many words for these."""
    said = str(value).lower()
    single = (
        "occurrence" if re.search("occurrence|this|one|single|instance", said) else value or None
    )
    return next((name for name, cue in _EXTENTS.items() if re.search(cue, said)), single)


Start = Annotated[str, about(_WHEN, copies="date", max_length=200)]
End = Annotated[
    str | None,
    about("Exclusive; leave out for just that day or week", copies="date", max_length=200),
]
CalendarName = Annotated[str | None, about("A calendar's name, if there are several")]
Ids = Annotated[
    str,
    BeforeValidator(_joined),
    about("An id from a listing, or several with commas between", copies="id", min_length=1),
]
Scope = Annotated[
    Extent | None,
    BeforeValidator(_extent),
    about("For a series: just the occurrence with this id, that and the following, or all"),
]
Query = Annotated[str, about("Only events with these words", max_length=2000)]
Who = Annotated[str, about("Only events with this person, by name or address", max_length=400)]
Guests = Annotated[
    Strings, about("Mail addresses, or names known from other events", max_length=MAX_GUESTS)
]
AllGuests = Annotated[
    Annotated[list[str], Field(max_length=MAX_GUESTS)] | None,
    BeforeValidator(_listed),
    about("All the guests, in place of the present ones"),
]
Alarms = Annotated[
    Annotated[list[str], Field(max_length=20)] | None,
    BeforeValidator(_listed),
    about("How long before the start each rings, like '10 minutes'"),
]
Repeat = Annotated[
    str | None,
    about(
        "Like 'weekly', 'every weekday until 1 May', 'monthly, 6 times'; or an RRULE",
        max_length=500,
    ),
]
Zone = Annotated[str | None, about("The zone of start and end, if not the owner's", max_length=100)]
Busy = Annotated[bool | None, about("False if it should not block that time")]


def looking(server: CalendarServer, call: Call, calendar: str | None) -> Agenda:
    server.accounts.current(call)
    agenda = Agenda(server.accounts, call, calendar)
    call.cited.update(agenda.sources())
    return agenda


def span(
    now: datetime, start: str, end: str | None, most: int = MAX_DAYS
) -> tuple[datetime, datetime]:
    first = dates.resolve(start, now, lean="near")
    ends = first.end or first.start.replace(hour=0, minute=0, second=0) + timedelta(days=1)
    if end:
        last = dates.resolve(end, now, lean="near", after=first.start)
        # "From Friday to Friday" means all of Friday.
        ends = last.start if last.start > first.start else last.end or last.start
    if not first.start < ends <= first.start + timedelta(most):
        raise EquerryError(
            "invalid_argument", f"Give an end after the start, within {most:,} days."
        )
    return first.start, ends


def span_words(begins: datetime, ends: datetime) -> str:
    first, last = (dates.day_words(day) for day in (begins, ends - timedelta(seconds=1)))
    return first if first == last else f"{first} to {last}"


def alarms(given: Sequence[str] | None) -> list[Length] | None:
    if given is None:
        return None
    texts = (each.strip() for text in given for each in text.split(","))
    wanted = [each for each in texts if each.lower() not in ("", "none")]
    return [Length() if re.match("(?i)at ", each) else lengths.read(each) for each in wanted]


def organiser(me: Me, call: Call) -> str | None:
    """The owner's address for an invitation. Where it goes by mail, answers should come back."""
    mailed = [sender.addresses[0] for sender in call.scope.senders]
    return next(iter((*me.here, *mailed)), None)


def guests(server: CalendarServer, call: Call, given: Sequence[str]) -> list[Attendee]:
    found = []
    for entry in given:
        # As a listing shows them, guests have their answers after them.
        plain = re.sub(r"\s\((?:accepted|declined|tentative)\)", "", entry[:20_000])
        for piece in re.findall(
            r'"[^"]*"\s*<[^<>]*>|[^<>@";,\s][^<>@";]*<[^<>]*>|[^,;\s][^,;]*', plain
        ):
            text = piece.strip(" ,;")
            if named := re.fullmatch(r"([^<>]*)<([^<>]+)>", text):
                if re.search(r",|\sand\s", named[1]) and not text.startswith('"'):
                    raise EquerryError(
                        "ambiguous",
                        f"{text[:200]!r} could be one guest or two. Give each address alone.",
                    )
                found.append(fields.guest(checked_address(named[2].strip()), named[1].strip(' "')))
            elif "@" in text:
                found.append(fields.guest(checked_address(text.removeprefix("mailto:"))))
            elif text:
                found.append(_called(server, call, text))
    if len(found) > MAX_GUESTS:
        raise EquerryError("too_large", f"That is over {MAX_GUESTS} guests. Invite fewer.")
    return found


def _called(server: CalendarServer, call: Call, name: str) -> Attendee:
    agenda, wanted = Agenda(server.accounts, call, None), Wanted.of("", name)
    known = {}
    for place, item in agenda.items("VEVENT", wanted=wanted):
        for entry in series_of(item.text, server.zone).entries:
            for person in filter(None, (entries.organiser(entry.component), *entry.attendees)):
                said = words.fold(f"{person.name} {person.address.partition('@')[0]}")
                if set(wanted.people) <= {*re.findall(r"\w+", said), *said.split()}:
                    call.cited.add(place.account.name)
                    known[person.key] = person
    if len(known) > 1:
        choices = ", ".join(each[:200] for each in list(known)[:8])
        raise EquerryError("ambiguous", f"{name[:80]!r} could be {choices}. Give the address.")
    if not known:
        raise EquerryError(
            "not_found", f"Nobody in the calendar is called {name[:80]!r}. Give an address."
        )
    (person,) = known.values()
    return fields.guest(checked_address(person.address), person.name)
