"""The memory server's tools. All have cues, so a small model's fixed prompt holds none of them."""

from typing import TYPE_CHECKING, Annotated, Any

from assistant.inside import Asking
from assistant.memory import effects, provenance
from assistant.memory.effects import Step
from assistant.memory.finding import Hits
from assistant.memory.store import Kind, Memory
from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.origins.pointing import Pointer
from capabilities.text import one_line, some
from mcp_servers.kit import words
from mcp_servers.kit.tools import Toolbox, about, cues

if TYPE_CHECKING:
    from assistant.memory.server import MemoryServer as Server
else:
    Server = Any

MAX_HITS = 50
_CANDIDATES = 5

box = Toolbox()


@box.tool(
    "change",
    "Remember something",
    only_adds=True,
    cues=cues(
        """remember, memori, memory, in mind, keep this, keep that, from now on, i prefer,
        preference, t forget, not forget, for later, for future, in future, in the future,
        note that, for next time, save this, store this"""
    ),
    examples={
        "Remember that my bicycle's frame number is WX-4471": {
            "text": "my bicycle's frame number is WX-4471",
            "kind": "fact",
        },
        "From now on, give me temperatures in Celsius": {
            "text": "give me temperatures in Celsius",
            "kind": "preference",
        },
    },
)
async def memory_save(
    server: Server,
    call: Asking,
    text: Annotated[str, about("What to keep, in the owner's exact words if they gave it")],
    kind: Annotated[Kind, about("A preference says how the owner wants things done")] = "fact",
) -> Change:
    """Keep a fact or a preference for later conversations."""
    text, jobs = effects.checked(text), server.journal.jobs
    reach = server.reach(call.caller)
    labels = reach.renewed(provenance.labels_of(server.journal, call.caller, call.job))
    background = server.tracer.background(call.caller, call.job)
    origin = provenance.origin_of(server.journal, text, call.caller, call.job, background, labels)
    new = effects.fresh(server.store, text, kind, origin)
    effects.refuse_twin(new, filter(reach.shows, server.store.memories.values()))
    if not call.caller.by_owner:
        # A client's labels are filed under the memory, so that later marks reach those too.
        home = call.job.conversation if call.job else new.id
        jobs.label(home, {**labels, new.label: False})
        new = new.model_copy(update={"origin": origin.model_copy(update={"conversation": home})})
    warnings = []
    if call.job and not new.trusted:
        read = some(origin.outside, 3)
        warnings.append(f"It was written after reading {read}, so it is kept as untrusted.")
    if not server.reach(call.caller).shows(new):
        warnings.append("It draws on a source that is not wholly granted, so it will not be found.")
    return effects.change([Step(None, new)], *warnings)


@box.tool(
    "read",
    "Search what is remembered",
    untrusted=("hits",),
    cues=cues(
        """remember, memori, memory, recall, did i tell, did i say, did i ask, did i mention,
        i told, i said, i asked, i mentioned, you told, you said, you tell me, did you say,
        you know about, we talk, we discuss, we spoke, we decide, did we, conversation,
        last time, preference, i prefer"""
    ),
    examples={
        "What did I tell you about the allotment?": {"query": "allotment"},
        "What is my bicycle's frame number?": {"query": "bicycle frame number"},
    },
)
async def memory_search(
    server: Server,
    call: Asking,
    query: Annotated[str, about("Words to look for", max_length=1000)],
    limit: Annotated[int, about("The most hits to give", ge=1, le=MAX_HITS)] = 5,
) -> Hits:
    """Find what the owner told you to remember, or said in an earlier conversation."""
    found, call.labels = await server.search(query, limit, call.caller)
    return found


@box.tool(
    "change",
    "Forget a memory",
    cues=cues("forget, memori, memory, stop remember, no longer"),
    examples={"Forget what I said about the allotment": {"what": "allotment"}},
)
async def memory_forget(
    server: Server,
    call: Asking,
    what: Annotated[str, about("Its id, or words that are in it", max_length=1000)],
) -> Change:
    """Delete one saved fact or preference."""
    reach = server.reach(call.caller)
    found = _meant(what, list(filter(reach.shows, server.store.newest_first())))
    if not found:
        raise EquerryError(
            "not_found", f"No memory matches {one_line(what, 80)!r}. Try memory_search."
        )
    for source, local in (x for each in found[:_CANDIDATES] for x in reach.of_memory(each).items()):
        call.labels[source] = local or call.labels.get(source, False)
    if found[1:]:
        named = [f"{each.id} (“{one_line(each.text, 80)}”)" for each in found]
        raise EquerryError("ambiguous", f"That could be {some(named, _CANDIDATES)}. Give one id.")
    (old,) = found
    requests = server.tracer.background(call.caller, call.job).requests
    asked = not call.job or Pointer(requests).points_to([old.id, old.text])
    warnings = ["It deletes a memory that you did not point to."] * (not asked)
    return effects.change([Step(old, None)], *warnings)


def _meant(what: str, known: list[Memory]) -> list[Memory]:
    """By id, or by the whole text, or else by having all the words."""
    wanted = words.fold(" ".join(what.split()))
    stems = [word[: max(4, len(word) - 2)] for t in words.terms(wanted) for word in t.split()]
    exact = [each for each in known if wanted in (each.id, words.fold(each.text))]
    return exact or [e for e in known if stems and all(s in words.fold(e.text) for s in stems)]
