"""After a no, the same change is not asked again in that job."""

from collections.abc import Sequence
from typing import Any

from assistant.gate.answers import TAKEN_BACK
from assistant.journal.changes import Entry
from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.picking import items_of


def refuse_repeat(
    earlier: Sequence[Entry], tool: str, arguments: dict[str, Any], change: Change
) -> None:
    """A reason may ask for a shorter mail or fewer files, so then only the very same is refused.
    Without one, the no holds for each item, however it is worded or bundled."""
    labels = _touched(change)
    for entry in earlier:
        same = not labels.isdisjoint((entry.revision or {}).get("left_out", ()))
        if entry.status in ("rejected", "expired") or _taken_back(entry):
            reworked = bool(entry.reason) and _work(entry.change) != _work(change)
            same |= (entry.tool, entry.arguments) == (tool, arguments) and not reworked
            same |= _gist(entry.change) == _gist(change)
            if not entry.reason:
                same |= not labels.isdisjoint(_touched(entry.change))
        if same:
            raise EquerryError(
                "denied",
                f"The owner has been asked this already ({entry.id}), and did not agree. Do not "
                "ask again; go on without it.",
            )


def _touched(change: Change) -> set[str]:
    """Its items, and what it would destroy by whatever tool."""
    lost = (
        thing for part in change.parts for thing in (*part.facts.removes, *part.facts.overwrites)
    )
    return {*(item.label for item in items_of(change)), *(f"lose {thing.key}" for thing in lost)}


def _work(change: Change) -> set[str]:
    return {part.facts.earlier_work for part in change.parts}


def _taken_back(entry: Entry) -> bool:
    return entry.status == "undone" or (entry.status, entry.reason) == ("cancelled", TAKEN_BACK)


def _gist(change: Change) -> list[str]:
    return change.preview.casefold().split()
