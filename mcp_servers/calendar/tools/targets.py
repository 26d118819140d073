"""From the ids in a call to the events that they name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from capabilities.errors import Code, EquerryError
from mcp_servers.calendar.accounts import Place, read_only
from mcp_servers.calendar.agenda import Agenda, Found, slot_in
from mcp_servers.calendar.copy.store import Item
from mcp_servers.calendar.edits import revising
from mcp_servers.calendar.edits.revising import Extent
from mcp_servers.calendar.effects.edit import Write
from mcp_servers.calendar.server import CalendarServer
from mcp_servers.calendar.tools import arguments as a
from mcp_servers.kit.ical.lines import Component
from mcp_servers.kit.ical.series import Series
from mcp_servers.kit.tools import Call


@dataclass
class Target:
    place: Place
    item: Item
    # The occurrences that were named, in order; none if the whole was.
    slots: list[int] = field(default_factory=list)

    def read(self, home: tzinfo, *, to_change: bool = False) -> Series:
        if self.item.kind != "VEVENT":
            raise EquerryError(
                "invalid_argument", f"{self.item.id} is a to-do. See calendar_todos."
            )
        if not self.item.readable:
            raise EquerryError(
                "invalid_state",
                f"{self.item.id} cannot be read: {self.item.fault}. Delete it, or mend it in your "
                "calendar app.",
            )
        return (revising.opened if to_change else Series.read)(self.item.text, home)

    def found(self, series: Series, slots: Sequence[int], now: datetime) -> list[Found]:
        """The occurrences in these slots; with none, the next or else the latest."""
        every = [series.at(slot) for slot in slots] or [series.nearest(now.timestamp())]
        found = [Found(self.place, self.item, series, each) for each in every if each]
        if len(found) < len(every) or (slots and not series.repeats):
            raise _missing(f"That occurrence of {self.item.id}")
        return found

    def reach(self, scope: Extent | None, now: datetime) -> Extent:
        """What a call means. With the id of a whole series, `following` is from the next one on."""
        if self.slots or scope in (None, "series"):
            return (scope or "occurrence") if self.slots else "series"
        assert now.tzinfo
        if (
            self.item.kind != "VEVENT"
            or not self.item.readable
            or not (series := self.read(now.tzinfo)).repeats
        ):
            return "series"
        coming = next(series.between(now.timestamp()), None)
        if scope == "occurrence" or not coming or coming.slot is None:
            raise EquerryError(
                "ambiguous",
                f"{self.item.id} is a whole series. Get an occurrence's id from calendar_list.",
            )
        self.slots = [coming.slot]
        return "following"

    def write(self, new: Component | None) -> Write:
        return Write.to(self.place, self.item.url, self.item.text, new)


def ids_in(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[\w-]+", text.lower())))


def find(looking: Agenda, ids: str) -> list[Target]:
    given = ids_in(ids)
    if not 0 < len(given) <= a.MAX_TARGETS:
        code: Code = "too_large" if given else "invalid_argument"
        raise EquerryError(code, f"Give from 1 to {a.MAX_TARGETS:,} ids.")
    named: dict[str, set[int | None]] = defaultdict(set)
    for id, slot in map(slot_in, given):
        named[id].add(slot)
    places = {(place.account, place.calendar.url): place for place in looking.places}
    accounts, targets = dict.fromkeys(account for account, _ in places), []
    for id, slots in named.items():
        held = ((account, account.copy.item(id)) for account in accounts)
        found = [(places.get((acc, item.calendar)), item) for acc, item in held if item]
        place, item = found[0] if found else (None, None)
        if not (place and item):
            raise _missing(f"The event {id[:40]!r}")
        whole = None in slots
        targets.append(
            Target(place, item, [] if whole else sorted(s for s in slots if s is not None))
        )
    return targets


def to_change(server: CalendarServer, call: Call, ids: str, calendar: str | None) -> list[Target]:
    """As the server has them now, or if it cannot be reached as the copy does."""
    server.accounts.current(call)
    looking, urls = Agenda(server.accounts, call, calendar), defaultdict(list)
    for target in find(looking, ids):
        place = target.place
        if not place.is_writable(call.scope):
            raise read_only(str(place))
        call.cited.add(place.account.name)
        urls[place].append(target.item.url)
    for (account, where), some in urls.items():
        if not (account.follower.failure or account.follower.is_stuck):
            account.pull.renew(where.url, some)
    return find(looking, ids)


def _missing(what: str) -> EquerryError:
    return EquerryError(
        "not_found", f"{what} is not in the calendar. Get an id from calendar_list."
    )
