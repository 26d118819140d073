"""Routes that answer, list and undo changes."""

from contextlib import suppress
from typing import Any

from pydantic import Field
from starlette.requests import Request

from assistant.api import views
from assistant.api.routes.table import Drawing, Window, body, route
from assistant.daemon import Daemon
from capabilities.errors import EquerryError
from capabilities.records import Record


class Rejection(Record):
    reason: str | None = Field(None, max_length=10_000)


class ReviewedSet(Record):
    changes: list[str] = Field(min_length=1)


class Edits(Record):
    arguments: dict[str, Any]


class Picks(Record):
    items: list[int]


class Settlement(Record):
    happened: bool | None = None


def _shown(request: Request, view: dict[str, Any]) -> dict[str, Any]:
    asked = Drawing.model_validate({"drawn": request.query_params.get("drawn", False)})
    return views.drawn(view) if asked.drawn else view


@route("GET", "/approvals")
async def approvals(daemon: Daemon, request: Request) -> Any:
    with suppress(EquerryError):
        daemon.answers.expire()
        daemon.answers.withdraw_ungranted()
    waiting = daemon.journal.changes.with_status("proposed")
    return [_shown(request, views.change_whole(daemon, entry)) for entry in waiting]


@route("POST", "/approvals")
async def approve_set(daemon: Daemon, request: Request) -> Any:
    ids = list(dict.fromkeys((await body(request, ReviewedSet)).changes))
    return [views.change_whole(daemon, e) for e in await daemon.answers.approve_set(ids)]


@route("GET", "/history")
async def history(daemon: Daemon, request: Request) -> Any:
    page = Window.model_validate(dict(request.query_params))
    found = daemon.journal.changes.decided(page.limit, page.offset)
    return [views.change_brief(daemon, entry) for entry in found]


@route("GET", "/changes/{id}")
async def change(daemon: Daemon, request: Request) -> Any:
    entry = daemon.journal.changes.get(request.path_params["id"])
    return _shown(request, views.change_whole(daemon, entry))


@route("POST", "/changes/{id}/approve")
async def approve(daemon: Daemon, request: Request) -> Any:
    return views.change_whole(daemon, await daemon.answers.approve(request.path_params["id"]))


@route("POST", "/changes/{id}/edit")
async def edit(daemon: Daemon, request: Request) -> Any:
    edits = (await body(request, Edits)).arguments
    return views.change_whole(daemon, await daemon.reviser.edit(request.path_params["id"], edits))


@route("POST", "/changes/{id}/pick")
async def pick(daemon: Daemon, request: Request) -> Any:
    items = (await body(request, Picks)).items
    return views.change_whole(daemon, await daemon.reviser.pick(request.path_params["id"], items))


@route("POST", "/changes/{id}/reject", anyone=True)
async def reject(daemon: Daemon, request: Request) -> Any:
    reason = (await body(request, Rejection)).reason
    return views.change_brief(daemon, daemon.answers.reject(request.path_params["id"], reason))


@route("POST", "/changes/{id}/cancel", anyone=True)
async def cancel_change(daemon: Daemon, request: Request) -> Any:
    return views.change_brief(daemon, await daemon.answers.cancel(request.path_params["id"]))


@route("GET", "/changes/{id}/undo")
async def undo_preview(daemon: Daemon, request: Request) -> Any:
    inverse = daemon.answers.inverse(request.path_params["id"])
    return _shown(request, views.preview(daemon, inverse))


@route("POST", "/changes/{id}/undo")
async def undo(daemon: Daemon, request: Request) -> Any:
    id = request.path_params["id"]
    by = await daemon.answers.undo(id)
    await daemon.rest()
    # The status is that of the change named if it was taken back, or else of the failed attempt.
    status = "undone" if by.status == "done" else by.status
    return {"change": id, "status": status, "by": by.id, "outcome": by.outcome()}


@route("POST", "/changes/{id}/settle")
async def settle(daemon: Daemon, request: Request) -> Any:
    happened = (await body(request, Settlement)).happened
    entry = await daemon.answers.settle(request.path_params["id"], happened)
    return views.change_brief(daemon, entry)
