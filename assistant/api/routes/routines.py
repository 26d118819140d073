"""Routes for routines."""

from typing import Any

from pydantic import Field
from starlette.requests import Request

from assistant.api import views
from assistant.api.routes.table import body, route
from assistant.daemon import Daemon
from assistant.jobs import piped
from assistant.routines import reading, saving, settings
from assistant.routines.routine import Routine
from assistant.routines.shelf import SHIPPED, Filed
from assistant.routines.writing import Draft
from capabilities.errors import EquerryError
from capabilities.grants import Caller, lasting
from capabilities.jobs import DRAFTING, ROUTINE
from capabilities.records import Record

_RUNS_SHOWN = 10


class Terms(Record):
    lasting: str = "90d"


class Switching(Terms):
    # Whether to give the standing approvals that it is offered.
    approve: bool = False
    # From the offer that the owner saw. If the offer is another by now, nothing is done.
    seal: str | None = None


class Text(Record):
    text: str = ""
    # In its place, a file's bytes in base64, however it was saved.
    data: str = ""
    # Refuse to take the place of another routine.
    new: bool = False


class Settings(Record):
    settings: dict[str, Any]


class Description(Record):
    description: str = Field(pattern=r"\S", max_length=5000)
    model: str | None = None


class Saving(Record):
    when: str | None = None
    goal: bool = False


def brief(daemon: Daemon, name: str) -> dict[str, Any]:
    routines = daemon.routines
    filed = routines.shelf.find(name) or Filed(name, routines.shelf.own_path(name))
    routine, on = filed.routine, name in daemon.journal.routines.on
    due = daemon.triggers.next_due(name) if on else None
    last = daemon.journal.routines.runs(ROUTINE + name, 1)
    trouble = on and (routines.problem(name) or daemon.triggers.troubles().get(name))
    return {
        "routine": name,
        "on": on,
        "path": str(filed.path),
        "shipped": (SHIPPED / filed.path.name).exists(),
        "description": routine.description if routine else "",
        "trigger": routine and (routine.trigger.words if routine.trigger else "by hand"),
        "uses_model": bool(routine and routine.uses_model),
        "unset": reading.unset(routine) if routine else [],
        "problem": trouble or filed.problem,
        "next": due and due.astimezone(daemon.config.last_good.zone).isoformat(timespec="seconds"),
        "last": views.job_brief(daemon, last[0]) if last else None,
    }


def whole(daemon: Daemon, name: str) -> dict[str, Any]:
    filed, runs = daemon.routines.shelf.get(name), daemon.journal.routines.runs
    return brief(daemon, name) | {
        **(outline(filed.routine, filed.text) if filed.routine else {"text": filed.text}),
        "standing": [views.standing(daemon, rule) for rule in daemon.routines.approvals(name)],
        "runs": [views.job_brief(daemon, job) for job in runs(ROUTINE + name, _RUNS_SHOWN)],
    }


def outline(routine: Routine, text: str) -> dict[str, Any]:
    """What a file says, for the owner to judge."""
    helps, limits = settings.explained(text), routine.narrowing.limits
    return {
        "text": text,
        "trigger": routine.trigger.words if routine.trigger else "by hand",
        "uses_model": routine.uses_model,
        "lane": routine.lane,
        "persona": routine.persona,
        "goal": routine.goal,
        "steps": [step.words for step in routine.steps],
        "tools": routine.narrowing.tools,
        "grants": limits and [limit.model_dump() for limit in limits],
        "budget": routine.budget.model_dump(exclude_none=True),
        "settings": [
            {"name": k, "value": v, "help": helps.get(k, ""), "required": k in routine.required}
            for k, v in routine.settings.items()
        ],
    }


async def _offer(daemon: Daemon, name: str, terms: Terms) -> dict[str, Any]:
    await daemon.routines.require_workable(name)
    rules = daemon.routines.offers(name, lasting(terms.lasting))
    return {
        "routine": name,
        "seal": daemon.routines.seal(name, rules),
        "offers": [views.standing(daemon, rule) | {"standing": None} for rule in rules],
    }


@route("GET", "/routines")
async def listed(daemon: Daemon, request: Request) -> Any:
    daemon.routines.review()
    names = sorted({*daemon.routines.shelf.names, *daemon.journal.routines.on})
    return [brief(daemon, name) for name in names]


