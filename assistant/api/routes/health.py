"""Routes for watching the daemon."""

from typing import Any

from pydantic import Field
from starlette.requests import Request

from assistant.api import views
from assistant.api.routes.table import route
from assistant.daemon import Daemon
from assistant.health.report import report
from capabilities.records import Record


class Span(Record):
    hours: int = Field(24, ge=1, le=24 * 366)


@route("GET", "/report")
async def recent(daemon: Daemon, request: Request) -> Any:
    hours = Span.model_validate(dict(request.query_params)).hours
    counted = await report(daemon.journal, daemon.config.last_good.zone, hours)
    return {**counted, "alerts": views.alerts(daemon)}
