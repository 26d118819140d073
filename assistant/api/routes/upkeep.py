"""Routes for replacing the daemon, and for backups."""

import os
from pathlib import Path
from typing import Any

from pydantic import Field
from starlette.requests import Request

from assistant.api.routes.table import body, route
from assistant.daemon import Daemon
from capabilities.errors import EquerryError
from capabilities.records import Record


class Retirement(Record):
    # The daemon that the client saw, so that its successor is left alone.
    pid: int


class Order(Record):
    path: str = Field(pattern=r"^[^\x00]+$")
    passphrase: str
    replace: bool = False


@route("POST", "/backup")
async def backup(daemon: Daemon, request: Request) -> Any:
    from assistant.backup.making import make

    asked = await body(request, Order)
    home, journal, vault = daemon.home, daemon.journal, daemon.vault
    return vars(await make(home, journal, vault, Path(asked.path), asked.passphrase, asked.replace))


@route("GET", "/restore")
async def restore(daemon: Daemon, request: Request) -> Any:
    """What the latest restore did."""
    if not (restores := daemon.journal.restores):
        raise EquerryError("not_found", "Nothing has been restored here. See `equerry restore`.")
    places = (name for name in daemon.config.current.sources if os.path.isabs(name))
    missing = [place for place in places if not os.path.exists(place)]
    return {**restores[-1].body, "time": restores[-1].time, "missing": missing}


@route("POST", "/retire", anyone=True)
async def retire(daemon: Daemon, request: Request) -> Any:
    if (await body(request, Retirement)).pid != os.getpid():
        return {"busy": []}
    changes = daemon.journal.changes
    # One that is postponed may wait all night. It is asked for again.
    imminent = [entry for entry in changes.with_status("approved") if not entry.reason]
    busy = [f"change {entry.id}" for entry in imminent + changes.with_status("started")]
    busy += ["a backup or a check of the journal"] * daemon.journal.reading.locked()
    if not busy:
        daemon.applier.closing = True
        daemon.stopping.set()
    return {"busy": busy}
