"""Routes for schedules and reminders. The owner's command is the yes."""

from itertools import islice
from typing import Any

from starlette.requests import Request

from assistant.api import views
from assistant.api.routes.table import body, route
from assistant.config import LaneName
from assistant.daemon import Daemon
from assistant.schedules.schedule import Schedule
from capabilities.errors import EquerryError
from capabilities.records import Record

_RUNS_SHOWN = 3


class NewSchedule(Record):
    when: str
    goal: str
    # Only say the text, with no model.
    remind: bool = False
    lane: LaneName = "mechanic"
    model: str | None = None


def view(daemon: Daemon, each: Schedule) -> dict[str, Any]:
    zone, due = daemon.config.last_good.zone, daemon.schedules.next_due(each)
    runs = islice(each.timing.runs(due, zone), _RUNS_SHOWN)
    coming = [run.astimezone(zone).isoformat(timespec="seconds") for run in runs]
    last = daemon.journal.jobs.started_by(each.origin, 1)
    return {
        "schedule": each.id,
        "kind": each.kind,
        "goal": each.text,
        "when": each.when,
        "words": each.timing.words(zone),
        "repeats": each.timing.repeats,
        "next": coming[0] if coming else None,
        "coming": coming,
        "lane": each.lane if each.kind == "job" else None,
        "model": each.model,
        "problem": daemon.schedules.troubles.get(each.id),
        "last": views.job_brief(daemon, last[0]) if last else None,
    }


@route("GET", "/schedules")
async def listed(daemon: Daemon, request: Request) -> Any:
    return [view(daemon, each) for each in daemon.schedules.soonest_first()]


@route("POST", "/schedules")
async def add(daemon: Daemon, request: Request) -> Any:
    asked, notes = await body(request, NewSchedule), []
    kind = "reminder" if asked.remind else "job"
    new = daemon.schedules.draft(
        asked.when, asked.goal, kind=kind, lane=asked.lane, model=asked.model
    )
    try:
        if not asked.remind:
            daemon.config.current.model_for(asked.lane, asked.model)
    except EquerryError as error:
        if asked.model:
            raise
        notes.append(f"It cannot run as things are. {error.message}")
    if daemon.journal.paused:
        notes.append("Equerry is paused, and starts nothing until `equerry resume`.")
    daemon.schedules.add(new)
    return view(daemon, new) | {"notes": notes}


@route("POST", "/schedules/{id}/remove")
async def remove(daemon: Daemon, request: Request) -> Any:
    """Guarded, as a reminder that is gone cannot be brought back."""
    old = daemon.schedules.get(request.path_params["id"])
    was = view(daemon, old)
    daemon.schedules.remove(old)
    return was | {"removed": old.id}
