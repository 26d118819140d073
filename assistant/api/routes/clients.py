"""Routes for outside clients, the port that they may use, and the approval passphrase."""

from typing import Any

from pydantic import Field
from starlette.requests import Request

from assistant.api.routes.table import body, route
from assistant.daemon import Daemon
from assistant.grants import wording
from capabilities.errors import EquerryError
from capabilities.grants import ASSISTANT
from capabilities.records import Record


class Setting(Record):
    approves: bool


class Listening(Record):
    # 0 for any that is free, and None for none.
    port: int | None = Field(ge=0, le=65_535)


class NewPassphrase(Record):
    new: str | None = Field(max_length=1000)


def _names(daemon: Daemon) -> list[str]:
    holders = {grant.holder for grant in daemon.sources.grants.live} - {ASSISTANT}
    return sorted({*daemon.vault.clients, *holders})


def _view(daemon: Daemon, name: str) -> dict[str, Any]:
    client, zone = daemon.clients.get(name), daemon.config.last_good.zone
    held = [grant for grant in daemon.sources.grants.live if grant.holder == name]
    wants = daemon.clients.wants(name)
    return {
        "client": name,
        "may": [wording.phrase(grant, zone) for grant in held],
        "wants": wants,
        "offers": {server: _on_offer(daemon, server) for server in wants},
        "approves": client.approves,
        "token": client.token is not None,
    }


def _on_offer(daemon: Daemon, server: str) -> list[str]:
    """The sources that a grant of the whole server would show."""
    limits = daemon.sources.grants.offered(server)
    shown = (g for g in limits if not daemon.scopes.is_local_only(g.source))
    return list(dict.fromkeys(f"{grant.server}: {grant.source}" for grant in shown))


@route("GET", "/clients")
async def clients(daemon: Daemon, request: Request) -> Any:
    return [_view(daemon, name) for name in _names(daemon)]


@route("POST", "/clients/{name}")
async def set_client(daemon: Daemon, request: Request) -> Any:
    name = request.path_params["name"]
    daemon.clients.let_approve(name, (await body(request, Setting)).approves)
    return _view(daemon, name)


@route("POST", "/clients/{name}/dismiss", anyone=True)
async def dismiss(daemon: Daemon, request: Request) -> Any:
    daemon.clients.answered(name := request.path_params["name"])
    return _view(daemon, name)


@route("POST", "/clients/{name}/token")
async def token(daemon: Daemon, request: Request) -> Any:
    name, port = request.path_params["name"], daemon.doors.port
    return {"client": name, "token": daemon.clients.new_token(name), "url": port and port.url}


@route("POST", "/clients/{name}/remove", anyone=True)
async def remove(daemon: Daemon, request: Request) -> Any:
    if (name := request.path_params["name"]) not in _names(daemon):
        raise EquerryError("not_found", f"There is no client {name}. See `equerry clients`.")
    if any(grant.holder == name for grant in daemon.sources.grants.live):
        await daemon.sources.grants.revoke(name, "all", (), None)
    for rule in (rule for rule in daemon.standing.live if rule.holder == name):
        daemon.standing.revoke(rule.id)
    daemon.clients.forget(name)
    daemon.answers.withdraw_ungranted()
    return {"removed": name}


@route("POST", "/mcp-port")
async def listen(daemon: Daemon, request: Request) -> Any:
    await daemon.doors.listen((await body(request, Listening)).port)
    port = daemon.doors.port

    def keep(document: Any) -> None:
        document.pop("mcp_port", None)
        document.update({"mcp_port": port.number} if port else {})

    daemon.config.edit(keep)
    return {"url": port and port.url}


@route("POST", "/passphrase")
async def passphrase(daemon: Daemon, request: Request) -> Any:
    await daemon.passphrase.set((await body(request, NewPassphrase)).new)
    return {"on": daemon.passphrase.is_set}


@route("POST", "/passphrase/check")
async def check(daemon: Daemon, request: Request) -> Any:
    """Like any guarded route, it is reached only with the right one."""
    return {"on": daemon.passphrase.is_set}
