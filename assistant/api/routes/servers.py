"""Routes that add third-party servers, review them, and mark their reads."""

from contextlib import suppress
from typing import Any

from starlette.requests import Request

from assistant.api.routes.table import body, route
from assistant.daemon import Daemon
from capabilities import memory, schedules
from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.sources import PluggedServer
from capabilities.text import count


class NewServer(Record):
    name: str
    # With its secrets in place.
    source: PluggedServer


class Acceptance(Record):
    seal: str


class Marks(Record):
    tools: list[str]
    read: bool = True


@route("POST", "/servers")
async def add(daemon: Daemon, request: Request) -> Any:
    new = await body(request, NewServer)
    secrets, notes = await daemon.sources.add_server(new.name, new.source)
    daemon.answers.withdraw_ungranted()
    view = daemon.plugged.view(new.name)
    return view | {
        "name": new.name,
        "kind": "server",
        "found": count(len(view["tools"]), "tool"),
        "local_only": daemon.plugged[new.name].source.local_only,
        "secrets": secrets,
        "notes": notes + [own.DISPLACED for own in (memory, schedules) if new.name == own.SERVER],
    }


@route("GET", "/servers")
async def listed(daemon: Daemon, request: Request) -> Any:
    return list(map(daemon.plugged.view, daemon.plugged.names))


@route("GET", "/servers/{name}")
async def one(daemon: Daemon, request: Request) -> Any:
    """It is asked for its tools first, unless that would start what the owner has not seen."""
    server = daemon.plugged[request.path_params["name"]]
    with suppress(EquerryError):
        daemon.answers.require_unpaused()
        await server.refresh()
    return daemon.plugged.view(server.name)


@route("POST", "/servers/{name}/review")
async def review(daemon: Daemon, request: Request) -> Any:
    await daemon.plugged.accept(request.path_params["name"], (await body(request, Acceptance)).seal)
    daemon.answers.withdraw_ungranted()
    return await one(daemon, request)


@route("POST", "/servers/{name}/reads")
async def reads(daemon: Daemon, request: Request) -> Any:
    name, marks = request.path_params["name"], await body(request, Marks)
    await daemon.plugged.mark(name, marks.tools, read=marks.read)
    return daemon.plugged.view(name)
