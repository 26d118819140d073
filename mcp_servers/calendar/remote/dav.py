"""The resources of a CalDAV calendar. Every write is conditional."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlsplit
from xml.sax.saxutils import escape

from capabilities.errors import EquerryError
from capabilities.text import one_line
from mcp_servers.calendar.remote.discovery import LISTING_SECONDS
from mcp_servers.calendar.remote.multistatus import (
    Answer,
    ask,
    member,
    propfind,
    same_place,
    wanted,
)
from mcp_servers.calendar.remote.session import Reply, Session
from mcp_servers.kit.ical import reading

_MAX_PAGES = 1000


class Stored(NamedTuple):
    text: str
    etag: str


class Unreadable(EquerryError):
    """The server is there, but fails on this one resource."""


def listing(session: Session, calendar: str) -> dict[str, str]:
    """The ETag of each resource."""
    answer = propfind(session, calendar, 1, "d:getetag", seconds=LISTING_SECONDS)
    if answer.status != 207 or not answer.whole:
        raise session.unavailable(calendar, f"it lists nothing: status {answer.status}")
    return _etags(calendar, answer)


def changes(session: Session, calendar: str, token: str) -> dict[str, str] | None:
    """As `listing`, for what has changed or gone since `token` (RFC 6578). None if the server
    cannot tell."""
    changed: dict[str, str] = {}
    for _ in range(_MAX_PAGES):
        inner = f"<d:sync-token>{escape(token)}</d:sync-token><d:sync-level>1</d:sync-level>"
        inner += wanted("d:getetag")
        answer = ask(session, "REPORT", calendar, 0, "d:sync-collection", inner, LISTING_SECONDS)
        if not (answer.token and answer.whole):
            break
        changed |= _etags(calendar, answer)
        if all(each.status != 507 for each in answer.resources):
            return changed
        token = answer.token
    return None


def several(session: Session, calendar: str, urls: Sequence[str]) -> dict[str, Stored | None]:
    """None for one that is gone. One that the server says nothing usable about is left out."""
    links = "".join(f"<d:href>{escape(urlsplit(url).path)}</d:href>" for url in urls)
    inner = wanted("d:getetag c:calendar-data") + links
    answer = ask(session, "REPORT", calendar, 1, "c:calendar-multiget", inner, LISTING_SECONDS)
    return {
        member(calendar, each.url): Stored(text, each.text("getetag")) if text else None
        for each in answer.resources
        if answer.whole and ((text := each.text("calendar-data")) or each.status in (404, 410))
    }


def get(session: Session, url: str) -> Stored | None:
    # Proxies change the ETag of what they compress.
    reply = session.request("GET", url, headers={"Accept-Encoding": "identity"})
    if reply.status in (404, 410):
        return None
    if reply.status != 200:
        raise Unreadable("unavailable", session.unavailable(url, f"status {reply.status}").message)
    return Stored(reading.decoded(reply.body), reply.headers.get("ETag", ""))


def write(session: Session, url: str, old: Stored | None, text: str | None) -> Reply:
    """Put `text` in the place of `old`. Either may be nothing."""
    if old and not old.etag:
        raise EquerryError(
            "unavailable",
            "The server gives no ETag, so a change could overwrite another. Use your calendar app.",
        )
    headers = {"If-Match": old.etag} if old else {"If-None-Match": "*"}
    if text is None:
        return session.request("DELETE", url, headers=headers)
    headers["Content-Type"] = "text/calendar; charset=utf-8"
    return session.request("PUT", url, text, headers)


def refusal(reply: Reply) -> str:
    body = reply.body[:2000].decode(errors="replace")
    condition = re.search(r"<(?:\w+:)?error\b[^>]*>\s*<(?:\w+:)?([\w-]+)", body)
    said = one_line(condition[1] if condition else re.sub("<[^>]*>", " ", body), 200)
    return f"The server answered {reply.status} {said}".strip()


def _etags(calendar: str, answer: Answer) -> dict[str, str]:
    return {
        member(calendar, each.url): each.text("getetag")
        for each in answer.resources
        if not (each.url.endswith("/") or same_place(each.url, calendar))
    }
