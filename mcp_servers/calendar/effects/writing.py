"""Carries out one edit: rereads, compares, writes on condition, and reads back."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from itertools import islice
from typing import Any

from capabilities.changes import Outcome, Part, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from mcp_servers.calendar.account import Me
from mcp_servers.calendar.accounts import Accounts
from mcp_servers.calendar.effects import cards, itip, proposal
from mcp_servers.calendar.effects.edit import Edit, Shown, Write
from mcp_servers.calendar.effects.proposal import version
from mcp_servers.calendar.remote import dav
from mcp_servers.calendar.remote.session import Silent
from mcp_servers.kit.ical import entries, reading, revisions, times
from mcp_servers.kit.ical.series import Series

_STALE = "The event has changed since the preview, so it was left alone. Look at it again."


@dataclass
class _Step:
    write: Write
    # What was there, and what is there now.
    before: str | None
    after: str | None = None
    revision: int = 0
    # Whether the server said yes, and the ETag that it then gave.
    taken: bool = False
    etag: str = ""


def apply(accounts: Accounts, scope: Scope, edit: Edit) -> Receipt:
    found = [_read(accounts, write) for write in edit.writes]
    if any(
        version(f and f.text) != version(w.old) for w, f in zip(edit.writes, found, strict=True)
    ):
        return Receipt(status="stale", text=_STALE)
    steps: list[_Step] = []
    failure: tuple[Outcome, str] = "failed", ""
    for write, stored in zip(edit.writes, found, strict=True):
        steps.append(step := _Step(write, stored and stored.text))
        text, step.revision = _revised(step.before, write.new, accounts.me(write.account))
        try:
            reply = dav.write(accounts[write.account].session, write.url, stored, text)
        except EquerryError as error:
            failure = "unknown" if isinstance(error, Silent) else "failed", error.message
            break
        step.taken, step.etag = 200 <= reply.status < 300, reply.headers.get("ETag", "")
        if not step.taken:
            cause = f"{dav.refusal(reply)}. Check that you may change this in that calendar."
            moved = reply.status == 412 and _has_moved(accounts, step)
            failure = ("stale", _STALE) if moved else ("failed", cause)
            # A server that fails halfway may have stored it all the same.
            if reply.status < 500:
                steps.pop()
            break
    return _receipt(accounts, scope, edit, steps, *failure)


def check(accounts: Accounts, scope: Scope, edit: Edit) -> Receipt:
    steps = [_Step(write, write.old) for write in edit.writes]
    return _receipt(accounts, scope, edit, steps, "failed", "It was interrupted; ask for it again.")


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


def _read(accounts: Accounts, write: Write) -> dav.Stored | None:
    account = accounts[write.account]
    if not account.copy.calendars():
        account.follower.now()
    if all(each.url != write.calendar for each in account.copy.calendars()):
        raise EquerryError("not_found", "That calendar is no longer there. Ask for it anew.")
    return account.pull.read(write.calendar, write.url)


def _has_moved(accounts: Accounts, step: _Step) -> bool:
    with suppress(EquerryError):
        stored = _read(accounts, step.write)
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
    number += ours and len({revisions.version(each, itip.UNANSWERED) for each in (was, now)}) > 1
    for event in events:
        event.put("DTSTAMP", times.stamp("DTSTAMP"))
        event.put("LAST-MODIFIED", times.stamp("LAST-MODIFIED"))
        if number:
            event.set("SEQUENCE", str(number))
    return now.written(), number


def _receipt(
    accounts: Accounts, scope: Scope, edit: Edit, steps: list[_Step], status: Outcome, cause: str
) -> Receipt:
    done, remarks = [], []
    for step in steps:
        try:
            stored = _read(accounts, step.write)
        except EquerryError as error:
            return Receipt(status="unknown", text=f"It could not be read back. {error.message}")
        step.after, wanted = stored and stored.text, step.write.new
        if version(step.after) == version(step.before) and version(wanted) != version(step.before):
            cause = "The server said yes, but kept what it had." if step.taken else cause
            break
        alike = _outline(step.after, accounts.zone) == _outline(wanted, accounts.zone)
        if not (alike or (step.taken and step.after and wanted)):
            return Receipt(
                status="unknown",
                text=f"The event is neither as it was nor as asked. {cause}".strip(),
            )
        if not alike:
            remarks.append("The server has it otherwise than it was written; look at it.")
        if stored and step.etag and step.etag != stored.etag and not alike:
            # Someone was quicker than the reading back. An undo must not take their edit with it.
            step.after = wanted
        done.append(step)
        remarks += _untold(step.after)
    if not done:
        lead = {"failed": "The calendar is unchanged. ", "unknown": "It may yet take effect. "}
        return Receipt(status=status, text=lead.get(status, "") + cause)
    back = proposal.change(accounts, scope, [_inverse(edit, done)])
    if len(done) < len(edit.writes):
        title = cards.title(edit.shown[0].after or {})
        text = f"Only half was done, so “{title}” may be there twice. {cause} Undo takes that back."
        return Receipt(
            status="unknown" if status == "unknown" else "partial", text=text, inverse=back
        )
    text = " ".join([*map(_said, edit.shown), *remarks])
    return Receipt(status="done", text=text, output=_output(accounts, done), inverse=back)


def _outline(text: str | None, home: tzinfo) -> Any:
    """What the owner would notice, in a form that outlasts a server's rewriting."""
    if text is None:
        return None
    calendar = reading.calendar(text)
    said = sorted(
        (
            each.text("SUMMARY"),
            each.text("LOCATION"),
            each.word("STATUS") in ("COMPLETED", "CANCELLED"),
        )
        for each in calendar.inside(*reading.ITEMS)
    )
    with suppress(ValueError, OverflowError):
        series = Series(calendar, home)
        spans = sorted((entry.start.second, entry.length.total) for entry in series.entries)
        first = [(o.begins, o.ends) for o in islice(series.between(), 100)]
        return said, spans, first, len(series.excluded | series.excluded_days)
    return said


