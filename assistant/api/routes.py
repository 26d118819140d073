"""What each route does."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from pydantic import Field
from starlette.requests import Request
from starlette.responses import StreamingResponse

from assistant.api import stream, views
from assistant.config import LaneName, ModelConfig
from assistant.daemon import Daemon
from assistant.doctor import examine
from assistant.gate.answers import OWNER
from assistant.tokens import SignIn
from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.sources import Source

Handler = Callable[[Daemon, Request], Awaitable[Any]]
Body = TypeVar("Body", bound=Record)

ROUTES: list[tuple[str, str, Handler]] = []


def route(method: str, path: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        ROUTES.append((method, path, handler))
        return handler

    return register


async def _body(request: Request, form: type[Body]) -> Body:
    return form.model_validate_json(await request.body() or b"{}")


class Page(Record):
    limit: int = Field(100, ge=1, le=100_000)


class Following(Record):
    job: str | None = None
    after: int | None = Field(None, ge=0, lt=2**62)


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


class NewJob(Record):
    goal: str = Field(pattern=r"\S", max_length=100_000)
    lane: LaneName = "mechanic"
    model: str | None = None
    follows: str | None = None


class NewCall(Record):
    tool: str
    arguments: dict[str, Any] = {}


class Rejection(Record):
    reason: str | None = Field(None, max_length=10_000)


class Settlement(Record):
    happened: bool | None = None


@route("GET", "/status")
async def status(daemon: Daemon, request: Request) -> Any:
    return views.status(daemon)


@route("GET", "/doctor")
async def doctor(daemon: Daemon, request: Request) -> Any:
    return [finding.model_dump() for finding in await examine(daemon)]


@route("GET", "/events")
async def events(daemon: Daemon, request: Request) -> Any:
    asked = Following.model_validate(dict(request.query_params))
    after = daemon.journal.events.last if asked.after is None else asked.after
    return StreamingResponse(
        stream.follow(daemon, asked.job, after), media_type="text/event-stream"
    )


@route("POST", "/sources")
async def add_source(daemon: Daemon, request: Request) -> Any:
    new = await _body(request, NewSource)
    found = await daemon.sources.add(
        new.name,
        new.source,
        new.sign_in or new.secret,
        write=new.write,
        shell=new.shell,
        read_only=new.read_only,
    )
    local_only = daemon.config.current.sources[new.name].local_only
    return {"name": new.name, "kind": new.source.kind, "found": found, "local_only": local_only}


@route("GET", "/account")
async def account(daemon: Daemon, request: Request) -> Any:
    return daemon.sources.account(request.query_params.get("name", "")).model_dump(mode="json")


@route("POST", "/login")
async def login(daemon: Daemon, request: Request) -> Any:
    new = await _body(request, Credentials)
    found = await daemon.sources.login(new.name, new.sign_in or new.secret)
    return {"name": new.name, "found": found}


@route("POST", "/models")
async def add_model(daemon: Daemon, request: Request) -> Any:
    new = await _body(request, NewModel)
    found = await daemon.sources.add_model(new.name, new.model, new.key, new.lane)
    remote = daemon.config.current.models[new.name].is_remote
    return {"name": new.name, "kind": "model", "found": found, "remote": remote}


@route("POST", "/remove")
async def remove(daemon: Daemon, request: Request) -> Any:
    removed = await daemon.sources.remove((await _body(request, Removal)).names)
    daemon.answers.withdraw_over(removed)
    return {"removed": removed}


@route("POST", "/sync")
async def sync(daemon: Daemon, request: Request) -> Any:
    return [finding.model_dump() for finding in await daemon.sources.sync()]


@route("POST", "/shell")
async def shell(daemon: Daemon, request: Request) -> Any:
    choice = (await _body(request, ShellChoice)).model_dump()
    daemon.config.edit(lambda document: document.setdefault("shell", {}).update(choice))
    return choice


@route("GET", "/tools")
async def tools(daemon: Daemon, request: Request) -> Any:
    return [tool.as_function() for tool in await daemon.gate.tools(OWNER)]


@route("POST", "/call")
async def call(daemon: Daemon, request: Request) -> Any:
    asked = await _body(request, NewCall)
    calling = asyncio.create_task(daemon.gate.call(OWNER, asked.tool, asked.arguments))
    # With the body read, the next message says that the client has gone, as after Ctrl+C.
    leaving = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([calling, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        abandoned = calling.cancel()
    if abandoned:
        raise EquerryError("invalid_state", "The call was cancelled. Make it again.")
    return calling.result().model_dump(mode="json", exclude_defaults=True)


@route("POST", "/jobs")
async def add_job(daemon: Daemon, request: Request) -> Any:
    new = await _body(request, NewJob)
    return views.job_brief(daemon, daemon.queue.submit(new.goal, new.lane, new.model, new.follows))


@route("GET", "/jobs")
async def jobs(daemon: Daemon, request: Request) -> Any:
    page = Page.model_validate(dict(request.query_params))
    return [views.job_brief(daemon, job) for job in daemon.journal.jobs.latest(page.limit)]


@route("GET", "/jobs/{id}")
async def job(daemon: Daemon, request: Request) -> Any:
    return views.job_whole(daemon, daemon.journal.jobs.get(request.path_params["id"]))


@route("GET", "/jobs/{id}/conversation")
async def conversation(daemon: Daemon, request: Request) -> Any:
    jobs, page = daemon.journal.jobs, Page.model_validate(dict(request.query_params))
    found = jobs.in_conversation(jobs.get(request.path_params["id"]).conversation, page.limit)
    return [views.job_whole(daemon, job) for job in found]


@route("POST", "/jobs/{id}/cancel")
async def cancel(daemon: Daemon, request: Request) -> Any:
    return views.job_brief(daemon, daemon.queue.cancel(request.path_params["id"]))


@route("GET", "/approvals")
async def approvals(daemon: Daemon, request: Request) -> Any:
    return [views.change_whole(daemon, e) for e in daemon.journal.changes.with_status("proposed")]


@route("GET", "/history")
async def history(daemon: Daemon, request: Request) -> Any:
    page = Page.model_validate(dict(request.query_params))
    return [views.change_brief(daemon, e) for e in daemon.journal.changes.decided(page.limit)]


@route("GET", "/changes/{id}")
async def change(daemon: Daemon, request: Request) -> Any:
    return views.change_whole(daemon, daemon.journal.changes.get(request.path_params["id"]))


@route("POST", "/changes/{id}/approve")
async def approve(daemon: Daemon, request: Request) -> Any:
    return views.change_whole(daemon, await daemon.answers.approve(request.path_params["id"]))


@route("POST", "/changes/{id}/reject")
async def reject(daemon: Daemon, request: Request) -> Any:
    reason = (await _body(request, Rejection)).reason
    return views.change_brief(daemon, daemon.answers.reject(request.path_params["id"], reason))


@route("POST", "/changes/{id}/cancel")
async def cancel_change(daemon: Daemon, request: Request) -> Any:
    return views.change_brief(daemon, await daemon.answers.cancel(request.path_params["id"]))


@route("GET", "/changes/{id}/undo")
async def undo_preview(daemon: Daemon, request: Request) -> Any:
    return views.preview(daemon, daemon.answers.inverse(request.path_params["id"]))


@route("POST", "/changes/{id}/undo")
async def undo(daemon: Daemon, request: Request) -> Any:
    id = request.path_params["id"]
    by = await daemon.answers.undo(id)
    # The status is that of the change named if it was taken back, or else of the failed attempt.
    status = "undone" if by.status == "done" else by.status
    return {"change": id, "status": status, "by": by.id, "outcome": by.outcome()}


@route("POST", "/changes/{id}/settle")
async def settle(daemon: Daemon, request: Request) -> Any:
    happened = (await _body(request, Settlement)).happened
    entry = await daemon.answers.settle(request.path_params["id"], happened)
    return views.change_brief(daemon, entry)
