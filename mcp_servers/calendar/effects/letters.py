"""A notice as a mail (RFC 6047), for the mail server to send."""

from email.utils import make_msgid

from capabilities.addresses import envelope_form, is_among
from capabilities.changes import Part
from capabilities.grants import Sender
from capabilities.text import one_line
from mcp_servers.calendar.edits.occurrences import RECURRENCE
from mcp_servers.calendar.effects import cards
from mcp_servers.calendar.effects.itip import Notice
from mcp_servers.kit.ical import entries
from mcp_servers.kit.ical.entries import Entry
from mcp_servers.kit.ical.lines import Component, Line, calendar_of
from mcp_servers.kit.ical.series import Occurrence

_ANSWERS = {"accepted": "Accepted", "declined": "Declined", "tentative": "Tentatively accepted"}
# Only what the preview shows goes out: the rest of the owner's copy may be private.
_NAMING = {"UID", "RECURRENCE-ID", "SEQUENCE", "ORGANIZER", "ATTENDEE", "SUMMARY"}
_NAMING |= {"DTSTART", "DTEND", "DURATION"}
_INVITING = {*_NAMING, *RECURRENCE, "LOCATION", "DESCRIPTION", "URL", "CONFERENCE", "STATUS"}


def sender_for(notice: Notice, senders: tuple[Sender, ...]) -> tuple[Sender, str]:
    """The account that has the owner's address in this event, or else the first."""
    event = notice.events[0]
    me = entries.attendees(event)[0] if notice.method == "REPLY" else entries.organiser(event)
    address = me and envelope_form(me.address)
    for sender in senders:
        if address and is_among(address, set(map(str.lower, sender.addresses))):
            return sender, address
    return senders[0], senders[0].addresses[0]


def kind(notice: Notice) -> str:
    if notice.method == "REPLY":
        return _ANSWERS.get(entries.attendees(notice.events[0])[0].answer, "Answer withdrawn")
    if notice.method == "CANCEL":
        return "Cancelled"
    return "Updated invitation" if notice.known else "Invitation"


def part(
    notice: Notice, to: list[str], senders: tuple[Sender, ...], after: str, comment: str
) -> Part:
    account, address = sender_for(notice, senders)
    events = [_public(event, notice, address, comment) for event in notice.events]
    calendar = calendar_of(*notice.series.calendar.inside("VTIMEZONE"), *events)
    calendar.set("METHOD", notice.method)
    first = Entry(notice.events[0], notice.series.clocks)
    shown = Occurrence.of(first, None, first.start, first.length)
    single = bool(first.component.get("RECURRENCE-ID"))
    card = cards.of_event(notice.series, shown, "", rule=not single)
    lines = [f"{label}: {card[label]}" for label in ("When", "Repeats", "Where") if label in card]
    if single:
        more = len(events) - 1
        lines.append("This is about that occurrence" + (f" and {more} more." if more else " only."))
    subject = one_line(f"{kind(notice)}: {card['Event']}", 200)
    notes = card.get("Notes", "") if notice.method == "REQUEST" else comment
    return Part(
        server="mail",
        action="invite",
        sources=(account.source,),
        account=account.identity,
        target=make_msgid(domain=(envelope_form(address) or "@invalid").rpartition("@")[2]),
        payload={
            "sender": address,
            "subject": subject,
            "body": "\n\n".join(filter(None, (subject, "\n".join(lines), notes))),
            "calendar": calendar.written(),
        },
        recipients=tuple(to),
        undoable=False,
        after=after,
    )


def _public(event: Component, notice: Notice, sender: str, comment: str) -> Component:
    """Without the owner's alarms, or what was meant for their server."""
    lines = [
        line.having(SCHEDULE_STATUS=None, SCHEDULE_AGENT=None, SCHEDULE_FORCE_SEND=None)
        if line.name in ("ATTENDEE", "ORGANIZER")
        else line
        for line in event.lines
        if line.name in (_INVITING if notice.method == "REQUEST" else _NAMING)
    ]
    public = Component(event.name, lines)
    if not entries.organiser(public):
        public.set("ORGANIZER", f"mailto:{sender}")
    if notice.method == "CANCEL":
        public.put("ATTENDEE", *(Line.of("ATTENDEE", each.line.value) for each in notice.to))
        # Without this line it means only that these people are no longer invited.
        public.lines += [Line.of("STATUS", "CANCELLED")] * notice.for_all
    public.lines += [Line.saying("COMMENT", comment)] * bool(comment)
    return public
