"""The route that marks an answer good or bad."""

from typing import Any

from pydantic import Field
from starlette.requests import Request

from assistant.api.routes.table import body, route
from assistant.daemon import Daemon
from assistant.journal.answers import Rating
from capabilities.records import Record

LONGEST_NOTE = 2000


class Mark(Record):
    # Null takes the mark off.
    rating: Rating | None
    note: str | None = Field(None, max_length=LONGEST_NOTE)


@route("POST", "/jobs/{id}/rate", anyone=True)
async def rate(daemon: Daemon, request: Request) -> Any:
    mark = await body(request, Mark)
    job = daemon.journal.jobs.get(request.path_params["id"])
    daemon.journal.answers.rate(job, mark.rating, mark.note)
    return {"job": job.id, **daemon.journal.answers.mark(job.id)}
