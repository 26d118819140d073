"""How jobs and changes look to a client."""

import os
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from assistant.checks.items import resolved
from assistant.client import API_REVISION, Condition
from assistant.daemon import Daemon
from assistant.jobs import fixing, waiting
from assistant.journal.changes import Entry
from assistant.journal.jobs import Job
from capabilities import preview as wording
from capabilities import trace
from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.jobs import ENDED
from capabilities.picking import items_of
from capabilities.standing import Standing


def job_brief(daemon: Daemon, job: Job) -> dict[str, Any]:
    fields = job.model_dump(exclude={"number", "id", "error", "created"})
    answers = daemon.journal.answers
    fields |= {"flags": answers.checked(job.id).get("flags", []), **answers.mark(job.id)}
    return {"job": job.id, **fields, "created": local(daemon, job.created)}


def job_whole(daemon: Daemon, job: Job) -> dict[str, Any]:
    view = job_brief(daemon, job)
    if job.error:
        view["error"] = {"code": job.error, "message": job.answer}
    view["paused"] = daemon.journal.paused
    wait = waiting.of(daemon.journal, job)
    view["waits"] = wait and wait.model_dump(mode="json", exclude={"call"})
    view["can_escalate"] = bool(daemon.journal.events.of_types(job.id, "job_stuck"))
    plans = daemon.journal.events.of_types(job.id, "plan")
    view["plan"] = plans[-1].body["steps"] if plans else None
    checked = daemon.journal.answers.checked(job.id)
    view["citations"] = [resolved(daemon.journal, each) for each in checked.get("citations", ())]
    view["review"] = checked.get("review")
    if job.status in ENDED:
        view["receipt"] = daemon.journal.changes.receipt_of(job.id)
    for done in daemon.journal.events.of_types(job.id, "steps_done") if job.routine else ():
        # What it has to say is known before its review, and may be the reason for that.
        view["said"] = done.body["text"]
    if fix := fixing.record(daemon.journal, job):
        view["fix"] = fix
    if job.dry:
        found = daemon.journal.events.of_types(job.id, "would_propose")
        view["would_propose"] = [event.body for event in found]
    view["changes"] = [change_brief(daemon, e) for e in daemon.journal.changes.of_job(job.id)]
    view["events"] = [event.to_json() for event in daemon.journal.events.read(job=job.id)]
    return view


def change_brief(daemon: Daemon, entry: Entry) -> dict[str, Any]:
    applied = entry.status in ("done", "partial")
    return {
        "change": entry.id,
        "status": entry.status,
        "tool": entry.tool,
        "summary": entry.change.summary,
        "outcome": entry.outcome(),
        "can_undo": entry.status == "approved" or (applied and _has_inverse(entry)),
        "job": entry.job,
        "client": entry.caller.client,
        "routine": entry.caller.routine,
        "undoes": entry.undoes,
        "supersedes": entry.supersedes,
        "standing": entry.standing,
        "created": local(daemon, entry.created),
    }


def change_whole(daemon: Daemon, entry: Entry) -> dict[str, Any]:
    output = {key: value for receipt in entry.settled for key, value in receipt.output.items()}
    view = {**change_brief(daemon, entry), **preview(daemon, entry.change), "result": output}
    if entry.status == "superseded":
        view["replaced_by"] = daemon.journal.changes.successor(entry.id).id
    if entry.status == "proposed":
        items = [item.label for item in items_of(entry.change)]
        wait = timedelta(days=daemon.config.last_good.approval_days)
        view["arguments"], view["items"] = entry.editable, items if items[1:] else []
        job = daemon.journal.jobs.get(entry.job) if entry.job else None
        view["more_to_come"] = job is not None and job.status == "running"
        view["started_by"] = job.origin if job and not entry.caller.by_owner else None
        view["expires"] = local(daemon, (datetime.fromisoformat(entry.created) + wait).isoformat())
    return view


def preview(daemon: Daemon, change: Change) -> dict[str, Any]:
    return {
        **change.model_dump(mode="json", exclude={"parts", "origins", "concerns"}),
        "origins": [{**each.model_dump(), "words": each.words} for each in change.origins],
        "undoable": change.undoable,
        "recipients": change.recipients,
        "hold_seconds": daemon.answers.hold(change),
    }


def drawn(view: dict[str, Any]) -> dict[str, Any]:
    """A change's view, with the lines that the terminal shows for it. Their text is inert."""
    lines = {"lines": wording.body(view), "stakes": wording.stakes(view)}
    return view | {name: [line._asdict() for line in each] for name, each in lines.items()}


def traced(event: dict[str, Any]) -> dict[str, Any]:
    """An event, with its line of the trace if it has one."""
    return event | {"line": line._asdict()} if (line := trace.line_for(event)) else event


def standing(daemon: Daemon, rule: Standing) -> dict[str, Any]:
    return {
        "standing": rule.id,
        "client": rule.holder,
        "tool": rule.tool,
        "scope": sorted(rule.extent.places),
        "recipients": sorted(rule.extent.recipients),
        "per_day": rule.per_day,
        "used": daemon.standing.used(rule),
        "until": local(daemon, rule.until.isoformat()),
        "words": rule.words(daemon.config.last_good.zone),
    }


def status(daemon: Daemon) -> dict[str, Any]:
    """Answers even when the config file is broken, so that the daemon can still be stopped."""
    everyone: dict[str, Any] = {**daemon.supervisor.all_processes, **daemon.plugged.adapters}
    running = [(name, p.pid) for name, p in everyone.items() if p.pid]
    view: dict[str, Any] = {
        "running": True,
        "pid": os.getpid(),
        "api": API_REVISION,
        "manager": said.manager if (said := Condition.read(daemon.home)) else None,
        "servers": [{"name": name, "pid": pid} for name, pid in running],
        "seq": daemon.journal.events.last,
        "paused": daemon.journal.paused,
        "passphrase": daemon.passphrase.is_set,
        "mcp_url": daemon.doors.port and daemon.doors.port.url,
        "web_url": daemon.channels.site and daemon.channels.site.url,
        "desks": daemon.desks.shelf.names,
        "alerts": alerts(daemon),
        "sources": [],
        "model": None,
    }
    with suppress(EquerryError):
        config = daemon.config.current
        view["zone"] = config.zone.key
        view["sources"] = [{"name": n, "kind": s.kind} for n, s in config.sources.items()]
        view["models"] = list(config.models)
        model = config.models[name := config.model_for("mechanic")]
        view["model"] = {"name": name, "model": model.model, "remote": model.is_remote}
    return view


def alerts(daemon: Daemon) -> list[dict[str, Any]]:
    standing = daemon.journal.alerts.standing
    return [{**each.model_dump(), "since": local(daemon, each.since)} for each in standing]


def _has_inverse(entry: Entry) -> bool:
    return any(receipt.inverse for receipt in entry.settled)


def local(daemon: Daemon, time: str) -> str:
    moment = datetime.fromisoformat(time).astimezone(daemon.config.last_good.zone)
    return moment.isoformat(timespec="seconds")
