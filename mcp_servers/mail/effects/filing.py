"""Moves, archives and trashes messages.

A change names the folders that each message is in before and after. Applying it takes steps
until the two agree, and the undo swaps them. The same serves folders and Gmail's labels.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

from capabilities.changes import Change, Part, Receipt
from capabilities.errors import EquerryError
from capabilities.facts import Facts, Thing
from capabilities.text import one_line
from mcp_servers.mail.account import Account
from mcp_servers.mail.effects import bulk
from mcp_servers.mail.index import messages
from mcp_servers.mail.index.messages import Copy
from mcp_servers.mail.index.sync import Sync
from mcp_servers.mail.store.roles import Folder

# A server's other folders may show a change a moment late.
_LAG_SECONDS = (0.5, 1.5)
_AS_SENT = "Mail in Sent can pass for your own, and its recipients for people you have written to."


class Move(bulk.Entry):
    before: tuple[str, ...]
    after: tuple[str, ...]


def filed(copies: Sequence[Copy]) -> tuple[str, ...]:
    """The folders that a message is really in, once for each copy."""
    return tuple(sorted(copy.folder for copy in copies if copy.is_real))


def after_moving(copies: Sequence[Copy], to: Folder, *, labels: bool) -> tuple[str, ...]:
    """Where a message is once it has been moved. A copy in Sent stays, if there is another."""
    real = [copy for copy in copies if copy.is_real]
    received = [copy for copy in real if copy.role not in ("sent", "drafts")]
    inbox = [copy for copy in real if copy.role == "inbox"]
    if to.role in ("trash", "junk"):
        moving = real if labels else received or real
    elif labels and to.role in ("all", "inbox"):
        moving = [copy for copy in real if copy.role in ("inbox", "trash", "junk")]
    else:
        moving = inbox or received or real * (not labels)
    staying = filed([copy for copy in real if copy not in moving])
    if labels:
        return tuple(sorted({*staying, *[to.name] * (to.role != "all")}))
    return tuple(sorted(staying + (to.name,) * len(moving)))


def change(account: Account, moves: Sequence[Move], to: Folder | None) -> Change:
    """With no `to`, the messages go back to where each was."""
    verb = {"trash": "Trash", "archive": "Archive", "all": "Archive"}.get(str(to and to.role))
    where = f"to {one_line(to.name, 200)}" if to else "back"
    made = to.name if to and to.role and to not in account.mailbox.folders() else None
    payload: dict[str, object] = {
        "moves": [move.model_dump() for move in moves],
        "where": where,
        "make": made,
    }
    payload["strips"] = not to or to.role in ("trash", "junk")
    heading = f"Move {where}{', a new folder,' if made else ''} in {account.name}:"

    def route(move: Move) -> str:
        return f" [{_in(move.before)} → {_in(move.after)}]"

    removed = (
        Thing(
            key=move.id,
            label=f"the mail {move.label}",
            names=(move.id, move.label.rpartition(",")[0]),
        )
        for move in (moves if to and to.role in ("trash", "junk") else ())
    )
    facts = Facts(
        items=bulk.items(moves, route),
        places=(f"{account.name}/{to.name}",) if to else (),
        removes=tuple(removed),
    )
    return Change(
        summary=f"{verb} {bulk.named(moves)}" if verb else f"Move {bulk.named(moves)} {where}",
        preview=bulk.preview(heading, moves, route),
        parts=(account.part("file", bulk.target(moves), payload=payload, facts=facts),),
        warnings=(_AS_SENT,) * bool(to and to.role == "sent"),
    )


def settle(account: Account, part: Part, sync: Sync, *, act: bool) -> Receipt:
    moves = bulk.approved(part, "moves", Move)
    everything = all_mail.name if (all_mail := account.special("all")) else None
    folders = {name for move in moves for name in (*move.before, *move.after, everything) if name}

    def look() -> None:
        sync.catch_up(folders, len(moves))

    def copies() -> dict[str, list[Copy]]:
        return messages.copies(account.mailbox, (move.id for move in moves))

    # The trash takes off every label, so an undo has to know them all.
    sync.catch_up(folders, len(moves), everywhere=bool(everything and part.payload["strips"]))
    attempt, ours, first = bulk.Attempt(), moves, copies()
    if act:
        # A copy that came after the preview was not approved, so even their number counts.
        ready = {m.id: first[m.id] for m in moves if first[m.id] and filed(first[m.id]) == m.before}
        sure = bulk.confirmed(sync, ready)
        ours = [move for move in moves if move.id in sure]
        make = part.payload.get("make")
        if ours and make and not account.mailbox.has(make):
            sync.store.create(make)
        tried: set[tuple[str, tuple[str, ...]]] = set()
        lags = list(_LAG_SECONDS)
        while ours and not attempt.error:
            stepped = len(tried)
            attempt.act(partial(_step, sync, ours, copies(), everything, tried))
            if len(tried) == stepped:
                now = copies()
                if not lags or all(_is_in(now[move.id], move.after) for move in ours):
                    break
                time.sleep(lags.pop(0))
            attempt.read_back(look)
    now = copies()
    # A message that is already where it should go needs nothing, and gets no undo.
    there = [move for move in moves if _is_in(now[move.id], move.after)]
    back = [
        move.model_copy(update={"before": filed(now[move.id]), "after": move.before})
        for move in ours
        if now[move.id]
        and not _is_in(now[move.id], move.before)
        and set(filed(now[move.id])) <= {*move.before, *move.after}
    ]
    if (lost := sum(not now[move.id] for move in ours)) and not attempt.error:
        unseen = f"{lost:,} of those cannot be found again; look for them in a mail program."
        attempt.error, attempt.unclear = EquerryError("not_found", unseen), not back
    stale = {move.id for move in moves} - {move.id for move in (*ours, *there)}
    did = f"Moved {bulk.named(there)} {part.payload['where']}."
    if there and not back:
        did = f"{bulk.named(there)} had been moved {part.payload['where']} already."
    inverse = change(account, back, None) if back else None
    return attempt.receipt(did, len(there), len(moves), inverse, stale=len(stale))


def _step(
    sync: Sync,
    moves: Sequence[Move],
    now: dict[str, list[Copy]],
    everything: str | None,
    tried: set[tuple[str, tuple[str, ...]]],
) -> None:
    """Take each message one step on, but never twice from the same state."""
    steps: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
    for move in moves:
        state = move.id, filed(now[move.id])
        if state not in tried and (step := _next(now[move.id], move.after, everything)):
            verb, copy, to = step
            if verb != "remove" or _is_leftover(sync, move, copy, now[move.id]):
                tried.add(state)
                steps[verb, copy.folder, to][copy.key] = move.id
    for (verb, folder, to), ids in steps.items():
        if verb == "move":
            moved = sync.store.move(folder, list(ids), to)
            sync.promised[to] |= {new: ids[old] for old, new in moved.items()}
        elif verb == "copy":
            sync.store.copy(folder, list(ids), to)
        else:
            sync.store.remove(folder, list(ids))


def _is_leftover(sync: Sync, move: Move, spare: Copy, copies: list[Copy]) -> bool:
    """Whether a copy is what remains of a move that was cut short before its delete. Only the undo
    of such a move asks for fewer copies, and another must have the very same bytes."""
    if len(move.before) <= len(move.after):
        return False
    kept = next(copy for copy in copies if copy.folder in move.after)
    return sync.store.whole(*spare[:2]) == (sync.store.whole(*kept[:2]) or False)


def _next(
    copies: list[Copy], wanted: tuple[str, ...], everything: str | None
) -> tuple[str, Copy, str] | None:
    has = Counter(filed(copies))
    # The inbox comes first: out of Gmail's trash, the first step decides where a message lands.
    surplus, lacking = (
        sorted(names, key=lambda name: name.upper() != "INBOX")
        for names in (has - Counter(wanted), Counter(wanted) - has)
    )
    spare = next((copy for name in surplus for copy in copies if copy.folder == name), None)
    if spare and lacking:
        return "move", spare, lacking[0]
    if copies and (absent := [name for name in lacking if name not in has]):
        return "copy", next((c for c in copies if c.role == "all"), copies[0]), absent[0]
    if spare and spare.folder not in wanted:
        if everything:
            return "move", spare, everything
        if has.keys() & set(wanted):
            return "remove", spare, ""
    return None


def _is_in(copies: Sequence[Copy], folders: tuple[str, ...]) -> bool:
    return bool(copies) and set(filed(copies)) == set(folders)


def _in(folders: tuple[str, ...]) -> str:
    return one_line(", ".join(dict.fromkeys(folders)), 200) or "archived"
