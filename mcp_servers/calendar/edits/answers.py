"""The owner's answer in an invitation, and an organiser's update to one that is held."""

from capabilities.errors import EquerryError
from mcp_servers.calendar.account import Me
from mcp_servers.kit.ical import entries
from mcp_servers.kit.ical.entries import Entry
from mcp_servers.kit.ical.lines import Component
from mcp_servers.kit.ical.series import Series


def put(components: list[Component], me: Me, answer: str) -> bool:
    """Returns whether any had another answer."""
    invited = [each for each in components if me.among(each) and not me.organises(each)]
    if not invited:
        raise EquerryError(
            "invalid_state",
            "The owner is not invited to that under a known address. If they are under another, "
            "they can pass it as --address when they add the calendar.",
        )
    differs = False
    for component in invited:
        guests = entries.attendees(component)
        differs |= any(me.owns(each) and each.answer != answer for each in guests)
        lines = (
            each.line.having(PARTSTAT=answer.upper(), RSVP=None) if me.owns(each) else each.line
            for each in guests
        )
        component.put("ATTENDEE", *lines)
    return differs


def updated(held: Series, mailed: Series, me: Me) -> Series | None:
    """The held event with what is newer in the mail, and that unanswered. None if nothing is.

    Anyone can write a mail, so it updates only an event of the same organiser.
    """
    people = (entries.organiser(each.lead.component) for each in (held, mailed))
    if len({person and person.key for person in people}) > 1:
        raise EquerryError(
            "invalid_state",
            "The calendar has that event from another organiser. Check who sent the mail.",
        )
    ahead = {
        slot: _ahead(entry, held.overrides.get(slot), held)
        for slot, entry in mailed.overrides.items()
    }
    whole = _ahead(mailed.master, held.master, held) if mailed.master else 0
    if whole < 0 or (not mailed.master and max(ahead.values()) < 0):
        raise EquerryError(
            "invalid_state",
            "The calendar has a later version than that mail. Use calendar_respond.",
        )
    newer = (
        mailed.entries if whole else [mailed.overrides[slot] for slot in ahead if ahead[slot] > 0]
    )
    if not newer:
        return None
    put([entry.component for entry in newer], me, "needs-action")
    for entry in newer:
        entry.component.children = held.lead.component.inside("VALARM")
    if whole:
        return Series(mailed.calendar, held.clocks.home)
    for slot in held.overrides.keys() & {slot for slot in ahead if ahead[slot] > 0}:
        held.calendar.remove(held.overrides[slot].component)
    known = [zone.text("TZID") for zone in held.calendar.inside("VTIMEZONE")]
    zones = [each for each in mailed.calendar.inside("VTIMEZONE") if each.text("TZID") not in known]
    held.calendar.children = [*zones, *held.calendar.children, *(e.component for e in newer)]
    return Series(held.calendar, held.clocks.home)


def _ahead(mailed: Entry, own: Entry | None, held: Series) -> float:
    """By how many revisions. What is not held yet is ahead of a series with the same number."""
    number = mailed.component.number("SEQUENCE")
    base = own or held.master
    return number - (base.component.number("SEQUENCE") if base else -1) + 0.5 * (own is None)
