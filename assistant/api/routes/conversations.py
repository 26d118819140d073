"""Routes for the app's conversation and trace. Each gives one bounded page."""

from datetime import datetime
from typing import Any, get_args

from pydantic import Field
from starlette.requests import Request

from assistant.api import views
from assistant.api.routes.table import Drawing, route
from assistant.checks.items import resolved
from assistant.config import LaneName
from assistant.daemon import Daemon
from assistant.journal import Journal
from assistant.journal.events import Event
from capabilities.pruning import pruned
from capabilities.records import Record

_REQUESTS = 200
_GIST_CHARACTERS = 300


class Looking(Record):
    query: str = Field("", max_length=2000)
    limit: int = Field(50, ge=1, le=1000)


class Reading(Record):
    before: str | None = None
    limit: int = Field(10, ge=1, le=100)


class Tracing(Drawing):
    job: str | None = None
    before: int = Field(2**62, ge=0, le=2**62)
    limit: int = Field(100, ge=1, le=1000)


@route("GET", "/conversations")
async def conversations(daemon: Daemon, request: Request) -> Any:
    asked, shelf = Looking.model_validate(dict(request.query_params)), daemon.journal.conversations
    zone = daemon.config.last_good.zone
    return [
        {
            "conversation": each.conversation,
            "job": each.job,
            "goal": each.goal[:_GIST_CHARACTERS],
            "answer": (each.answer or "")[:_GIST_CHARACTERS],
            "created": datetime.fromisoformat(each.created)
            .astimezone(zone)
            .isoformat("T", "seconds"),
            "jobs": shelf.totals(each.conversation)[0],
        }
        for each in shelf.find(asked.query, asked.limit)
    ]


@route("GET", "/conversations/{job}")
async def conversation(daemon: Daemon, request: Request) -> Any:
    """Its latest jobs as they stand at the event `seq`, from which the stream can go on."""
    asked, journal = Reading.model_validate(dict(request.query_params)), daemon.journal
    id, view = request.path_params["job"], {"seq": journal.events.last}
    if id == "latest":
        if not (found := journal.conversations.find("", 1)):
            return view | {"conversation": None, "cost": 0, "earlier": False, "jobs": []}
        id = found[0].job
    whole = journal.jobs.get(id).conversation
    if asked.before:
        jobs = journal.jobs.before(journal.jobs.get(asked.before), asked.limit + 1)
    else:
        jobs = journal.jobs.in_conversation(whole, asked.limit + 1)
    earlier = len(jobs) > asked.limit
    return view | {
        "conversation": whole,
        "cost": journal.conversations.totals(whole)[1],
        "earlier": earlier,
        "jobs": [
            {
                "job": job.id,
                "events": [_named(journal, e) for e in journal.conversations.said(job.id)],
            }
            for job in jobs[earlier:]
        ],
    }


def _named(journal: Journal, event: Event) -> dict[str, Any]:
    said = event.to_json()
    if cited := said.get("citations"):
        said["citations"] = [resolved(journal, each) for each in cited]
    return said


@route("GET", "/trace")
async def trace(daemon: Daemon, request: Request) -> Any:
    """`jobs` has the first event of each job that began before this page."""
    asked, journal = Tracing.model_validate(dict(request.query_params)), daemon.journal
    events = journal.conversations.steps(asked.job, asked.before, asked.limit)
    begun = {e.job for e in events if e.job} - {e.job for e in events if e.type == "job_created"}
    return {
        "seq": journal.events.last,
        "earlier": len(events) == asked.limit,
        "jobs": [
            e.to_json() for job in begun if job for e in journal.events.read(job=job, limit=1)
        ],
        "events": [
            pruned(views.traced(event.to_json()) if asked.drawn else event.to_json())
            for event in events
        ],
    }


@route("GET", "/requests")
async def requests(daemon: Daemon, request: Request) -> Any:
    return daemon.journal.conversations.requests(_REQUESTS)


@route("GET", "/lanes")
async def lanes(daemon: Daemon, request: Request) -> Any:
    config = daemon.config.current
    return {
        "lanes": {lane: config.model_for(lane) for lane in get_args(LaneName) if config.models},
        "models": {
            name: {"model": each.model, "remote": each.is_remote}
            for name, each in config.models.items()
        },
        "persona": config.default_persona,
    }
