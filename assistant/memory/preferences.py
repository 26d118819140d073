"""The few preferences that go into a job's prompt unasked."""

from assistant.journal.jobs import Job
from assistant.memory.server import MemoryServer
from assistant.memory.store import Memory
from capabilities import memory
from capabilities.errors import EquerryError
from capabilities.grants import Caller

MAX_PREFERENCES = 8
MAX_CHARACTERS = 600


def chosen(server: MemoryServer, caller: Caller) -> list[Memory]:
    """The newest trusted ones that fit, oldest first."""
    try:
        wishes = [m for m in server.store.newest_first() if m.kind == "preference" and m.trusted]
    except EquerryError:
        # A damaged file must not stop every job. `doctor` reports it.
        return []
    found: list[Memory] = []
    room = MAX_CHARACTERS
    for kept in filter(server.reach(caller).shows, wishes) if wishes else ():
        if len(found) < MAX_PREFERENCES and len(kept.text) <= room:
            found.insert(0, kept)
            room -= len(kept.text)
    return found


def for_prompt(server: MemoryServer, caller: Caller, job: Job) -> str:
    """Empty if there are none. The conversation takes on their labels, and the journal says which
    they were."""
    if not (found := chosen(server, caller)):
        return ""
    journal, reach = server.journal, server.reach(caller)
    labels = [reach.of_memory(kept) for kept in found]
    said = {
        "memories": [{"id": kept.id, "text": kept.text} for kept in found],
        "typed": [each for kept in found for each in kept.origin.typed],
        "sources": sorted({name for each in labels for name in each if memory.is_source(name)}),
    }
    said = journal.events.clean(said)
    with journal.transaction():
        for each in labels:
            journal.jobs.label(job.conversation, each)
        if said not in (each.body for each in journal.events.of_types(job.id, "preferences")):
            journal.events.record("preferences", said, job=job.id)
    lines = (f"- {journal.events.clean(kept.text)}" for kept in found)
    return "\n".join(["The owner's preferences:", *lines])
