"""Routes for the front desks, and for their callers' conversations."""

import base64
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import Field
from starlette.requests import Request

from assistant.api import views
from assistant.api.routes.table import body, route
from assistant.channels import numbers
from assistant.channels.contacts import Contact
from assistant.daemon import Daemon
from assistant.desks.door import NO_DESK
from assistant.journal.jobs import Job
from capabilities.errors import EquerryError
from capabilities.grants import lasting
from capabilities.jobs import ENDED
from capabilities.records import Record

_FOR_A_RECORD = 30
_UNTIL_RELEASED = 100 * 365 * 86_400
_REPLY_SECONDS = 300


class Span(Record):
    days: int = Field(7, ge=1, le=366)


class Listing(Record):
    desk: str | None = Field(None, pattern=r"^[a-z0-9-]+$")
    limit: int = Field(50, ge=1, le=1000)


class Filed(Record):
    # The file, in base64.
    data: str


class Switching(Record):
    approve: bool = False
    lasting: str = "90d"
    # From the offer that was shown.
    seal: str | None = None


class Reply(Record):
    text: str = Field(pattern=r"\S", max_length=4096)


def _view(daemon: Daemon, name: str, days: int = 7) -> dict[str, Any]:
    from assistant.desks import records

    desks = daemon.desks
    desk, rule = desks.shelf.last_good(name), desks.rule(name)
    return {
        "desk": name,
        "name": desk and desk.name,
        "number": desk and desk.number,
        "path": str(desks.shelf.path(name)),
        "on": desks.is_on(name),
        "lines": desks.lines(desk) if desk else [],
        "standing": rule and views.standing(daemon, rule),
        "troubles": desks.troubles(name),
        "days": days,
        **records.figures(daemon.journal, name, datetime.now(UTC) - timedelta(days=days)),
    }


def _known(daemon: Daemon, request: Request) -> str:
    """A desk whose file is broken can still be looked at and switched off."""
    if (name := str(request.path_params["name"])) not in daemon.desks.shelf.names:
        daemon.desks.shelf.get(name)
    return name


@route("GET", "/desks")
async def listed(daemon: Daemon, request: Request) -> Any:
    days = Span.model_validate(dict(request.query_params)).days
    return [_view(daemon, name, days) for name in daemon.desks.shelf.names]


@route("GET", "/desks/{name}")
async def desk(daemon: Daemon, request: Request) -> Any:
    days = Span.model_validate(dict(request.query_params)).days
    return _view(daemon, _known(daemon, request), days)


@route("GET", "/desks/{name}/file")
async def file(daemon: Daemon, request: Request) -> Any:
    """As it is read, less what it leaves to the defaults."""
    desk = daemon.desks.shelf.get(request.path_params["name"])
    return desk.model_dump(mode="json", exclude_defaults=True)


@route("POST", "/desks/{name}")
async def put(daemon: Daemon, request: Request) -> Any:
    name, filed = request.path_params["name"], await body(request, Filed)
    try:
        data = base64.b64decode(filed.data, validate=True)
    except ValueError:
        raise EquerryError("invalid_argument", "Send `data` in base64.") from None
    daemon.desks.shelf.put(name, data)
    return _view(daemon, name)


@route("GET", "/desks/{name}/on")
async def offer(daemon: Daemon, request: Request) -> Any:
    name, asked = request.path_params["name"], Switching.model_validate(dict(request.query_params))
    rule, found = daemon.desks.offer(name, lasting(asked.lasting)), daemon.desks.shelf.get(name)
    said = {key: template.say for key, template in found.templates.items()} | found.phrases
    return {
        "words": rule.words(daemon.config.current.zone),
        "templates": said | {field.name: field.ask for field in found.fields},
        "grants": found.grants.model_dump(),
        "seal": found.seal,
    }


@route("POST", "/desks/{name}/on")
async def on(daemon: Daemon, request: Request) -> Any:
    name, asked, desks = request.path_params["name"], await body(request, Switching), daemon.desks
    rule = desks.offer(name, lasting(asked.lasting))
    if asked.seal not in (None, desks.shelf.get(name).seal):
        raise EquerryError("invalid_state", f"{name} has changed since it was shown. Try again.")
    desks.switch_on(name, rule if asked.approve else None)
    return _view(daemon, name)


