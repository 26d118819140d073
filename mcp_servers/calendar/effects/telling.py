"""Who is told of an edit, and how: by the calendar's server, by mail, or not at all."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import tzinfo

from capabilities.addresses import envelope_form
from capabilities.changes import Part
from capabilities.grants import Sender
from capabilities.text import one_line
from mcp_servers.calendar.account import Me
from mcp_servers.calendar.effects import itip, letters
from mcp_servers.calendar.effects.edit import Edit, Write
from mcp_servers.kit.ical import entries, reading
from mcp_servers.kit.ical.entries import Attendee
from mcp_servers.kit.ical.series import Series


@dataclass
class Told:
    by_server: list[str] = field(default_factory=list)
    mails: list[Part] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.by_server or self.mails)


def of(edit: Edit, me_on: Callable[[str], Me], senders: tuple[Sender, ...], home: tzinfo) -> Told:
    served = (
        each for write in edit.writes for each in by_server(write, me_on(write.account), home)
    )
    told = Told(list(dict.fromkeys(served)))
    if told.by_server:
        told.lines.append(f"Told by the calendar's server: {one_line(', '.join(told.by_server))}")
    handled, left_out = {each.lower() for each in told.by_server}, []
    for notice in _notices(edit, me_on, home) if not edit.quiet else ():
        people = [each for each in notice.to if each.key not in handled]
        usable = {each.address: _by_mail(each) if senders else None for each in people}
        left_out += [address for address, form in usable.items() if not form]
        if to := list(filter(None, usable.values())):
            mail = letters.part(notice, to, senders, edit.writes[0].url, edit.comment)
            told.mails.append(mail)
            sender, kind = mail.payload["sender"], letters.kind(notice).lower()
            told.lines.append(f"Told by mail from {sender} ({kind}): {', '.join(to)}")
    if edit.comment and told.mails:
        told.lines.append(f"With the comment: {one_line(edit.comment)}")
    elif edit.comment:
        told.warnings.append("The comment is not passed on, as no mail of yours goes out.")
    if left_out:
        why = "" if senders else " The server does not do that, and no mail account may send."
        told.warnings.append(f"Not told: {one_line(', '.join(dict.fromkeys(left_out)))}.{why}")
    return told


def _notices(edit: Edit, me_on: Callable[[str], Me], home: tzinfo) -> Iterator[itip.Notice]:
    """By UID, since a move between calendars is two writes of one event."""
    events: dict[str, tuple[Series | None, Series | None, str]] = {}
    for write in edit.writes:
        old, new = (_series(text, home) for text in (edit.asked or write.old, write.new))
        if either := new or old:
            uid = either.lead.component.text("UID")
            was, now, account = events.get(uid, (None, None, write.account))
            events[uid] = was or old, now or new, account
    for old, new, account in events.values():
        yield from itip.notices(old, new, me_on(account), restoring=edit.undoing)


def by_server(write: Write, me: Me, home: tzinfo) -> list[str]:
    """Those whom a server that schedules may tell. Which changes it keeps quiet is up to it."""
    if not me.scheduled:
        return []
    texts = filter(None, (write.old, write.new))
    events = [each for text in texts for each in reading.calendar(text).inside(*reading.ITEMS)]
    organiser = next(filter(None, map(entries.organiser, events)), None)
    guests = [each for event in events for each in entries.attendees(event)]
    if not organiser or (me.owns(organiser) and not me.is_scheduled(organiser)):
        return []
    mine = [each for each in guests if me.owns(each)]
    if mine and not me.owns(organiser):
        old, new = (_series(text, home) for text in (write.old, write.new))
        answers = not (old or new) or any(itip.notices(old, new, me)) or not old
        return [organiser.address] * (
            answers and me.is_scheduled(mine[0]) and _is_servers(organiser)
        )
    # In a calendar shared with the owner, the server acts for the one who shared it.
    return [each.address for each in guests if not me.owns(each) and _is_servers(each)]


def _is_servers(person: Attendee) -> bool:
    return person.line.parameters.get("SCHEDULE-AGENT", "SERVER").upper() == "SERVER"


def _by_mail(person: Attendee) -> str | None:
    silent = person.line.parameters.get("SCHEDULE-AGENT", "").upper() == "NONE"
    return None if silent else envelope_form(person.address)


def _series(text: str | None, home: tzinfo) -> Series | None:
    with suppress(ValueError, OverflowError):
        if text and (series := Series.read(text, home)).lead.component.name == "VEVENT":
            return series
    return None
