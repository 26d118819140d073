"""Turns edits into one change: its parts, its preview, and who is told."""

from collections.abc import Sequence

from capabilities.changes import Change, Part
from capabilities.grants import Scope
from capabilities.text import count
from mcp_servers.calendar.accounts import Accounts
from mcp_servers.calendar.effects import cards, telling
from mcp_servers.calendar.effects.edit import Edit, Shown
from mcp_servers.kit.ical import reading, revisions

_SENT = "This tells other people. An undo restores the event, and may tell them again."


def change(
    accounts: Accounts,
    scope: Scope,
    edits: Sequence[Edit],
    warnings: Sequence[str] = (),
) -> Change:
    parts, blocks, warned = [], [], list(warnings)
    for edit in edits:
        told = telling.of(edit, accounts.me, scope.senders, accounts.zone)
        first = edit.writes[0]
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
        )
        parts += [own, *told.mails]
        warned += told.warnings + [_SENT] * bool(told)
        for shown in edit.shown:
            lines = [*shown.remarks, *told.lines]
            blocks.append("\n".join(cards.drawn(shown, lines, sent=bool(told))))
    return Change(
        summary=_summary([shown for edit in edits for shown in edit.shown]),
        preview="\n\n".join(blocks),
        format="event",
        parts=tuple(parts),
        warnings=tuple(dict.fromkeys(warned)),
    )


def version(text: str | None) -> str | None:
    return None if text is None else revisions.version(reading.calendar(text))


def _summary(shown: list[Shown]) -> str:
    first = shown[0]
    card = first.after or first.before or {}
    if len(shown) > 1:
        return (
            f"{cards.heading(first)}: {count(len(shown), 'to-do' if 'To-do' in card else 'event')}"
        )
    return (
        f"{cards.heading(first)}: {', '.join(filter(None, (cards.title(card), cards.gist(first))))}"
    )
