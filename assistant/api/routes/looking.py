"""Reads for the owner's own screen: one search over everything, and an event's day."""

import asyncio
from datetime import datetime, timedelta
from typing import Any, Literal, get_args

from pydantic import Field
from starlette.requests import Request

from assistant.api.routes.table import route
from assistant.daemon import Daemon
from assistant.gate.answers import OWNER
from capabilities.errors import EquerryError
from capabilities.records import Record
from mcp_servers.kit import dates

Kind = Literal["mail", "file", "event"]

# For each kind: its server, its list in the answer, and a hit's id, title, remark, date and text.
_SEARCHES = {
    "mail": ("mail", "hits", ("id", "subject", "sender", "date", "snippet")),
    "file": ("files", "hits", ("path", "path", "", "", "snippet")),
    "event": ("calendar", "events", ("id", "title", "location", "start", "description")),
}
_FIELDS = ("id", "title", "remark", "date", "snippet")


class Search(Record):
    query: str = Field(pattern=r"\S", max_length=200)
    kind: Kind | None = None
    limit: int = Field(10, ge=1, le=99)


@route("GET", "/search")
async def search(daemon: Daemon, request: Request) -> Any:
    """The last word may be unfinished. A kind with no source is left out."""
    asked = Search.model_validate(dict(request.query_params))
    kinds = [asked.kind] if asked.kind else get_args(Kind)
    granted = (kind for kind in kinds if daemon.scopes.of(OWNER, _SEARCHES[kind][0]).read)
    return await asyncio.gather(*(_found(daemon, kind, asked) for kind in granted))


async def _found(daemon: Daemon, kind: str, asked: Search) -> dict[str, Any]:
    server, listed, keys = _SEARCHES[kind]
    # The calendar finds any part of a word as it is.
    query = asked.query.rstrip(" .,;:!?-'\"@/*)") + "*" if kind != "event" else asked.query
    found: dict[str, Any] = {"kind": kind, "hits": [], "more": False, "trouble": None}
    if query == "*":
        return found
    try:
        answer = await daemon.gate.glance(f"{server}_search", query=query, limit=asked.limit + 1)
    except EquerryError as error:
        return found | {"trouble": error.message}
    hits = [dict(zip(_FIELDS, map(hit.get, keys), strict=True)) for hit in answer[listed]]
    return found | {"hits": hits[: asked.limit], "more": len(hits) > asked.limit}


@route("GET", "/changes/{id}/day")
async def day(daemon: Daemon, request: Request) -> Any:
    """For a change to one event, its times and all that is on that day. Otherwise null."""
    parts = daemon.journal.changes.get(request.path_params["id"]).change.parts
    cards = [c for part in parts if part.server == "calendar" for c in part.payload["shown"]]
    if len(cards) != 1:
        return None
    before, after = (_event(cards[0][side]) for side in ("before", "after"))
    if not (event := after or before):
        return None
    first = datetime.fromisoformat(event["start"]).date()
    span = {"start": str(first), "end": str(first + timedelta(1))}
    listed = (await daemon.gate.glance("calendar_list", **span))["events"]
    events = [{key: each.get(key) for key in ("title", "start", "end", "busy")} for each in listed]
    return {"day": str(first), "before": before, "after": after, "events": events}


def _event(card: dict[str, str] | None) -> dict[str, str] | None:
    """Read from the words that the owner is shown, so that the two cannot disagree."""
    if not card or not (span := dates.span_in(card.get("When", ""))):
        return None
    return {"title": card["Event"], "start": span[0].isoformat(), "end": span[1].isoformat()}
