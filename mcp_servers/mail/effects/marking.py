"""Marks messages as read or flagged, or takes the mark off."""

from collections.abc import Sequence

from capabilities.changes import Change, Part, Receipt
from capabilities.facts import Facts
from mcp_servers.mail.account import Account
from mcp_servers.mail.effects import bulk
from mcp_servers.mail.index import messages
from mcp_servers.mail.index.messages import Copy
from mcp_servers.mail.index.sync import Sync
from mcp_servers.mail.store.base import FLAGGED, SEEN

_WORDS = {
    (SEEN, True): "read",
    (SEEN, False): "unread",
    (FLAGGED, True): "flagged",
    (FLAGGED, False): "not flagged",
}


class Mark(bulk.Entry):
    # Folders whose copy had the mark already, and so keeps it through an undo.
    spared: tuple[str, ...]


def lacking(copies: Sequence[Copy], flag: int, on: bool) -> list[Copy]:
    return [copy for copy in copies if copy.role != "view" and bool(copy.flags & flag) != on]


def change(account: Account, marks: Sequence[Mark], flag: int, on: bool) -> Change:
    payload = {"marks": [mark.model_dump() for mark in marks], "flag": flag, "on": on}
    facts = Facts(items=bulk.items(marks, lambda _: f" [→ {_WORDS[flag, on]}]"))
    return Change(
        summary=f"Mark {bulk.named(marks)} as {_WORDS[flag, on]}",
        preview=bulk.preview(f"Mark as {_WORDS[flag, on]} in {account.name}:", marks, lambda _: ""),
        parts=(account.part("mark", f"{bulk.target(marks)}:{flag}", payload=payload, facts=facts),),
    )


def settle(account: Account, part: Part, sync: Sync, *, act: bool) -> Receipt:
    marks = bulk.approved(part, "marks", Mark)
    flag, on = part.payload["flag"], part.payload["on"]

    def to_do() -> dict[str, list[Copy]]:
        """For each message that is still there, its copies that lack the mark."""
        known = messages.copies(account.mailbox, (mark.id for mark in marks))
        folders = {copy.folder for copies in known.values() for copy in copies}
        sync.catch_up(folders, len(marks))
        if not all((now := messages.copies(account.mailbox, known)).values()):
            sync.catch_up((), len(marks), everywhere=True)
            now = messages.copies(account.mailbox, known)
        return {
            mark.id: [c for c in lacking(now[mark.id], flag, on) if c.folder not in mark.spared]
            for mark in marks
            if now[mark.id]
        }

    attempt, left = bulk.Attempt(), to_do()
    ours = set(left)
    if act:
        ours = bulk.confirmed(sync, {id: copies for id, copies in left.items() if copies})
        keys = bulk.by_folder(copy for id in ours for copy in left[id])
        attempt.act(lambda: [sync.store.mark(f, some, flag, on) for f, some in keys.items()])
        attempt.read_back(lambda: left.update(to_do()))
    done = [mark for mark in marks if left.get(mark.id) == []]
    back = [mark for mark in done if mark.id in ours]
    stale = len(marks) - len(ours | {mark.id for mark in done})
    did = f"Marked {bulk.named(done)} as {_WORDS[flag, on]}."
    inverse = change(account, back, flag, not on) if back else None
    return attempt.receipt(did, len(done), len(marks), inverse, stale=stale)
