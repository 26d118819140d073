"""Turns edits into one change: its parts, its preview, and who is told."""

from collections.abc import Sequence

from capabilities.addresses import envelope_form
from capabilities.changes import Change, Part
from capabilities.facts import Facts, Item, Thing
from capabilities.grants import Scope
from capabilities.text import count, one_line
from mcp_servers.calendar.account import Me
from mcp_servers.calendar.accounts import Accounts
from mcp_servers.calendar.effects import cards, telling
from mcp_servers.calendar.effects.edit import Edit, Shown
from mcp_servers.kit.ical import entries, reading, revisions
from mcp_servers.kit.ical.lines import Component

_SENT = "This tells other people. An undo restores the event, and may tell them again."
_PROSE = ("Event", "To-do", "Where", "Notes")


def change(
    accounts: Accounts,
    scope: Scope,
    edits: Sequence[Edit],
    warnings: Sequence[str] = (),
) -> Change:
    parts, blocks, warned = [], [], list(warnings)
    for edit in edits:
        told = telling.of(edit, accounts.me, scope.senders, accounts.zone)
        first, lines = edit.writes[0], [*told.lines, *[_SENT] * bool(told)]
        block = "\n\n".join(
            "\n".join(cards.drawn(shown, [*shown.remarks, *lines], sent=bool(told)))
            for shown in edit.shown
        )
        item = Item(key=first.url, label=one_line(_summary(edit.shown)), shown=block)
        own = Part(
            server="calendar",
            action="write",
            sources=tuple(dict.fromkeys(write.account for write in edit.writes)),
            account=accounts[first.account].session.settings.identity,
            target=first.url,
            version=version(first.old),
            payload=edit.model_dump(mode="json"),
            recipients=tuple(told.by_server),
            # This also keeps each event next to its mails, so that a failure parts none of them.
            undoable=not told,
            facts=_facts(edit, accounts.me(first.account), item),
        )
        parts += [own, *told.mails]
        warned += told.warnings
        blocks.append(block)
    return Change(
        summary=_summary([shown for edit in edits for shown in edit.shown]),
        preview="\n\n".join(blocks),
        format="event",
        parts=tuple(parts),
        warnings=tuple(dict.fromkeys(warned)),
    )


def version(text: str | None) -> str | None:
    return None if text is None else revisions.version(reading.calendar(text))


def _facts(edit: Edit, me: Me, item: Item) -> Facts:
    """Whoever is on an event already, or on someone else's, was not chosen by the caller."""
    old = _events(edit.asked, *(write.old for write in edit.writes))
    new = _events(*(write.new for write in edit.writes))
    removed = {
        cards.title(shown.before): shown.before.get("Guests", "")
        for shown in edit.shown
        if shown.before and not shown.after
    }
    sides = [card for shown in edit.shown for card in (shown.before, shown.after) if card]
    retold = any(
        (shown.before or {}).get(label) != shown.after.get(label)
        for shown in edit.shown
        for label in _PROSE
        if shown.after
    )
    ours = all(map(me.organises, new))
    return Facts(
        items=(item,),
        places=tuple(dict.fromkeys(f"{edit.writes[0].account}/{c.get('Calendar')}" for c in sides)),
        removes=tuple(
            Thing(key=item.key, label=f"“{title}”", names=(title, guests))
            for title, guests in removed.items()
        ),
        people=_people(old + new, me),
        answers=_people(old if ours else old + new, me),
        wordless=not (edit.comment or (retold and ours)),
    )


def _events(*texts: str | None) -> list[Component]:
    return [
        each for text in texts if text for each in reading.calendar(text).inside(*reading.ITEMS)
    ]


def _people(events: Sequence[Component], me: Me) -> tuple[str, ...]:
    named = (who for each in events for who in (entries.organiser(each), *entries.attendees(each)))
    others = (who.address for who in named if who and not me.owns(who))
    return tuple(dict.fromkeys(envelope_form(address) or address for address in others))


def _summary(shown: Sequence[Shown]) -> str:
    first = shown[0]
    card = first.after or first.before or {}
    if len(shown) > 1:
        return (
            f"{cards.heading(first)}: {count(len(shown), 'to-do' if 'To-do' in card else 'event')}"
        )
    return (
        f"{cards.heading(first)}: {', '.join(filter(None, (cards.title(card), cards.gist(first))))}"
    )
