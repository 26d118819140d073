"""Carries out one edit: rereads, compares, and writes on condition."""

from contextlib import suppress
from datetime import tzinfo

from capabilities.changes import Outcome, Part, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from mcp_servers.calendar.account import Me
from mcp_servers.calendar.accounts import Accounts
from mcp_servers.calendar.edits import fields
from mcp_servers.calendar.effects import cards, itip
from mcp_servers.calendar.effects.edit import Edit, Shown, Write
from mcp_servers.calendar.effects.proposal import version
from mcp_servers.calendar.effects.receipts import Step, read_back
from mcp_servers.calendar.remote import dav
from mcp_servers.calendar.remote.session import Silent
from mcp_servers.kit.ical import reading, revisions, times
from mcp_servers.kit.ical.series import Series

_STALE = "The event has changed since the preview, so it was left alone. Look at it again."
_ADVICE = "Check that you may change this in that calendar."
_AS_GUEST = "It lets a guest do no more than answer for the whole event. Write to the organiser."


def apply(accounts: Accounts, scope: Scope, edit: Edit) -> Receipt:
    found = [accounts[write.account].read(write.calendar, write.url) for write in edit.writes]
    writes = [
        _current(w, f and f.text, edit.undoing) for w, f in zip(edit.writes, found, strict=True)
    ]
    if None in writes:
        return Receipt(status="stale", text=_STALE)
    steps: list[Step] = []
    failure: tuple[Outcome, str] = "failed", ""
    for write, stored in zip(filter(None, writes), found, strict=True):
        steps.append(step := Step(write, stored and stored.text))
        text, step.revision = _revised(step.before, write.new, accounts.me(write.account))
        try:
            reply = dav.write(accounts[write.account].session, write.url, stored, text)
        except EquerryError as error:
            failure = "unknown" if isinstance(error, Silent) else "failed", error.message
            break
        step.taken, step.etag = 200 <= reply.status < 300, reply.headers.get("ETag", "")
        if not step.taken:
            advice = _AS_GUEST if b"attendee" in reply.body else _ADVICE
            cause = f"{dav.refusal(reply)}. {advice}"
            moved = reply.status == 412 and _has_moved(accounts, step)
            failure = ("stale", _STALE) if moved else ("failed", cause)
            # A server that fails halfway may have stored it all the same.
            if reply.status < 500:
                steps.pop()
            break
    return read_back(accounts, scope, edit, steps, *failure)


def check(accounts: Accounts, scope: Scope, edit: Edit) -> Receipt:
    steps = [Step(write, write.old) for write in edit.writes]
    # The mails that follow, and the undo, need the numbers that `apply` would have told.
    for step in steps:
        _, step.revision = _revised(step.before, step.write.new, accounts.me(step.write.account))
    return read_back(
        accounts, scope, edit, steps, "failed", "It was interrupted; ask for it again."
    )


def edit_in(part: Part, home: tzinfo) -> Edit:
    """A `create` or `delete` part holds just the text of a single event."""
    if part.action == "write":
        return Edit(**part.payload)
    text, series = part.payload["text"], Series.read(part.payload["text"], home)
    card = cards.of_event(series, next(series.between()), part.payload["name"])
    old, new = (None, text) if part.action == "create" else (text, None)
    place = {"account": part.sources[0], "calendar": part.payload["url"].rstrip("/") + "/"}
    shown = Shown(before=old and card, after=new and card)
    return Edit(writes=(Write(**place, url=part.target, old=old, new=new),), shown=(shown,))


def _current(write: Write, stored: str | None, undoing: bool) -> Write | None:
    """None if the event has moved on. Guests' answers are no obstacle to an undo, and are kept."""
    if version(stored) == version(write.old):
        return write
    if not (undoing and stored and write.old):
        return None
    seen, now = reading.calendar(write.old), reading.calendar(stored)
    if revisions.differ(seen, now, revisions.BOOKKEEPING | itip.ANSWERS):
        return None
    new = write.new and fields.with_answers(reading.calendar(write.new), seen, now).written()
    return write.model_copy(update={"old": stored, "new": new})


def _has_moved(accounts: Accounts, step: Step) -> bool:
    with suppress(EquerryError):
        stored = accounts[step.write.account].read(step.write.calendar, step.write.url)
        return version(stored and stored.text) != version(step.before)
    return True


def _revised(old: str | None, new: str | None, me: Me) -> tuple[str | None, int]:
    """The text to store, and its revision number if the event is the owner's.

    That number only ever goes up, even in an undo, or guests' programs would ignore the change.
    """
    was, now = (reading.calendar(text or "") for text in (old, new))
    events = now.inside(*reading.ITEMS)
    ours = all(map(me.organises, events or was.inside(*reading.ITEMS)))
    number = max(revisions.sequence(was), revisions.sequence(now)) * ours
    if not (old and new):
        return new, number + (ours and not new)
    number += ours and revisions.differ(was, now, itip.UNANSWERED)
    for event in events:
        event.put("DTSTAMP", times.stamp("DTSTAMP"))
        event.put("LAST-MODIFIED", times.stamp("LAST-MODIFIED"))
        if number:
            event.set("SEQUENCE", str(number))
    return now.written(), number
