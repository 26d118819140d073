"""The schedule server's tools. None schedules a job: its goal would count as the owner's words,
and it would spend money while nobody watches."""

from typing import TYPE_CHECKING, Annotated, Any

from assistant.inside import Asking
from assistant.memory import provenance
from assistant.schedules.schedule import Schedule
from capabilities import schedules
from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.text import one_line, some
from mcp_servers.kit import words
from mcp_servers.kit.tools import Answer, Toolbox, about, cues

if TYPE_CHECKING:
    from assistant.schedules.server import ScheduleServer as Server
else:
    Server = Any

_PAGE = 50
_CANDIDATES = 5

box = Toolbox()


class Listed(Record):
    id: str
    kind: str
    text: str
    when: str
    next: str | None = None


class Listing(Answer):
    schedules: list[Listed]

    def words(self) -> str:
        lines = (f"- {one_line(each.text, 200)}: {each.when}" for each in self.schedules)
        return "\n".join(lines) or "No reminder is set."


@box.tool(
    "change",
    "Set a reminder",
    only_adds=True,
    cues=cues("remind me, reminder, nudge me, ping me, alert me, notify me, wake me, timer, alarm"),
    examples={
        "Remind me in ten minutes to take the bread out": {
            "text": "take the bread out",
            "when": "in ten minutes",
        },
        "Remind me to ring the garage at 3 pm": {"text": "ring the garage", "when": "at 3 pm"},
        "Nudge me every Monday at 7 about the bins": {
            "text": "the bins",
            "when": "every Monday at 7",
        },
    },
)
async def schedule_remind(
    server: Server,
    call: Asking,
    text: Annotated[str, about("What the notification is to say", max_length=2000)],
    when: Annotated[str, about("In the owner's words, such as 'at 8' or 'weekdays at 9'")],
) -> Change:
    """Notify the owner at a time of day, after a while, or again and again."""
    labels = provenance.labels_of(server.journal, call.caller, call.job)
    labels = {
        k: v for k, v in server.reach(call.caller).renewed(labels).items() if k != schedules.SOURCE
    }
    conversation = call.job.conversation if call.job else ""
    new = server.kept.draft(when, text, kind="reminder", labels=labels, conversation=conversation)
    for old in _shown(server, call):
        if words.fold(old.text) == words.fold(new.text) and old.timing.is_like(new.timing):
            raise EquerryError("already_done", f"That reminder is set already, as {old.id}.")
    return server.change(new, adds=True)


@box.tool(
    "read",
    "List reminders",
    untrusted=("schedules",),
    self_explaining=True,
    cues=cues("reminders, my reminder, timers, alarms, scheduled job"),
    examples={"Which reminders have I set?": {}},
)
async def schedule_list(
    server: Server, call: Asking, offset: Annotated[int, about("Skip this many", ge=0)] = 0
) -> Listing:
    """List the reminders and scheduled jobs that are set, the next one first."""
    zone, found = server.config.current.zone, _shown(server, call)
    page = _seen(server, call, found[offset : offset + _PAGE])
    return Listing(
        schedules=[
            Listed(
                id=each.id,
                kind=each.kind,
                text=one_line(each.text, 500),
                when=each.timing.words(zone),
                next=due.astimezone(zone).isoformat(timespec="seconds") if due else None,
            )
            for each, due in zip(page, map(server.kept.next_due, page), strict=True)
        ],
        note=f"There are more: pass offset={offset + _PAGE}." if found[offset + _PAGE :] else None,
    )


@box.tool(
    "change",
    "Cancel a reminder",
    cues=cues("reminder, stop remind, stop nudg, the timer, the alarm, scheduled job"),
    examples={"Cancel the reminder about the bins": {"what": "bins"}},
)
async def schedule_cancel(
    server: Server,
    call: Asking,
    what: Annotated[str, about("Its id, or words that are in it", max_length=1000)],
) -> Change:
    """Cancel one reminder or scheduled job."""
    known, wanted = _shown(server, call), words.fold(" ".join(what.split()))
    stems = [word[: max(4, len(word) - 2)] for term in words.terms(wanted) for word in term.split()]
    found = [each for each in known if wanted in (each.id, words.fold(each.text))] or [
        each
        for each in known
        if stems
        and all(stem in words.fold(f"{each.noun} {each.text} {each.when}") for stem in stems)
    ]
    if not _seen(server, call, found[:_CANDIDATES]):
        raise EquerryError(
            "not_found", f"No reminder matches {one_line(what, 80)!r}. Try schedule_list."
        )
    if found[1:]:
        zone = server.config.current.zone
        named = [f"{e.id} (“{one_line(e.text, 60)}”, {e.timing.words(zone)})" for e in found]
        raise EquerryError("ambiguous", f"That could be {some(named, _CANDIDATES)}. Give one id.")
    return server.change(found[0], adds=False)


def _shown(server: Server, call: Asking) -> list[Schedule]:
    """Each is as private as all that its writer had read."""
    reach, kept = server.reach(call.caller), server.kept.soonest_first()
    return [each for each in kept if reach.shows_all(reach.drawn(each.labels, each.conversation))]


def _seen(server: Server, call: Asking, these: list[Schedule]) -> list[Schedule]:
    reach, call.labels = server.reach(call.caller), {schedules.SOURCE: False}
    for each in these:
        for source, local in reach.drawn(each.labels, each.conversation).items():
            call.labels[source] = local or call.labels.get(source, False)
    return these
