"""The owner's own way to the memories. It needs no grant, and each edit is a change like any."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field
from starlette.requests import Request

from assistant.api import views
from assistant.api.routes.table import Page, body, route
from assistant.daemon import Daemon
from assistant.gate.answers import OWNER
from assistant.memory import effects, preferences, provenance
from assistant.memory.effects import Step
from assistant.memory.finding import local_time
from assistant.memory.store import Kind, Memory
from assistant.memory.tools import MAX_HITS
from capabilities import memory
from capabilities.errors import EquerryError
from capabilities.grants import Caller
from capabilities.records import Record
from capabilities.text import some


class Listing(Page):
    kind: Kind | None = None


class Query(Record):
    query: str = Field(max_length=1000)
    limit: int = Field(10, ge=1, le=MAX_HITS)


class NewMemory(Record):
    text: str
    kind: Kind = "fact"
    local_only: bool = False


class Edits(Record):
    text: str | None = None
    kind: Kind | None = None
    local_only: bool | None = None
    # The owner vouches for it, and it then counts as typed by them.
    trust: bool = False


class Deletion(Record):
    ids: list[str] = []
    all: bool = False


@route("GET", "/memory")
async def listing(daemon: Daemon, request: Request) -> Any:
    asked, server = Listing.model_validate(dict(request.query_params)), daemon.memory
    found = [each for each in server.store.newest_first() if asked.kind in (None, each.kind)]
    return _views(daemon, found[: asked.limit])


@route("GET", "/memory/search")
async def search(daemon: Daemon, request: Request) -> Any:
    _require_ours(daemon)
    asked = Query.model_validate(dict(request.query_params))
    found, _ = await daemon.memory.search(asked.query, asked.limit, None)
    return found.model_dump(mode="json", exclude_none=True)


@route("POST", "/memory")
async def add(daemon: Daemon, request: Request) -> Any:
    asked, store = await body(request, NewMemory), daemon.memory.store
    text = effects.checked(asked.text)
    new = effects.fresh(store, text, asked.kind, provenance.owners(text))
    effects.refuse_twin(new, store.memories.values())
    new = new.model_copy(update={"local_only": asked.local_only})
    return await _done(daemon, "add", [Step(None, new)])


@route("POST", "/memory/delete")
async def delete(daemon: Daemon, request: Request) -> Any:
    asked, store = await body(request, Deletion), daemon.memory.store
    if bool(asked.ids) == asked.all:
        raise EquerryError("invalid_argument", "Give either the ids of memories, or all.")
    if not (ids := list(dict.fromkeys(asked.ids or store.memories))):
        raise EquerryError("not_found", "Nothing is remembered, so there is nothing to delete.")
    return await _done(daemon, "delete", [Step(store.get(id), None) for id in ids])


@route("POST", "/memory/{id}/edit")
async def edit(daemon: Daemon, request: Request) -> Any:
    asked = await body(request, Edits)
    old = daemon.memory.store.get(request.path_params["id"])
    inherited = [name for name, local in daemon.memory.reach(None).inherited(old).items() if local]
    if asked.local_only is False and inherited:
        raise EquerryError(
            "denied",
            f"{old.id} is local-only because it drew on {some(inherited)}. To let it go to remote "
            "models, delete it and add it yourself.",
        )
    text = old.text if asked.text is None else effects.checked(asked.text)
    origin = provenance.reworded(old.origin, old.text, text)
    update = asked.model_dump(include={"kind", "local_only"}, exclude_none=True)
    update |= {"text": text, "origin": provenance.owners(text, origin) if asked.trust else origin}
    if (new := old.model_copy(update=update)) == old:
        raise EquerryError("already_done", f"{old.id} is like that already. Nothing was changed.")
    return await _done(daemon, "edit", [Step(old, new)])


async def _done(daemon: Daemon, verb: str, steps: Sequence[Step]) -> dict[str, Any]:
    """The command is the yes."""
    _require_ours(daemon)
    daemon.answers.require_unpaused()
    changes = daemon.journal.changes
    with daemon.journal.transaction():
        entry = changes.add(effects.change(steps, direct=True), OWNER, f"memory {verb}")
        changes.move(entry.id, "approved")
    daemon.applier.begin(entry.id, 0)
    view = views.change_brief(daemon, await daemon.applier.outcome(entry.id))
    return view | ({} if steps[1:] else {"id": steps[0].subject.id})


def _views(daemon: Daemon, memories: Sequence[Memory]) -> list[dict[str, Any]]:
    reach, zone = daemon.memory.reach(Caller()), daemon.config.current.zone
    prompted = {each.id for each in preferences.chosen(daemon.memory, Caller())}
    return [
        {
            "id": each.id,
            "kind": each.kind,
            "text": daemon.journal.events.clean(each.text),
            "date": local_time(each.saved, zone),
            "source": each.origin.words,
            "job": each.origin.job,
            "sources": sorted(name for name in each.origin.sources if memory.is_source(name)),
            "trusted": each.trusted,
            "local_only": any(reach.of_memory(each).values()),
            "withheld": not reach.shows(each),
            "in_prompt": each.id in prompted,
        }
        for each in memories
    ]


def _require_ours(daemon: Daemon) -> None:
    if not memory.own_sources(daemon.config.current.sources):
        raise EquerryError("invalid_state", memory.DISPLACED)
