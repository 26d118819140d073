"""Routes for standing approvals."""

from typing import Any

from pydantic import Field
from starlette.requests import Request

from assistant.api import views
from assistant.api.routes.table import body, route
from assistant.daemon import Daemon
from capabilities.grants import lasting
from capabilities.records import Record
from capabilities.standing import Standing


class Terms(Record):
    per_day: int = Field(10, ge=1, le=10_000)
    lasting: str = "30d"


def _like(daemon: Daemon, request: Request, terms: Terms) -> Standing:
    entry = daemon.journal.changes.get(request.path_params["id"])
    return daemon.standing.like(entry, terms.per_day, lasting(terms.lasting))


@route("GET", "/changes/{id}/standing")
async def offer(daemon: Daemon, request: Request) -> Any:
    rule = _like(daemon, request, Terms.model_validate(dict(request.query_params)))
    return views.standing(daemon, rule) | {"standing": None}


@route("POST", "/changes/{id}/standing")
async def add(daemon: Daemon, request: Request) -> Any:
    daemon.answers.require_unpaused()
    daemon.standing.add(rule := _like(daemon, request, await body(request, Terms)))
    return views.standing(daemon, rule)


@route("GET", "/standing")
async def listed(daemon: Daemon, request: Request) -> Any:
    return [views.standing(daemon, rule) for rule in daemon.standing.live]


@route("POST", "/standing/{id}/revoke", anyone=True)
async def revoke(daemon: Daemon, request: Request) -> Any:
    daemon.standing.revoke(request.path_params["id"])
    return {"revoked": request.path_params["id"]}