@route("POST", "/desks/{name}/off", anyone=True)
async def off(daemon: Daemon, request: Request) -> Any:
    daemon.desks.switch_off(name := _known(daemon, request))
    return _view(daemon, name)


@route("POST", "/desks/{name}/remove")
async def remove(daemon: Daemon, request: Request) -> Any:
    """Its file is kept under another name, and its conversations stay in the journal."""
    daemon.desks.switch_off(name := _known(daemon, request))
    path = daemon.desks.shelf.path(name)
    return {"removed": name, "kept": str(path.replace(path.with_suffix(".removed")))}


def _caller(daemon: Daemon, jobs: list[Job]) -> dict[str, Any]:
    from assistant.desks import records

    journal, first = daemon.journal, jobs[0]
    record = records.customer(journal, jobs)
    line = daemon.config.last_good.lines.get(record.get("line", ""))
    entries = (e for job in jobs if job.status not in ENDED for e in journal.changes.of_job(job.id))
    return record | {
        "conversation": first.conversation,
        "desk": None if first.desk == NO_DESK else first.desk,
        "time": views.local(daemon, jobs[-1].created),
        "taken": bool(daemon.desks.door.taken_for(first.conversation)),
        "opted_out": bool(line and Contact(journal, line, record["number"]).opted_out),
        "waiting": [entry.id for entry in entries if entry.status == "proposed"],
    }


def _conversation(daemon: Daemon, request: Request) -> str:
    """Named by any of its jobs, or by the caller's number."""
    journal, given = daemon.journal, str(request.path_params["who"])
    if given.startswith("j"):
        daemon.desks.door.last_heard(conversation := journal.jobs.get(given).conversation)
        return conversation
    # With no country's code, it may be from that of any line.
    readings = {given}
    for line in daemon.config.last_good.lines.values():
        with suppress(EquerryError):
            readings.add(numbers.read(given, line.number))
    found = {
        str(known): name
        for name in (*daemon.desks.shelf.names, NO_DESK)
        for number in readings
        if (known := journal.channels.state("thread", name, number).get("conversation"))
    }
    if len(found) == 1:
        return next(iter(found))
    if not found:
        raise EquerryError("not_found", f"{given} has not been in touch. See `equerry desk show`.")
    choices = " or ".join(f"{id} ({name})" for id, name in found.items())
    raise EquerryError("ambiguous", f"{given} has used several desks. Name {choices}.")


@route("GET", "/callers")
async def callers(daemon: Daemon, request: Request) -> Any:
    asked, journal = Listing.model_validate(dict(request.query_params)), daemon.journal
    found = journal.desks.conversations(asked.desk, asked.limit)
    return [_caller(daemon, journal.jobs.in_conversation(id, _FOR_A_RECORD)) for id in found]


@route("GET", "/callers/{who}")
async def caller(daemon: Daemon, request: Request) -> Any:
    from assistant.desks import records

    limit = Listing.model_validate(dict(request.query_params)).limit
    jobs = daemon.journal.jobs.in_conversation(_conversation(daemon, request), limit)
    said = [
        each.model_dump() | {"time": views.local(daemon, each.time)}
        for each in records.said(daemon.journal, jobs)
    ]
    return _caller(daemon, jobs) | {"said": said}


@route("POST", "/callers/{who}/take", anyone=True)
async def take(daemon: Daemon, request: Request) -> Any:
    daemon.desks.door.take_over(id := _conversation(daemon, request), _UNTIL_RELEASED)
    return {"conversation": id, "taken": True}


@route("POST", "/callers/{who}/release")
async def release(daemon: Daemon, request: Request) -> Any:
    daemon.desks.door.take_over(id := _conversation(daemon, request), 0)
    return {"conversation": id, "taken": False}


@route("POST", "/callers/{who}/reply", anyone=True)
async def reply(daemon: Daemon, request: Request) -> Any:
    """Gives the change, which waits for a yes like any other."""
    journal, door = daemon.journal, daemon.desks.door
    daemon.answers.require_unpaused()
    id = door.reply(_conversation(daemon, request), (await body(request, Reply)).text).id
    rested = ("waiting_human", *ENDED)
    await door.until(id, lambda: journal.jobs.get(id).status in rested, _REPLY_SECONDS)
    for entry in journal.changes.of_job(id):
        return views.change_whole(daemon, entry)
    cause = journal.jobs.get(id).answer or f"It has not been proposed yet. See `equerry show {id}`."
    raise EquerryError("invalid_state", cause)
