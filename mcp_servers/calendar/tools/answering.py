"""Answering an invitation: one that is in the calendar, or one that came by mail."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.text import one_line
from mcp_servers.calendar.accounts import Place
from mcp_servers.calendar.copy import bundles
from mcp_servers.calendar.edits import answers, occurrences
from mcp_servers.calendar.edits.revising import Extent
from mcp_servers.calendar.effects import cards
from mcp_servers.calendar.effects.edit import Edit, Shown, Write
from mcp_servers.calendar.remote.published import File
from mcp_servers.calendar.server import CalendarServer
from mcp_servers.calendar.tools import arguments as a
from mcp_servers.calendar.tools import targets
from mcp_servers.calendar.tools.clashes import Clashes
from mcp_servers.calendar.tools.targets import Target
from mcp_servers.kit.ical import entries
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


@toolbox.tool("change", "Answer an invitation", outward=True, cues=a.ANSWERING_CUES)
def calendar_respond(
    server: CalendarServer,
    call: Call,
    id: a.Ids,
    answer: Reply,
    comment: Comment = "",
    scope: a.Scope = None,
    calendar: a.CalendarName = None,
) -> Change:
    """Accept or decline invitations in the calendar that were found before."""
    chosen = targets.to_change(server, call, id, calendar)
    clashes = Clashes(server, call, targets.ids_in(id))
    edits = [
        _answered(server, clashes, target, answer, target.reach(scope, server.now()))
        for target in chosen
    ]
    return _change(clashes, edits, answer, comment)


@toolbox.tool(
    "change", "Answer a mailed invitation", outward=True, mail_arguments=("id",), cues=("invit",)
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
        if call.scope.reaches("change", account.name, item.calendar) and item.kind == "VEVENT"
    ]
    clashes = Clashes(server, call, held)
    organiser, sender = entries.organiser(series.lead.component), call.files[id].sender or ""
    if organiser and sender.lower() != organiser.key:
        said = f"The mail is from {sender}, but names {organiser.address} as the organiser."
        clashes.warnings.append(one_line(said))
    if held:
        (target,) = targets.to_change(server, call, held[0], None)
        target.slots = [] if series.master else sorted(series.overrides)
        me = server.accounts.me(target.place.account.name)
        newer = answers.updated(target.read(server.zone, to_change=True), series, me)
        edit = _answered(server, clashes, target, answer, target.reach(None, server.now()), newer)
    else:
        place = server.accounts.destination(call, calendar, "VEVENT")
        edit = _added(server, clashes, place, series, answer)
    return _change(clashes, [edit], answer, comment)


def _invitation(server: CalendarServer, text: str) -> tuple[bundles.Bundle, Series]:
    found = [each for each in bundles.of([File("", "", text)]) if each.calendar.inside("VEVENT")]
    try:
        if len(found) != 1:
            raise ValueError("it is a cancellation, an answer, or about several events")
        series = found[0].storable(server.zone)
        if not next(series.between(), None):
            raise ValueError("the event is cancelled")
    except (ValueError, OverflowError) as error:
        raise EquerryError(
            "invalid_state", f"That mail cannot be answered: {error}. Read it."
        ) from None
    return found[0], series


def _answered(
    server: CalendarServer,
    clashes: Clashes,
    target: Target,
    answer: str,
    scope: Extent,
    newer: Series | None = None,
) -> Edit | None:
    """None if that is the answer already. `newer` takes the place of what is held."""
    if scope == "following":
        raise EquerryError("invalid_argument", "An answer is for single occurrences or the series.")
    me, name = server.accounts.me(target.place.account.name), target.place.calendar.name
    series, alone = newer or target.read(server.zone, to_change=True), scope == "occurrence"
    asked = newer.calendar.written() if newer else None
    found = [
        each.occurrence
        for each in target.found(series, target.slots[: None if alone else 1], server.now())
    ]
    chosen = [occurrences.singled_out(series, each) for each in found if alone]
    if not answers.put(chosen or [entry.component for entry in series.entries], me, answer):
        return None
    stored, after, shown = target.read(server.zone), Series(series.calendar, server.zone), []
    extent = cards.EXTENTS[scope] * series.repeats
    for each in found:
        old, new = (_same(server, one, each, alone) for one in (stored, after))
        taken = [] if answer == "declined" else [new] if alone else after.between(new.begins)
        before = cards.of_event(stored, old, name, rule=not alone)
        now = cards.of_event(after, new, name, rule=not alone)
        shown.append(Shown(before=before, after=now, extent=extent, remarks=clashes.remarks(taken)))
    return Edit(writes=(target.write(after.calendar),), shown=tuple(shown), asked=asked)


def _same(
    server: CalendarServer, series: Series, occurrence: Occurrence, alone: bool
) -> Occurrence:
    found = series.at(occurrence.slot) if occurrence.slot is not None else None
    found = found or series.nearest(server.now().timestamp()) or occurrence
    return found if alone else series.typical(found)


def _added(
    server: CalendarServer, clashes: Clashes, place: Place, series: Series, answer: str
) -> Edit:
    me = server.accounts.me(place.account.name)
    answers.put([entry.component for entry in series.entries], me, answer)
    for entry in series.entries if me.scheduled else ():
        # The server has not seen the invitation, and servers differ on whether they would answer.
        if organiser := entries.organiser(entry.component):
            entry.component.put("ORGANIZER", organiser.line.having(SCHEDULE_AGENT="CLIENT"))
    focus = series.nearest(server.now().timestamp())
    assert focus
    remarks = clashes.remarks(series.between(focus.begins)) if answer != "declined" else ()
    shown = Shown(
        before=None,
        after=cards.of_event(series, series.typical(focus), place.calendar.name),
        remarks=remarks,
    )
    return Edit(writes=(Write.adding(place, series.calendar),), shown=(shown,))


def _change(clashes: Clashes, edits: Sequence[Edit | None], answer: str, comment: str) -> Change:
    if not any(edits):
        raise EquerryError("already_done", f"The answer is {answer} already. See calendar_read.")
    return clashes.change([edit.model_copy(update={"comment": comment}) for edit in edits if edit])