@route("GET", "/routines/{name}")
async def one(daemon: Daemon, request: Request) -> Any:
    daemon.routines.review()
    return whole(daemon, request.path_params["name"])


@route("GET", "/routines/{name}/on")
async def offer(daemon: Daemon, request: Request) -> Any:
    terms = Terms.model_validate(dict(request.query_params))
    return await _offer(daemon, request.path_params["name"], terms)


@route("POST", "/routines/{name}/on")
async def switch_on(daemon: Daemon, request: Request) -> Any:
    name, asked = request.path_params["name"], await body(request, Switching)
    rules = daemon.routines.offers(name, lasting(asked.lasting)) if asked.approve else []
    if rules and asked.seal not in (None, daemon.routines.seal(name, rules)):
        raise EquerryError("invalid_state", f"{name} changed meanwhile. Switch it on again.")
    if rules:
        daemon.answers.require_unpaused()
    await daemon.routines.switch_on(name, rules)
    return whole(daemon, name)


@route("POST", "/routines/{name}/off", anyone=True)
async def switch_off(daemon: Daemon, request: Request) -> Any:
    if (name := request.path_params["name"]) not in daemon.journal.routines.on:
        daemon.routines.shelf.get(name)
    daemon.routines.switch_off(name)
    return brief(daemon, name)


@route("POST", "/routines/{name}/run")
async def run(daemon: Daemon, request: Request) -> Any:
    """Guarded, as a run may use standing approvals at a time that the owner did not agree to."""
    daemon.answers.require_unpaused()
    job = await daemon.routines.run(request.path_params["name"], dry=False)
    return views.job_brief(daemon, job)


@route("POST", "/routines/{name}/dry-run")
async def dry_run(daemon: Daemon, request: Request) -> Any:
    """Guarded, as a trigger may run a registered command."""
    daemon.answers.require_unpaused()
    job = await daemon.routines.run(request.path_params["name"], dry=True)
    return views.job_brief(daemon, job)


@route("POST", "/routines/{name}")
async def write(daemon: Daemon, request: Request) -> Any:
    name, asked = request.path_params["name"], await body(request, Text)
    if asked.new:
        daemon.routines.require_free(name)
    daemon.routines.write(name, piped.text_of(asked.data) if asked.data else asked.text)
    return whole(daemon, name)


@route("POST", "/routines/{name}/settings")
async def fill_in(daemon: Daemon, request: Request) -> Any:
    name, asked = request.path_params["name"], await body(request, Settings)
    filed = daemon.routines.shelf.get(name)
    _ = filed.sound
    daemon.routines.write(name, settings.with_settings(filed.text, asked.settings))
    return whole(daemon, name)


@route("POST", "/routines/{name}/remove")
async def remove(daemon: Daemon, request: Request) -> Any:
    daemon.routines.remove(name := request.path_params["name"])
    return {"removed": name, "shipped": bool(daemon.routines.shelf.find(name))}


@route("POST", "/drafts", anyone=True)
async def describe(daemon: Daemon, request: Request) -> Any:
    asked = await body(request, Description)
    daemon.answers.require_unpaused()
    model = daemon.config.current.model_for("genius", asked.model)
    job = daemon.journal.jobs.add(asked.description, "genius", model, None, origin=DRAFTING)
    daemon.queue.dispatch()
    return views.job_brief(daemon, job)


@route("GET", "/jobs/{id}/routine")
async def draft(daemon: Daemon, request: Request) -> Any:
    """What the job drafted, or else a routine that does what it did."""
    journal, asked = daemon.journal, Saving.model_validate(dict(request.query_params))
    job = journal.jobs.get(request.path_params["id"])
    if drafted := journal.events.of_types(job.id, "routine_drafted"):
        made = Draft(**drafted[0].body)
    else:
        specs = {spec.name: spec for spec in await daemon.gate.tools(Caller())}
        config = daemon.config.current
        made = saving.draft_of(journal, config, job, specs, asked.when, as_goal=asked.goal)
    try:
        return outline(reading.read(made.text), made.text) | made.model_dump()
    except reading.Broken as error:
        raise EquerryError("invalid_argument", f"That makes no routine: {error}.") from None
