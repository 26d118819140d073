"""A standing approval is a narrow yes, given in advance, to changes like one that was seen."""

from datetime import datetime, tzinfo
from pathlib import PurePath

from pydantic import Field

from capabilities.changes import Change
from capabilities.jobs import DESK, ROUTINE
from capabilities.narrowing import Narrowing
from capabilities.origins import people_in
from capabilities.records import Record
from capabilities.text import count, one_line

CARRIES, FOR_GOOD = "pass on files or mail", "do what cannot be undone"
# After `account/`, it stands for each of its mail folders or calendars.
ANY_FOLDER = "(any folder)"

_OPAQUE = "pass it any arguments"
_PEOPLE = {
    "own": "you",
    "typed": "people named in its file",
    "listed": "people on its list",
    "written": "people you have written to",
    "answered": "those whose mail it answers",
    "caller": "those who write to it or call it",
}


class Extent(Record):
    """All that a change touches and does, but not what it says."""

    # Each source, with its identity if it is an account.
    sources: frozenset[tuple[str, str | None]]
    actions: frozenset[str]
    places: frozenset[str]
    recipients: frozenset[str]
    # What goes beyond an ordinary edit, in words.
    powers: frozenset[str]

    @classmethod
    def of(cls, change: Change) -> "Extent":
        parts = change.parts
        powers = {
            "delete": any(part.facts.removes for part in parts),
            "replace a whole file": any(part.facts.overwrites for part in parts),
            CARRIES: any(part.facts.carries for part in parts),
            _OPAQUE: any(part.facts.opaque for part in parts),
            FOR_GOOD: not change.undoable,
        }
        return cls(
            sources=frozenset((name, part.account) for part in parts for name in part.sources),
            actions=frozenset(f"{part.server} {part.action}" for part in parts),
            places=frozenset(p for part in parts for p in part.facts.places or part.sources),
            recipients=frozenset(people_in(change)),
            powers=frozenset(power for power, used in powers.items() if used),
        )

    def holds(self, other: "Extent") -> bool:
        folders = [place for place in self.places if place.startswith("/")]
        return (
            other.sources <= self.sources
            and other.actions <= self.actions
            and other.recipients <= self.recipients
            and other.powers <= self.powers
            and all(
                place in self.places or any(map(PurePath(place).is_relative_to, folders))
                for place in other.places
            )
        )


class Standing(Record):
    id: str
    holder: str
    tool: str
    extent: Extent
    per_day: int
    until: datetime
    # Only a routine's or a desk's has these: whom else it may name, by the kind of their origin,
    # when the owner agreed, and what its file was then.
    people: frozenset[str] = Field(default=frozenset(), exclude_if=lambda kinds: not kinds)
    given: datetime | None = Field(default=None, exclude_if=lambda time: time is None)
    terms: Narrowing | None = Field(default=None, exclude_if=lambda terms: terms is None)

    @property
    def routine(self) -> str | None:
        return self.holder.removeprefix(ROUTINE) if self.holder.startswith(ROUTINE) else None

    @property
    def desk(self) -> str | None:
        return self.holder.removeprefix(DESK) if self.holder.startswith(DESK) else None

    def covers(self, holder: str, tool: str, change: Change) -> bool:
        return (
            (holder, tool) == (self.holder, self.tool)
            and not change.warnings
            and self.extent.holds(self._asked(change))
        )

    def _asked(self, change: Change) -> Extent:
        """Less what a routine's rule, which was worded before any change, allows by its kind."""
        asked, places = Extent.of(change), {place.casefold() for place in self.extent.places}
        if not (self.routine or self.desk):
            return asked
        allowed = {each.what for each in change.origins if each.kind in self.people}
        other = (
            place
            for place in asked.places
            if place.startswith("/")
            or places.isdisjoint(
                {place.casefold(), f"{place.split('/')[0]}/{ANY_FOLDER}".casefold()}
            )
        )
        update = {"recipients": asked.recipients - allowed, "places": frozenset(other)}
        return asked.model_copy(update=update)

    def words(self, zone: tzinfo) -> str:
        extent = self.extent
        places = (place + " and below" * place.startswith("/") for place in sorted(extent.places))
        people = ", ".join(
            [*sorted(extent.recipients), *(w for k, w in _PEOPLE.items() if k in self.people)]
        )
        holder = f"the routine {self.routine}" if self.routine else self.holder
        holder = f"the desk {self.desk}" if self.desk else holder
        does = "send its templates" if self.desk and self.people else f"use {self.tool}"
        nobody = "naming no address, " if _OPAQUE in extent.powers else "telling nobody, "
        return one_line(
            f"Lets {holder} {does} without asking, in {', '.join(places)}, "
            + (f"to {people} only, " if people else nobody)
            + f"{count(self.per_day, 'time')} a day at most, until "
            + f"{self.until.astimezone(zone):%Y-%m-%d %H:%M}. "
            + f"It may {' and '.join(sorted(extent.powers))}. " * bool(extent.powers)
            + "A change with a warning still asks."
        )