def _untold(text: str | None) -> list[str]:
    """A server notes on each person how telling them went."""
    failed = {
        person.address: None
        for event in reading.calendar(text or "").inside(*reading.ITEMS)
        for person in (entries.organiser(event), *entries.attendees(event))
        if person and person.line.parameters.get("SCHEDULE-STATUS", "1")[:1] in ("3", "5")
    }
    return [f"The server could not tell {', '.join(failed)}; tell them yourself."] * bool(failed)


def _inverse(edit: Edit, done: list[_Step]) -> Edit:
    writes = []
    for step in reversed(done):
        before = step.before
        if before and not step.after and "ATTENDEE" in before:
            # The cancellation took the next number.
            calendar = reading.calendar(before)
            for event in calendar.inside(*reading.ITEMS) if step.revision else ():
                event.set("SEQUENCE", str(step.revision + 1))
            before = calendar.written()
        writes.append(step.write.model_copy(update={"old": step.after, "new": before}))
    shown = (Shown(before=each.after, after=each.before, extent=each.extent) for each in edit.shown)
    # Nobody was mailed about an edit that stopped halfway.
    quiet = edit.quiet or len(done) < len(edit.writes)
    return Edit(writes=tuple(writes), shown=tuple(shown), quiet=quiet)


def _said(shown: Shown) -> str:
    card = shown.after or shown.before or {}
    did = (
        "Removed “{}” from {}"
        if not shown.after
        else "Changed “{}” in {}"
        if shown.before
        else "Added “{}” to {}"
    )
    return (
        ": ".join(
            filter(None, (did.format(cards.title(card), card["Calendar"]), cards.gist(shown)))
        )
        + "."
    )


def _output(accounts: Accounts, done: list[_Step]) -> dict[str, Any]:
    """The id of what was written, and for the mails that follow, its revision by UID."""
    output: dict[str, Any] = {}
    for step in done:
        write = step.write
        if write.new:
            output.setdefault("id", accounts[write.account].copy.id_of(write.url))
        events = reading.calendar(write.new or write.old or "").inside(*reading.ITEMS)
        if step.revision and "ATTENDEE" in f"{write.old}{write.new}".upper():
            output.setdefault("revisions", {})[events[0].text("UID")] = step.revision
    return output
