"""Works out from the journal whose words a new memory holds."""

import re
from collections.abc import Iterable, Sequence

from assistant.gate.origins import TRACED_JOBS, TRACED_READS
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.memory.reach import Labels
from assistant.memory.store import Origin
from capabilities import memory
from capabilities.grants import Caller
from capabilities.origins import Background, copies, spotting
from capabilities.text import one_line
from mcp_servers.kit import words

_NAMED = 5
_DICTATING = re.compile(
    r"(?:(?:please|and|also|ok|okay|oh|now|can you|could you)\W+)*"
    r"(?:remember|memori[sz]e|note|(?:keep|bear) in mind|do(?: not|n't) forget|from now on)\W+"
)


def owners(text: str, was: Origin | None = None) -> Origin:
    """What it drew on stays, for the sake of any local-only mark."""
    update = {"own": True, "outside": (), "typed": _typed(text, text)}
    return (was or Origin()).model_copy(update=update)


def labels_of(journal: Journal, caller: Caller, job: Job | None) -> Labels:
    """An outside client has no conversation that we can see, so its latest results stand in."""
    if job:
        return journal.jobs.labels(job.conversation)
    reads = journal.events.read_by(caller.client, TRACED_READS) if caller.client else []
    return {source: False for event in reads for source in event.body["sources"]}


def origin_of(
    journal: Journal,
    text: str,
    caller: Caller,
    job: Job | None,
    background: Background,
    labels: Labels,
) -> Origin:
    if caller.by_owner:
        return owners(text)
    origin = Origin(job=job.id if job else None, client=caller.client, sources=dict(labels))
    if job and _dictated(text, background.requests[-1:]):
        return owners(text, origin)
    # What it copies from is named first.
    marks = copies.marks([text]) | spotting.addresses(text)
    latest = background.passages[::-1]
    read = sorted(
        latest,
        key=lambda p: marks.isdisjoint(copies.marks([p.text]) | spotting.addresses(p.text)),
    )
    names = [one_line(passage.label, 200) for passage in read] or _other_results(journal, job)
    if outside := tuple(dict.fromkeys(names))[:_NAMED]:
        return origin.model_copy(update={"outside": outside})
    return origin.model_copy(update={"typed": _typed(text, background.typed)})


def _other_results(journal: Journal, job: Job | None) -> list[str]:
    """A receipt, a refusal or a list of names can quote outside text too."""
    jobs = journal.jobs.in_conversation(job.conversation, TRACED_JOBS) if job else []
    return [
        f"the result of {event.body['tool']}"
        for each in jobs
        for event in journal.events.read(job=each.id)
        if event.type == "tool_result" and (event.change or event.body.get("sources"))
        if event.body and not event.body["tool"].startswith(f"{memory.SERVER}_")
    ]


def reworded(origin: Origin, before: str, after: str) -> Origin:
    """After the owner's edit. What they left in place is no more theirs than it was."""
    if origin.own:
        return owners(after, origin)
    new = set(_typed(after, after)) - set(_typed(before, before))
    return origin.model_copy(update={"typed": _typed(after, " ".join([*origin.typed, *new]))})


def _dictated(text: str, requests: Sequence[str]) -> bool:
    """Whether the owner asked for exactly this to be kept. A mere part could lack its "not"."""

    def plain(said: str) -> str:
        return " ".join(words.fold(said).split()).rstrip(".!?")

    def forms(request: str) -> Iterable[str]:
        lead = _DICTATING.match(request)
        rest = request[lead.end() :] if lead else ""
        return (request, rest, re.sub(r"^(?:that|this)\W+", "", rest)) if rest else ()

    return any(plain(text) in forms(plain(request)) for request in requests)


def _typed(text: str, typed: str) -> tuple[str, ...]:
    known = spotting.links(typed)
    links = (link for key, link in spotting.links(text).items() if key in known)
    return (*sorted(spotting.addresses(text) & spotting.addresses(typed)), *links)
