"""A standing approval is a narrow yes, given in advance, to changes like one that was seen."""

from datetime import datetime, tzinfo
from pathlib import PurePath

from capabilities.changes import Change
from capabilities.origins import people_in
from capabilities.records import Record
from capabilities.text import count, one_line

_OPAQUE = "pass it any arguments"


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
            "pass on files or mail": any(part.facts.carries for part in parts),
            _OPAQUE: any(part.facts.opaque for part in parts),
            "do what cannot be undone": not change.undoable,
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

    def covers(self, holder: str, tool: str, change: Change) -> bool:
        return (
            (holder, tool) == (self.holder, self.tool)
            and not change.warnings
            and self.extent.holds(Extent.of(change))
        )

    def words(self, zone: tzinfo) -> str:
        extent = self.extent
        places = (place + " and below" * place.startswith("/") for place in sorted(extent.places))
        people = ", ".join(sorted(extent.recipients))
        nobody = "naming no address, " if _OPAQUE in extent.powers else "telling nobody, "
        return one_line(
            f"Lets {self.holder} use {self.tool} without asking, in {', '.join(places)}, "
            + (f"to {people} only, " if people else nobody)
            + f"{count(self.per_day, 'time')} a day at most, until "
            + f"{self.until.astimezone(zone):%Y-%m-%d %H:%M}. "
            + f"It may {' and '.join(sorted(extent.powers))}. " * bool(extent.powers)
            + "A change with a warning still asks."
        )
