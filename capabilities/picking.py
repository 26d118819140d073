"""Makes a change out of some of the items of another. Its parts stay frozen as they were."""

from collections.abc import Collection

from capabilities.changes import Change, Part
from capabilities.errors import EquerryError
from capabilities.facts import Item


def items_of(change: Change) -> list[Item]:
    """In the order in which the owner sees them, numbered from 1."""
    return [item for part in change.parts for item in part.facts.items]


def picked(change: Change, numbers: Collection[int]) -> Change:
    every, wanted = items_of(change), set(numbers)
    if len(every) < 2:
        raise EquerryError("invalid_state", "This change is all one piece. Approve or reject it.")
    if not wanted or not wanted <= set(range(1, len(every) + 1)):
        raise EquerryError(
            "invalid_argument", f"Pick one or more of the items 1 to {len(every)}, or reject it."
        )
    kept, first = {}, 1
    for place, part in enumerate(change.parts):
        items = [item for n, item in enumerate(part.facts.items, first) if n in wanted]
        first += len(part.facts.items)
        if items:
            kept[place] = _only(part, items)
    targets = {part.target for part in kept.values()}
    sources = {source for part in kept.values() for source in part.sources}
    for place, part in enumerate(change.parts):
        needed = part.after in targets if part.after else not sources.isdisjoint(part.sources)
        if needed and not part.facts.items:
            kept[place] = part
    shown = [every[number - 1] for number in sorted(wanted)]
    gap = "\n\n" if any(item.shown for item in shown) else "\n"
    update = {
        "summary": f"{len(shown):,} of {len(every):,}: {change.summary}",
        "preview": gap.join(item.shown or item.label for item in shown),
        "parts": tuple(kept[place] for place in sorted(kept)),
    }
    return change.model_copy(update=update)


def _only(part: Part, items: list[Item]) -> Part:
    if len(items) == len(part.facts.items):
        return part
    keys = [item.key for item in items]
    left = {item.key for item in part.facts.items} - set(keys)
    facts = part.facts.model_copy(
        update={
            "items": tuple(items),
            "removes": tuple(each for each in part.facts.removes if each.key not in left),
            "overwrites": tuple(each for each in part.facts.overwrites if each.key not in left),
        }
    )
    return part.model_copy(update={"payload": {**part.payload, "only": keys}, "facts": facts})
