"""Routes that give, list and revoke grants."""

from collections.abc import Iterable
from typing import Any

from starlette.requests import Request

from assistant.api.routes.table import body, route
from assistant.daemon import Daemon
from assistant.grants import wording
from assistant.grants.keeping import Edit
from capabilities.grants import Grant, lasting
from capabilities.records import Record
from capabilities.text import count


class Revocation(Record):
    client: str
    server: str = "all"
    scopes: list[str] = []
    # Where a relative path starts.
    cwd: str | None = None


class NewGrant(Revocation):
    server: str
    write: bool = False
    lasts: str | None = None
    also: bool = False


@route("GET", "/grants")
async def grants(daemon: Daemon, request: Request) -> Any:
    sources = daemon.sources.grants.sources
    live = (grant for grant in daemon.sources.grants.live if grant.source in sources)
    return _views(daemon, sorted(live, key=lambda grant: (grant.holder, grant.server, grant.name)))


@route("POST", "/grants")
async def grant(daemon: Daemon, request: Request) -> Any:
    new = await body(request, NewGrant)
    length = None if new.lasts is None else lasting(new.lasts)
    edit = await daemon.sources.grants.give(
        new.client,
        new.server,
        new.scopes,
        write=new.write,
        length=length,
        also=new.also,
        cwd=new.cwd,
    )
    return _enforced(daemon, new.client, edit)


@route("POST", "/revoke", anyone=True)
async def revoke(daemon: Daemon, request: Request) -> Any:
    old = await body(request, Revocation)
    edit = await daemon.sources.grants.revoke(old.client, old.server, old.scopes, old.cwd)
    return _enforced(daemon, old.client, edit)


def _enforced(daemon: Daemon, client: str, edit: Edit) -> dict[str, Any]:
    changes = daemon.journal.changes
    if edit.taken:
        # Or a client that has just lost a grant would seem to be asking for it anew.
        daemon.clients.answered(client)
    waiting = changes.with_status("proposed") + changes.with_status("approved")
    daemon.answers.withdraw_ungranted()
    cancelled = [entry.id for entry in waiting if changes.get(entry.id).status == "cancelled"]
    said = f"Cancelled {count(len(cancelled), 'waiting change')}: {', '.join(cancelled)}."
    return {
        "client": client,
        "granted": _views(daemon, edit.given),
        "revoked": _views(daemon, edit.taken),
        "cancelled": cancelled,
        "notes": edit.notes + [said] * bool(cancelled),
    }


def _views(daemon: Daemon, grants: Iterable[Grant]) -> list[dict[str, Any]]:
    return [wording.view(grant, daemon.config.current.zone) for grant in grants]
