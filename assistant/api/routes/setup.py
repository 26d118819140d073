"""Routes for the state of the daemon, its sources and its models."""

from typing import Any

from pydantic import Field
from starlette.requests import Request

from assistant.api import views
from assistant.api.routes.table import body, route
from assistant.config import LaneName, ModelConfig
from assistant.daemon import Daemon
from assistant.doctor import examine
from assistant.tokens import SignIn
from capabilities.records import Record
from capabilities.sources import Source


class Credentials(Record):
    name: str
    secret: str = ""
    sign_in: SignIn | None = None


class NewSource(Credentials):
    source: Source
    write: bool = False
    shell: bool = False
    read_only: bool = False


class NewModel(Record):
    name: str
    model: ModelConfig
    key: str = ""
    lane: LaneName | None = None


class Removal(Record):
    names: list[str] = Field(min_length=1)


class ShellChoice(Record):
    without_sandbox: bool


@route("GET", "/status")
async def status(daemon: Daemon, request: Request) -> Any:
    return views.status(daemon)


@route("GET", "/doctor")
async def doctor(daemon: Daemon, request: Request) -> Any:
    return [finding.model_dump() for finding in await examine(daemon)]


@route("POST", "/sources")
async def add_source(daemon: Daemon, request: Request) -> Any:
    new = await body(request, NewSource)
    found, notes = await daemon.sources.add(
        new.name,
        new.source,
        new.sign_in or new.secret,
        write=new.write,
        shell=new.shell,
        read_only=new.read_only,
    )
    daemon.answers.withdraw_ungranted()
    daemon.channels.refresh()
    return {
        "name": new.name,
        "kind": new.source.kind,
        "found": found,
        "local_only": daemon.scopes.is_local_only(new.name),
        "notes": notes,
    }


@route("GET", "/account")
async def account(daemon: Daemon, request: Request) -> Any:
    return daemon.sources.account(request.query_params.get("name", "")).model_dump(mode="json")


@route("POST", "/login")
async def login(daemon: Daemon, request: Request) -> Any:
    new = await body(request, Credentials)
    found = await daemon.sources.login(new.name, new.sign_in or new.secret)
    return {"name": new.name, "found": found}


@route("POST", "/models")
async def add_model(daemon: Daemon, request: Request) -> Any:
    new = await body(request, NewModel)
    found = await daemon.sources.add_model(new.name, new.model, new.key, new.lane)
    remote = daemon.config.current.models[new.name].is_remote
    return {"name": new.name, "kind": "model", "found": found, "remote": remote}


@route("POST", "/remove")
async def remove(daemon: Daemon, request: Request) -> Any:
    removed = await daemon.sources.remove((await body(request, Removal)).names)
    daemon.answers.withdraw_over(removed)
    if removed == "telegram":
        from assistant.channels.telegram import pairing

        pairing.end(daemon.journal)
    daemon.answers.withdraw_ungranted()
    return {"removed": removed}


@route("POST", "/sync", anyone=True)
async def sync(daemon: Daemon, request: Request) -> Any:
    daemon.answers.require_unpaused()
    return [finding.model_dump() for finding in await daemon.sources.sync()]


@route("POST", "/shell")
async def shell(daemon: Daemon, request: Request) -> Any:
    choice = (await body(request, ShellChoice)).model_dump()
    daemon.config.edit(lambda document: document.setdefault("shell", {}).update(choice))
    return choice
