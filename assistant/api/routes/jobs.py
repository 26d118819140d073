"""Routes for jobs, single calls and the event stream."""

import asyncio
from typing import Any, Literal, get_args

from pydantic import Field
from starlette.requests import Request
from starlette.responses import StreamingResponse

from assistant.api import stream, views
from assistant.api.routes.table import Drawing, Page, Window, body, route
from assistant.config import LaneName
from assistant.daemon import Daemon
from assistant.gate import rewinding
from assistant.gate.answers import OWNER
from assistant.journal.jobs import Job
from capabilities.errors import EquerryError
from capabilities.jobs import ENDED, JobStatus
from capabilities.records import Record


class Following(Drawing):
    job: str | None = None
    after: int | None = Field(None, ge=0, lt=2**62)


_ONLY: dict[str | None, tuple[JobStatus, ...]] = {
    "open": ("queued", "running", "waiting_human"),
    "unsuccessful": ("failed", "aborted"),
}


class Listing(Window):
    only: Literal["open", "unsuccessful"] | None = None
    rated: Literal["good", "bad", "any"] | None = None


class Reply(Record):
    text: str = Field(pattern=r"\S", max_length=100_000)


class Rewind(Record):
    # The changes that the owner was shown, if any were.
    changes: list[str] | None = None


class NewCall(Record):
    tool: str
    arguments: dict[str, Any] = {}


@route("GET", "/events")
async def events(daemon: Daemon, request: Request) -> Any:
    asked = Following.model_validate(dict(request.query_params))
    after = daemon.journal.events.last if asked.after is None else asked.after
    return StreamingResponse(
        stream.follow(daemon, asked.job, after, asked.drawn), media_type="text/event-stream"
    )


@route("GET", "/tools")
async def tools(daemon: Daemon, request: Request) -> Any:
    return [tool.as_function() for tool in await daemon.gate.tools(OWNER)]


@route("POST", "/call", anyone=True)
async def call(daemon: Daemon, request: Request) -> Any:
    asked = await body(request, NewCall)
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


@route("GET", "/jobs")
async def jobs(daemon: Daemon, request: Request) -> Any:
    journal, page = daemon.journal, Listing.model_validate(dict(request.query_params))
    if page.rated:
        found = list(map(journal.jobs.get, journal.answers.rated(page.rated, page.limit)))
    else:
        found = journal.jobs.latest(page.limit, page.offset, _ONLY.get(page.only, ()))
    return [views.job_brief(daemon, job) for job in found]


@route("GET", "/jobs/{id}")
async def job(daemon: Daemon, request: Request) -> Any:
    return views.job_whole(daemon, daemon.journal.jobs.get(request.path_params["id"]))


@route("GET", "/jobs/{id}/conversation")
async def conversation(daemon: Daemon, request: Request) -> Any:
    jobs, page = daemon.journal.jobs, Page.model_validate(dict(request.query_params))
    found = jobs.in_conversation(jobs.get(request.path_params["id"]).conversation, page.limit)
    return [views.job_whole(daemon, job) for job in found]


@route("POST", "/jobs/{id}/cancel", anyone=True)
async def cancel(daemon: Daemon, request: Request) -> Any:
    return views.job_brief(daemon, daemon.queue.cancel(request.path_params["id"]))


@route("POST", "/jobs/{id}/reply", anyone=True)
async def reply(daemon: Daemon, request: Request) -> Any:
    text = (await body(request, Reply)).text
    return _going_on(daemon, daemon.queue.reply(request.path_params["id"], text))


@route("POST", "/jobs/{id}/steer", anyone=True)
async def steer(daemon: Daemon, request: Request) -> Any:
    text, after = (await body(request, Reply)).text, daemon.journal.events.last
    job = daemon.queue.steer(request.path_params["id"], text)
    return _going_on(daemon, job) | {"after": after}


@route("POST", "/jobs/{id}/retry", anyone=True)
async def retry(daemon: Daemon, request: Request) -> Any:
    return _going_on(daemon, daemon.queue.reply(request.path_params["id"], None))


@route("POST", "/jobs/{id}/escalate", anyone=True)
async def escalate(daemon: Daemon, request: Request) -> Any:
    return _going_on(daemon, daemon.queue.escalate(request.path_params["id"]))


def _going_on(daemon: Daemon, job: Job) -> dict[str, Any]:
    """`after` is the event from which to follow it."""
    before = daemon.journal.events.of_types(job.id, "job_waits")[-1:]
    after = (before[0].seq or 0) + 1 if before else 0
    return views.job_brief(daemon, job) | {"paused": daemon.journal.paused, "after": after}


@route("GET", "/budget")
async def budget(daemon: Daemon, request: Request) -> Any:
    config = daemon.config.current
    lanes = [
        {
            "lane": name,
            "job": config.lane(name).model_dump(include={"steps", "seconds", "cost", "items"}),
            "day": config.lane(name).daily._asdict(),
            "today": daemon.budget.today(name)._asdict(),
        }
        for name in get_args(LaneName)
    ]
    prices = [{"model": name, **config.price(name).model_dump()} for name in config.models]
    return {"lanes": lanes, "prices": prices}


@route("GET", "/jobs/{id}/undo")
async def undo_preview(daemon: Daemon, request: Request) -> Any:
    job = daemon.journal.jobs.get(request.path_params["id"])
    return [
        {"change": entry.id, "summary": entry.change.summary, "stays": back.message}
        if isinstance(back, EquerryError)
        else {"change": entry.id, **views.preview(daemon, back)}
        for entry, back in rewinding.steps(daemon.journal, daemon.answers, job.id)
    ]


@route("POST", "/jobs/{id}/undo")
async def undo(daemon: Daemon, request: Request) -> Any:
    """A job that is still going is stopped first."""
    seen = (await body(request, Rewind)).changes
    job = daemon.journal.jobs.get(request.path_params["id"])
    if stopped := job.status not in ENDED:
        daemon.queue.cancel(job.id)
    for entry in daemon.journal.changes.applied_in(job.id):
        await daemon.applier.outcome(entry.id)
    steps = rewinding.steps(daemon.journal, daemon.answers, job.id)
    if seen is not None and seen != [step.entry.id for step in steps]:
        raise EquerryError(
            "invalid_state", f"Job {job.id} has changed more since the preview. Undo it again."
        )
    if not steps and not stopped:
        raise EquerryError(
            "already_done", f"Job {job.id} has left nothing to undo. See `equerry show {job.id}`."
        )
    outcomes = await rewinding.rewind(daemon.answers, steps)
    await daemon.rest()
    undone = [each["status"] == "undone" for each in outcomes]
    status = "undone" if all(undone) else "partial" if any(undone) else "failed"
    return {"job": job.id, "status": status, "changes": outcomes}


@route("POST", "/pause", anyone=True)
async def pause(daemon: Daemon, request: Request) -> Any:
    await daemon.pause()
    started = daemon.journal.changes.with_status("started")
    return {"paused": True, "started": [entry.id for entry in started]}


@route("POST", "/resume")
async def resume(daemon: Daemon, request: Request) -> Any:
    daemon.resume()
    return {"paused": False}
