"""Reads an edit back from the server, says what became of it, and draws up its undo."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from itertools import islice
from typing import Any

from capabilities.changes import Outcome, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from capabilities.text import one_line
from mcp_servers.calendar.accounts import Accounts
from mcp_servers.calendar.effects import cards, proposal
from mcp_servers.calendar.effects.edit import Edit, Shown, Write
from mcp_servers.calendar.effects.proposal import version
from mcp_servers.kit import room
from mcp_servers.kit.ical import entries, reading
from mcp_servers.kit.ical.lines import Component
from mcp_servers.kit.ical.series import Series


@dataclass
class Step:
    write: Write
    # What was there, and what is there now.
    before: str | None
    after: str | None = None
    revision: int = 0
    # Whether the server said yes, and the ETag that it then gave.
    taken: bool = False
    etag: str = ""


def read_back(
    accounts: Accounts, scope: Scope, edit: Edit, steps: list[Step], status: Outcome, cause: str
) -> Receipt:
    done, remarks = [], []
    for step in steps:
        try:
            stored = accounts[step.write.account].read(step.write.calendar, step.write.url)
        except room.DiskFull:
            # The gate checks once there is room.
            raise
        except EquerryError as error:
            return Receipt(status="unknown", text=f"It could not be read back. {error.message}")
        step.after, wanted = stored and stored.text, step.write.new
        if version(step.after) == version(step.before) and version(wanted) != version(step.before):
            cause = "The server said yes, but kept what it had." if step.taken else cause
            break
        alike = _outline(step.after, accounts.zone) == _outline(wanted, accounts.zone)
        # Servers add alarms and reword guests, so those count only where it is in doubt whose
        # edit this is.
        same = alike and _details(step.after) == _details(wanted)
        if not (same or (step.taken and step.after and wanted)):
            said = f"The event is neither as it was nor as asked. {cause}"
            return Receipt(status="unknown", text=said.strip())
        if not alike:
            remarks.append("The server has it otherwise than it was written; look at it.")
        if stored and step.etag and step.etag != stored.etag and not same:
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


def _details(text: str | None) -> list[Any]:
    def of(event: Component) -> Any:
        guests = sorted((each.key, each.answer) for each in entries.attendees(event))
        free = event.word("TRANSP") == "TRANSPARENT"
        return event.text("DESCRIPTION"), guests, sorted(cards.alarms(event)), free

    return sorted(map(of, reading.calendar(text or "").inside(*reading.ITEMS)))


def _untold(text: str | None) -> list[str]:
    """A server notes on each person how telling them went."""
    failed = {
        person.address: None
        for event in reading.calendar(text or "").inside(*reading.ITEMS)
        for person in (entries.organiser(event), *entries.attendees(event))
        if person and person.line.parameters.get("SCHEDULE-STATUS", "1")[:1] in ("3", "5")
    }
    who = one_line(", ".join(failed))
    return [f"The server could not tell {who}; tell them yourself."] * bool(failed)


def _inverse(edit: Edit, done: list[Step]) -> Edit:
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
    # Nobody was mailed about an edit that stopped halfway, or awaits an answer to an older date.
    quiet = edit.quiet or len(done) < len(edit.writes) or bool(edit.asked)
    return Edit(writes=tuple(writes), shown=tuple(shown), quiet=quiet, undoing=True)


def _said(shown: Shown) -> str:
    did = "Changed “{}” in {}" if shown.before else "Added “{}” to {}"
    card = shown.after or shown.before or {}
    said = (did if shown.after else "Removed “{}” from {}").format(
        cards.title(card), card["Calendar"]
    )
    return ": ".join(filter(None, (said, cards.gist(shown)))) + "."


def _output(accounts: Accounts, done: list[Step]) -> dict[str, Any]:
    """The id of what was written, and for the mails that follow, its revision by UID."""
    output: dict[str, Any] = {}
    for step in done:
        write = step.write
        if write.new:
            output.setdefault("id", accounts[write.account].copy.id_of(write.url))
        events = reading.calendar(write.new or write.old or "").inside(*reading.ITEMS)
        if events and "ATTENDEE" in f"{write.old}{write.new}".upper():
            output.setdefault("revisions", {}).setdefault(events[0].text("UID"), step.revision)
    return output
