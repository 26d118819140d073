"""Routes for watching the daemon."""

from typing import Any

from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse

from assistant.api import views
from assistant.api.routes.table import route
from assistant.daemon import Daemon
from assistant.health.report import report
from capabilities.errors import EquerryError
from capabilities.records import Record


class Span(Record):
    hours: int = Field(24, ge=1, le=24 * 366)


@route("GET", "/health")
async def health(daemon: Daemon, request: Request) -> Any:
    return {"status": "ok"}


@route("GET", "/ready")
async def ready(daemon: Daemon, request: Request) -> Any:
    if hindrances := daemon.health.hindrances():
        error = EquerryError("unavailable", " ".join(hindrances.values())).to_json()
        return JSONResponse({"ready": False, "failing": list(hindrances), "error": error}, 503)
    return {"ready": True, "failing": []}


@route("GET", "/metrics")
async def metrics(daemon: Daemon, request: Request) -> Any:
    return daemon.health.metrics()


@route("GET", "/alerts")
async def alerts(daemon: Daemon, request: Request) -> Any:
    await daemon.health.look()
    return views.alerts(daemon)


@route("GET", "/report")
async def recent(daemon: Daemon, request: Request) -> Any:
    hours = Span.model_validate(dict(request.query_params)).hours
    counted = await report(daemon.journal, daemon.config.last_good.zone, hours)
    return {**counted, "alerts": views.alerts(daemon)}
