"""Routes that sum things up for the owner's screen. They call no model, and leave no record."""

import asyncio
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import AwareDatetime
from starlette.requests import Request

from assistant.api import views
from assistant.api.routes.table import route
from assistant.daemon import Daemon
from assistant.jobs import waiting
from capabilities import wire
from capabilities.errors import EquerryError
from capabilities.jobs import ENDED
from capabilities.records import Record
from capabilities.sources import Source

_MAILS = 25
_JOBS = 500


class Visit(Record):
    # When the owner last looked.
    since: AwareDatetime | None = None


@route("GET", "/home")
async def home(daemon: Daemon, request: Request) -> Any:
    since = Visit.model_validate(dict(request.query_params)).since
    config, journal = daemon.config.current, daemon.journal
    now, kinds = datetime.now(config.zone), {each.kind for each in config.sources.values()}

    async def read(kind: str, tool: str, field: str, **arguments: Any) -> dict[str, Any] | None:
        if kind not in kinds:
            return None
        try:
            found = await daemon.gate.glance(tool, **arguments)
        except EquerryError as error:
            return {"items": [], "trouble": error.message}
        return {"items": found[field], "trouble": None}

    days = [(now.date() + timedelta(days=n)).isoformat() for n in (0, 2)]
    events, mail = await asyncio.gather(
        read("calendar", "calendar_list", "events", start=days[0], end=days[1]),
        read("mail", "mail_waiting", "owed", limit=_MAILS),
    )
    # At least a day, so that a look in passing does not empty the list.
    first = min(since or now, now - timedelta(days=1)).astimezone(UTC)
    ran = journal.jobs.in_background(first.isoformat(), _JOBS)
    stalled = ((job, waiting.of(journal, job)) for job in journal.jobs.with_status("waiting_human"))
    return {
        "now": now.isoformat(timespec="seconds"),
        "paused": journal.paused,
        "alerts": views.alerts(daemon),
        "has_model": bool(config.models),
        "has_sources": bool(config.sources),
        "events": events,
        "mail": mail,
        "approvals": [
            views.change_brief(daemon, e) for e in journal.changes.with_status("proposed")
        ],
        "unknown": [views.change_brief(daemon, e) for e in journal.changes.with_status("unknown")],
        "stalled": [
            {"job": job.id, "goal": job.goal, "kind": wait.kind} for job, wait in stalled if wait
        ],
        "ran": [
            job.model_dump(include={"goal", "status", "origin", "late"})
            | {"job": job.id, "answer": (job.answer or "")[:500], "ended": job.status in ENDED}
            | {"created": datetime.fromisoformat(job.created).astimezone(config.zone).isoformat()}
            for job in ran
        ],
    }


@route("GET", "/sources")
async def sources(daemon: Daemon, request: Request) -> Any:
    config = daemon.config.current
    listed = await asyncio.gather(*(_source(daemon, *each) for each in config.sources.items()))
    chosen = {lane: config.lane(lane).model for lane in ("mechanic", "genius")}
    usual = config.default_model or next(iter(config.models), None)
    models = [
        {
            "name": name,
            "kind": "model",
            "state": "ready",
            "remote": model.is_remote,
            "lanes": [lane for lane, own in chosen.items() if (own or usual) == name],
            "settings": model.model_dump(mode="json", exclude_none=True),
        }
        for name, model in config.models.items()
    ]
    return [*models, *listed]


async def _source(daemon: Daemon, name: str, source: Source) -> dict[str, Any]:
    limits = [each for each in daemon.sources.grants.limits if each.source == name]
    view: dict[str, Any] = {
        "name": name,
        "kind": source.kind,
        "state": "ready",
        "local_only": daemon.scopes.is_local_only(name),
        "access": {each.server: each.access for each in limits},
        "settings": source.model_dump(mode="json", exclude_none=True, exclude={"env", "headers"}),
    }
    if not limits:
        return view | {"state": "trouble", "trouble": "It has no grant. Add it again."}
    if source.kind == "server":
        plugged = daemon.plugged.view(name)
        state = "review" if plugged["needs_review"] else "ready"
        return view | {"state": state, "tools": len(plugged["tools"])}
    if source.kind == "telegram" and (fault := daemon.channels.troubles.get(name)):
        return view | {"state": "trouble", "trouble": fault}
    if name not in daemon.sources.followed:
        return view
    if daemon.journal.paused:
        # Asking would start its server.
        return view | {"state": "paused"}
    try:
        trouble, progress = await daemon.sources.trouble(name), await daemon.sources.progress(name)
    except EquerryError as error:
        trouble, progress = error, wire.Progress()
    view |= progress.model_dump()
    if trouble:
        return view | {"state": "trouble", "trouble": trouble.message}
    return view | {"state": "syncing" if progress.done < progress.total else "ready"}
