"""Routes with which the owner's screen opens a source, or completes a file's name."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field
from starlette.requests import Request

from assistant.api.routes.table import route
from assistant.daemon import Daemon
from capabilities.records import Record

# For each kind of source, the tool that reads it and what that calls its id.
_READERS = {
    "file": ("files_read", "path"),
    "mail": ("mail_read", "id"),
    "event": ("calendar_read", "id"),
}
_MENTIONS = 8


class Opening(Record):
    kind: Literal["file", "mail", "event"]
    id: str
    offset: int = Field(0, ge=0)


class Mentioning(Record):
    query: str = Field("", max_length=200)


@route("GET", "/read")
async def read(daemon: Daemon, request: Request) -> Any:
    asked = Opening.model_validate(dict(request.query_params))
    tool, key = _READERS[asked.kind]
    further = {"offset": asked.offset} if asked.offset else {}
    return await daemon.gate.glance(tool, **{key: asked.id}, **further)


@route("GET", "/mentions")
async def mentions(daemon: Daemon, request: Request) -> Any:
    """The newest files whose names have `query` in them, as briefly as a tool will take them."""
    query = Mentioning.model_validate(dict(request.query_params)).query
    sources = daemon.config.current.sources
    roots = [Path(name) for name, source in sources.items() if source.kind == "folder"]
    if not roots:
        return []
    listed = await daemon.gate.glance(
        "files_list", pattern=query or "*", sort="newest", limit=_MENTIONS
    )
    return [_brief(Path(entry["path"]), roots) for entry in listed["entries"]]


def _brief(path: Path, roots: list[Path]) -> str:
    for root in (each for each in roots if path.is_relative_to(each)):
        if sum(other.name == root.name for other in roots) == 1:
            return str(path.relative_to(root.parent))
    return str(path)
