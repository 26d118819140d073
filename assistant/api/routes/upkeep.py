"""Routes for replacing the daemon, and for backups."""

import os
from typing import Any

from starlette.requests import Request

from assistant.api.routes.table import body, route
from assistant.daemon import Daemon
from capabilities.records import Record


class Retirement(Record):
    # The daemon that the client saw, so that its successor is left alone.
    pid: int


@route("POST", "/retire", anyone=True)
async def retire(daemon: Daemon, request: Request) -> Any:
    if (await body(request, Retirement)).pid != os.getpid():
        return {"busy": []}
    changes = daemon.journal.changes
    busy = [
        f"change {e.id}" for e in changes.with_status("approved") + changes.with_status("started")
    ]
    if not busy:
        daemon.applier.closing = True
        daemon.stopping.set()
    return {"busy": busy}
