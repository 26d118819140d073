"""Decides whether a request needs a yes, and draws it for the owner."""

from urllib.parse import unquote_plus

from capabilities import web
from capabilities.changes import Change, Part
from capabilities.facts import Facts
from capabilities.text import one_line, some
from capabilities.wire import Situation
from mcp_servers.kit.blobs import digest
from mcp_servers.web.permits import Permit
from mcp_servers.web.request import Request

_VERBS = {"search": "Search at", "wikipedia": "Look up at", "weather": "Ask for the weather at"}


def exposed(situation: Situation, permit: Permit) -> list[str]:
    """What was read from a host is no news to that host."""
    own = permit.source if permit.source != web.SERVER else None
    return [name.removeprefix(web.PREFIX) for name in situation.exposed if name != own]


def is_needed(request: Request, permit: Permit, situation: Situation) -> bool:
    return request.access != "read" or not permit.granted or bool(exposed(situation, permit))


def change(request: Request, permit: Permit, situation: Situation, sent_on_by: str = "") -> Change:
    host, reads = request.site.host, request.access == "read"
    lines = [f"{request.method} {request.url}"]
    lines += [f"{name}: {value}" for name, value in request.headers.items()]
    lines += ["", request.body] * bool(request.body)
    notes = {
        f"Decoded: {one_line(unquote_plus(request.url))}": "%" in request.url,
        f"{sent_on_by} redirects here.": sent_on_by,
        f"{host} is not among the granted hosts.": not permit.granted,
        "Your key for this host is added.": permit.key,
        "The forecast is then asked for by coordinates.": request.purpose == "weather",
    }
    said = [note for note, holds in notes.items() if holds]
    warnings = []
    if private := exposed(situation, permit):
        warnings.append(
            f"The model composed this after reading {some(private, 3)}. All that you see here "
            f"goes to {host}."
        )
    verb = _VERBS.get(request.purpose, "Fetch from") if reads else f"Send a {request.method} to"
    part = Part(
        server=web.SERVER,
        action="fetch" if reads else request.method.lower(),
        access=request.access,
        sources=(permit.source,),
        target=f"{one_line(request.url, 80)} ({digest(request.model_dump_json().encode())[:8]})",
        payload={"request": request.model_dump(), "space": situation.space},
        undoable=False,
        facts=Facts(places=(host,)),
    )
    return Change(
        summary=f"{verb} {host}",
        preview="\n".join(lines + ["", *said] * bool(said)),
        format="list" if reads else "command",
        parts=(part,),
        warnings=tuple(warnings),
    )
