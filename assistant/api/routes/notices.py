"""Routes for notices, and for the tray's view of the daemon."""

from typing import Any, Literal

from pydantic import Field
from starlette.requests import Request

from assistant.api import views
from assistant.api.routes.table import body, route
from assistant.daemon import Daemon
from capabilities.records import Record


class Listing(Record):
    # How many of the latest delivered ones to give as well.
    delivered: int = Field(0, ge=0, le=1000)


class Taken(Record):
    notices: list[int]
    via: Literal["desktop", "app", "command"]


@route("GET", "/notices")
async def listed(daemon: Daemon, request: Request) -> Any:
    asked = Listing.model_validate(dict(request.query_params))
    found = [notice for notice in daemon.notices.current() if notice.state != "delivered"]
    found += daemon.notices.delivered(asked.delivered)
    return [each.model_dump(mode="json") for each in sorted(found, key=lambda each: each.notice)]


@route("POST", "/notices/ack", anyone=True)
async def acknowledge(daemon: Daemon, request: Request) -> Any:
    taken = await body(request, Taken)
    return {"acknowledged": daemon.notices.acknowledge(taken.notices, taken.via)}


@route("GET", "/glance")
async def glance(daemon: Daemon, request: Request) -> Any:
    notices, wording = daemon.notices.current(), daemon.notices.wording()
    # A job's changes are reviewed together, and any other by itself.
    sets = [
        each
        for changes in wording.waiting.values()
        for each in ([changes] if changes[0].job else ([change] for change in changes))
    ]
    approvals = ((wording.approval(changes), len(changes)) for changes in sets)
    quiet, jobs = daemon.notices.quiet_until(), daemon.journal.jobs
    return {
        "paused": daemon.journal.paused,
        "working": len(jobs.with_status("running")),
        "approvals": [
            {"title": words.title, "text": words.text, "opens": words.opens, "changes": changes}
            for words, changes in approvals
        ],
        "notices": [notice.model_dump(mode="json") for notice in notices],
        "alerts": [alert["message"] for alert in views.alerts(daemon)],
        "quiet_until": quiet and quiet.isoformat(),
        "details": daemon.config.last_good.desktop.details,
    }
