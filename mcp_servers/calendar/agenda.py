"""Occurrences out of the copies of some calendars, with their ids and what may be missing."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple

from capabilities.text import count, one_line
from mcp_servers.calendar.accounts import Accounts, Place
from mcp_servers.calendar.copy.store import Item, people_of, said_by
from mcp_servers.kit import words
from mcp_servers.kit.ical import reading
from mcp_servers.kit.ical.entries import Entry
from mcp_servers.kit.ical.series import Occurrence, Series
from mcp_servers.kit.tools import Call

_NAMED_FAULTS = 10
_BRIEF_SECONDS = 32 * 86400
# Makes every slot positive.
_ERA = 2**36


class Found(NamedTuple):
    place: Place
    item: Item
    series: Series
    occurrence: Occurrence

    @property
    def id(self) -> str:
        slot = self.occurrence.slot
        return self.item.id if slot is None else f"{self.item.id}-{slot + _ERA:x}"


def slot_in(id: str) -> tuple[str, int | None]:
    """The id of an item, and the slot if this is the id of one occurrence of it."""
    item, _, slot = id.partition("-")
    try:
        return item, int(slot[:12], 16) - _ERA if slot else None
    except ValueError:
        return id, None


@lru_cache(8192)
def series_of(text: str, home: tzinfo) -> Series:
    """Shared, so not to be changed."""
    return Series.read(text, home)


@lru_cache(8192)
def _briefly(series: Series, since: float, until: float) -> list[Occurrence]:
    """Each further page of a listing asks for the same again."""
    return list(series.between(since, until))


class Wanted(NamedTuple):
    """Words that must all be in an event, and among its people."""

    said: Sequence[str] = ()
    people: Sequence[str] = ()

    @classmethod
    def of(cls, query: str, attendee: str = "") -> "Wanted":
        # Any part of a word is found, so "meetings" is looked for as "meeting".
        # A query may be just a symbol.
        terms = words.terms(query) or query.split()[: words.MAX_TERMS]
        said = (words.fold(word) for term in terms for word in term.split())
        people = words.fold(attendee).translate(str.maketrans("<>,", "   ")).split()
        return cls(
            [w.removesuffix("s") if len(w) > 4 else w for w in said], people[: words.MAX_TERMS]
        )

    def fits(self, entry: Entry) -> bool:
        said = said_by(entry.component) if self.said else ""
        people = people_of(entry.component) if self.people else ""
        return all(word in said for word in self.said) and all(w in people for w in self.people)


_ANY = Wanted()


class Agenda:
    """One call's look at the calendars that it names, or at all that it may read."""

    def __init__(self, accounts: Accounts, call: Call, calendar: str | None) -> None:
        self._zone, self._scope = accounts.zone, call.scope
        self.places = accounts.places(call, "read", calendar)
        self._asked = [accounts[name] for name in call.scope.read]
        if calendar:
            self._asked = list(dict.fromkeys(place.account for place in self.places))
        self._me = {account.name: accounts.me(account.name) for account in self._asked}
        self._faulty: dict[str, tuple[Place, Item]] = {}

    def items(
        self,
        kind: str,
        since: float = -math.inf,
        until: float = math.inf,
        wanted: Wanted = _ANY,
    ) -> Iterator[tuple[Place, Item]]:
        for account in self._asked:
            places = {each.calendar.url: each for each in self.places if each.account is account}
            for item in account.copy.find(kind, since, until, *wanted):
                if place := places.get(item.calendar):
                    if item.fault:
                        self._faulty[item.id] = place, item
                    if item.readable:
                        yield place, item

    @contextmanager
    def reading(self, place: Place, item: Item) -> Iterator[None]:
        """Some faults show only at certain dates. They too are reported, and hide nothing else."""
        try:
            yield
        except (ValueError, OverflowError) as error:
            self._faulty[item.id] = place, item._replace(readable=False, fault=str(error))

    def between(self, since: float, until: float, wanted: Wanted = _ANY) -> Iterator[Found]:
        """By their start."""

        def each(place: Place, item: Item) -> Iterator[Found]:
            with self.reading(place, item):
                series = series_of(item.text, self._zone)
                fitting = [entry for entry in series.entries if wanted.fits(entry)]
                expand = _briefly if until - since < _BRIEF_SECONDS else Series.between
                for occurrence in expand(series, since, until) if fitting else ():
                    if occurrence.entry in fitting:
                        yield Found(place, item, series, occurrence)

        streams = [each(*pair) for pair in self.items("VEVENT", since, until, wanted)]
        return heapq.merge(*streams, key=lambda found: (found.occurrence.begins, found.item.id))

    def answer(self, found: Found) -> str | None:
        """The owner's, if they are a guest."""
        mine = self._me[found.place.account.name].among(found.occurrence.entry.component)
        return mine.answer if mine else None

    def blocks(self, found: Found) -> bool:
        occurrence = found.occurrence
        lasts = occurrence.ends > occurrence.begins
        return lasts and occurrence.entry.busy and self.answer(found) != "declined"

    def sources(self) -> list[str]:
        return [account.name for account in self._asked]

    def as_of(self) -> str | None:
        """When the oldest of the copies was last known to be complete."""
        copied = min(p.account.copy.copied([p.calendar.url]) for p in self.places)
        return (
            datetime.fromtimestamp(copied, self._zone).isoformat(timespec="seconds")
            if copied
            else None
        )

    def is_behind(self) -> bool:
        return any(self._caveats())

    def note(self, *more: str | None) -> str | None:
        said = (*self._caveats(), faults(self._faulty.values()), *more)
        return " ".join(filter(None, said)) or None

    def _caveats(self) -> Iterator[str | None]:
        for account in self._asked:
            said = account.caveat([p.calendar for p in self.places if p.account is account])
            failure = account.follower.failure
            if said and failure and self._scope.sections("read", account.name) is not None:
                # The cause may lie in a calendar that is not granted, and name it.
                said = said.replace(failure.message, "`equerry sync` tells the owner why.")
            yield said


def faults(faulty: Iterable[tuple[Place, Item]]) -> str:
    worst, said = sorted(faulty, key=lambda pair: pair[1].readable), []
    rest = len(worst[_NAMED_FAULTS:])
    for place, item in worst[:_NAMED_FAULTS]:
        events = reading.calendar(item.text).inside(*reading.ITEMS)
        title = one_line(events[0].text("SUMMARY"), 80) if events else ""
        what = f"“{title}”" if title else "An event" if events else "Something"
        verdict = "may be wrong" if item.readable else "cannot be read and is left out"
        said.append(f"{what} ({item.id}) in {place} {verdict}: {one_line(item.fault or '', 200)}.")
    return " ".join(said + [f"And so for {count(rest, 'more event')}."] * bool(rest))
