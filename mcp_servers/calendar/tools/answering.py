"""Answering an invitation: one that is in the calendar, or one that came by mail."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from capabilities.changes import Change
from capabilities.errors import EquerryError
from mcp_servers.calendar.account import Me
from mcp_servers.calendar.accounts import Place
from mcp_servers.calendar.copy import bundles
from mcp_servers.calendar.edits import occurrences
from mcp_servers.calendar.edits.revising import Extent
from mcp_servers.calendar.effects import cards
from mcp_servers.calendar.effects.edit import Edit, Shown, Write
from mcp_servers.calendar.remote.published import File
from mcp_servers.calendar.server import CalendarServer
from mcp_servers.calendar.tools import arguments as a
from mcp_servers.calendar.tools import targets
from mcp_servers.calendar.tools.clashes import Clashes
from mcp_servers.calendar.tools.targets import Target
from mcp_servers.kit.ical import entries, revisions
from mcp_servers.kit.ical.lines import Component
from mcp_servers.kit.ical.series import Occurrence, Series
from mcp_servers.kit.tools import Call, Toolbox, about

_WORDS = {"accepted": "accept|yes", "declined": "declin|no$|reject", "tentative": "tentativ|maybe"}

toolbox = Toolbox()


def _answer(value: Any) -> Any:
    return next((name for name, cue in _WORDS.items() if re.match(cue, str(value).lower())), value)


Reply = Annotated[
    Literal["accepted", "declined", "tentative"], BeforeValidator(_answer), about("The answer")
]
Comment = Annotated[str, about("A few words for the organiser", max_length=2000)]


@toolbox.tool(
    "change",
    "Answer an invitation",
    cues=a.ANSWERING_CUES,
    examples=a.after_search("Accept the invitation to the budget review.", "budget review"),
)
def calendar_respond(
    server: CalendarServer,
    call: Call,
    id: a.Ids,
    answer: Reply,
    comment: Comment = "",
    scope: a.Scope = "occurrence",
    calendar: a.CalendarName = None,
) -> Change:
    """Accept or decline invitations in the calendar that were found before."""
    chosen = targets.to_change(server, call, id, calendar)
    clashes = Clashes(server, call, targets.ids_in(id))
    edits = [
        _answered(server, clashes, target, target.read(server.zone, to_change=True), answer, scope)
        for target in chosen
    ]
    return _change(clashes, edits, answer, comment)


@toolbox.tool(
    "change",
    "Answer a mailed invitation",
    mail_arguments=("id",),
    cues=("invit",),
    examples={"Accept the invitation that Noor mailed.": {"first": "mail_search", "query": "Noor"}},
)
def calendar_respond_to_mail(
    server: CalendarServer,
    call: Call,
    id: Annotated[str, about("The id of the mail, from mail_search", copies="id", max_length=100)],
    answer: Reply,
    comment: Comment = "",
    calendar: a.CalendarName = None,
) -> Change:
    """Accept or decline an invitation that came by mail, and put it in the calendar."""
    bundle, series = _invitation(server, server.blobs.get(call.files[id].blob).decode())
    held = [
        item.id
        for account in server.accounts.current(call)
        for item in account.copy.with_uid(bundle.uid)
        if account.name in call.scope.change and item.kind == "VEVENT"
    ]
    clashes = Clashes(server, call, held)
    if held:
        (target,) = targets.to_change(server, call, held[0], None)
        if not series.master:
            target.slots = sorted(series.overrides)
        series = _merged(target.read(server.zone, to_change=True), series)
        edit = _answered(server, clashes, target, series, answer, "occurrence")
    else:
        edit = _added(
            server, clashes, server.accounts.destination(call, calendar, "VEVENT"), series, answer
        )
    return _change(clashes, [edit], answer, comment)


def _invitation(server: CalendarServer, text: str) -> tuple[bundles.Bundle, Series]:
    found = [each for each in bundles.of([File("", "", text)]) if each.calendar.inside("VEVENT")]
    try:
        if len(found) != 1:
            raise ValueError("it does not invite to one event")
        series = found[0].storable(server.zone)
        if not next(series.between(), None):
            raise ValueError("the event is cancelled")
    except (ValueError, OverflowError) as error:
        raise EquerryError(
            "invalid_state", f"That mail cannot be answered: {error}. Read it."
        ) from None
    return found[0], series


def _merged(held: Series, mailed: Series) -> Series:
    """Anyone can write a mail, so it updates only an event of the same organiser."""
    organisers = {
        (person := entries.organiser(each.lead.component)) and person.key for each in (held, mailed)
    }
    if len(organisers) > 1:
        raise EquerryError(
            "invalid_state",
            "The calendar has that event from another organiser. Check who sent the mail.",
        )
    if (
        revisions.sequence(mailed.calendar) <= revisions.sequence(held.calendar)
        and (held.master or not mailed.master)
        and mailed.overrides.keys() <= held.overrides.keys()
    ):
        return held
    if mailed.master:
        mailed.master.component.children = held.lead.component.inside("VALARM")
        return mailed
    for slot, entry in mailed.overrides.items():
        if slot in held.overrides:
            held.calendar.remove(held.overrides[slot].component)
        held.calendar.children.append(entry.component)
    known = [zone.text("TZID") for zone in held.calendar.inside("VTIMEZONE")]
    held.calendar.children[:0] = [
        z for z in mailed.calendar.inside("VTIMEZONE") if z.text("TZID") not in known
    ]
    return Series(held.calendar, held.clocks.home)


def _answered(
    server: CalendarServer,
    clashes: Clashes,
    target: Target,
    series: Series,
    answer: str,
    scope: Extent,
) -> Edit:
    if scope == "following":
        raise EquerryError("invalid_argument", "An answer is for single occurrences or the series.")
    me, name = server.accounts.me(target.place.account.name), target.place.calendar.name
    alone, stored = bool(target.slots) and scope == "occurrence", target.read(server.zone)
    found = [
        each.occurrence
        for each in target.found(series, target.slots if alone else target.slots[:1], server.now())
    ]
    changing = (
        [occurrences.singled_out(series, each) for each in found]
        if alone
        else [e.component for e in series.entries]
    )
    _put(changing, me, answer)
    after, shown = Series(series.calendar, server.zone), []
    extent = cards.EXTENTS["occurrence" if alone else "series"] * series.repeats
    for each in found:
        old, new = (_same(server, one, each) for one in (stored, after))
        remarks = (
            clashes.remarks([new] if alone else after.between(new.begins))
            if answer != "declined"
            else ()
        )
        before, now = (
            cards.of_event(s, o, name, rule=not alone) for s, o in ((stored, old), (after, new))
        )
        shown.append(Shown(before=before, after=now, extent=extent, remarks=remarks))
    return Edit(writes=(target.write(after.calendar),), shown=tuple(shown))


def _same(server: CalendarServer, series: Series, occurrence: Occurrence) -> Occurrence:
    slot = occurrence.slot
    found = series.at(slot) if slot is not None else None
    return found or series.nearest(server.now().timestamp()) or occurrence


def _added(
    server: CalendarServer, clashes: Clashes, place: Place, series: Series, answer: str
) -> Edit:
    me = server.accounts.me(place.account.name)
    _put([entry.component for entry in series.entries], me, answer)
    for entry in series.entries if me.scheduled else ():
        # The server has not seen the invitation, and servers differ on whether they would answer.
        if organiser := entries.organiser(entry.component):
            entry.component.put("ORGANIZER", organiser.line.having(SCHEDULE_AGENT="CLIENT"))
    focus = series.nearest(server.now().timestamp())
    assert focus
    remarks = clashes.remarks(series.between(focus.begins)) if answer != "declined" else ()
    shown = Shown(
        before=None, after=cards.of_event(series, focus, place.calendar.name), remarks=remarks
    )
    return Edit(writes=(Write.adding(place, series.calendar),), shown=(shown,))


def _put(components: list[Component], me: Me, answer: str) -> None:
    invited = [each for each in components if me.among(each) and not me.organises(each)]
    if not invited:
        raise EquerryError(
            "invalid_state",
            "The owner is not invited to that under a known address. If they are under another, "
            "they can pass it as --address when they add the calendar.",
        )
    for component in invited:
        component.put(
            "ATTENDEE",
            *(
                each.line.having(PARTSTAT=answer.upper(), RSVP=None) if me.owns(each) else each.line
                for each in entries.attendees(component)
            ),
        )


def _change(clashes: Clashes, edits: list[Edit], answer: str, comment: str) -> Change:
    edits = [edit for edit in edits if any(each.before != each.after for each in edit.shown)]
    if not edits:
        raise EquerryError("already_done", f"The answer is {answer} already. See calendar_read.")
    return clashes.change([edit.model_copy(update={"comment": comment}) for edit in edits])
