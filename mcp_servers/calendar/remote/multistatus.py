"""WebDAV's questions and answers, which are XML (RFC 4918)."""

import re
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from lxml import etree

from mcp_servers.calendar.remote.session import TIMEOUT_SECONDS, Session

_SPACES = (
    'xmlns:d="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav" xmlns:s="http://calendarserver.org/ns/"'
)
# One event with a control character in it would make the whole answer unreadable.
_FORBIDDEN = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Resource(NamedTuple):
    url: str
    status: int
    # The properties that it has, by their names without the namespace.
    found: dict[str, Any]

    def text(self, name: str) -> str:
        return (self.found[name].text or "").strip() if name in self.found else ""

    def inside(self, name: str) -> list[Any]:
        return list(self.found[name].iterdescendants("{*}*")) if name in self.found else []

    def names(self, name: str) -> set[str]:
        return set(map(_name, self.inside(name)))

    def links(self, name: str) -> list[str]:
        return [
            each.text.strip() for each in self.inside(name) if _name(each) == "href" and each.text
        ]


class Answer(NamedTuple):
    status: int
    url: str
    resources: list[Resource]
    token: str = ""
    # False if the XML was damaged, so that a resource may be missing.
    whole: bool = True


def propfind(session: Session, url: str, depth: int, names: str, **options: Any) -> Answer:
    answer = ask(session, "PROPFIND", url, depth, "d:propfind", wanted(names), **options)
    # Xandikos says inside a 207 that there is no such place.
    if [each.status for each in answer.resources] == [404]:
        return Answer(404, answer.url, [])
    return answer


def wanted(names: str) -> str:
    return "<d:prop>" + "".join(f"<{name}/>" for name in names.split()) + "</d:prop>"


def ask(
    session: Session,
    method: str,
    url: str,
    depth: int,
    root: str,
    inner: str,
    seconds: float = TIMEOUT_SECONDS,
    anonymous: bool = False,
) -> Answer:
    body = f'<?xml version="1.0" encoding="utf-8"?><{root} {_SPACES}>{inner}</{root}>'
    headers = {"Depth": str(depth), "Content-Type": "application/xml; charset=utf-8"}
    reply = session.request(method, url, body, headers, seconds=seconds, anonymous=anonymous)
    if reply.status != 207:
        return Answer(reply.status, reply.url, [])
    parser = etree.XMLParser(recover=True, resolve_entities=False, huge_tree=True)
    tree = etree.fromstring(_FORBIDDEN.sub(b"", reply.body).strip() or b"<", parser)
    if tree is None:
        raise session.unavailable(url, "its answer is not XML")
    resources = [
        Resource(session.linked(reply.url, link), _status(each), _properties(each))
        for each in tree.iterfind("{DAV:}response")
        if (link := each.findtext("{DAV:}href"))
    ]
    token = (tree.findtext("{DAV:}sync-token") or "").strip()
    return Answer(207, reply.url, resources, token, not parser.error_log.filter_from_fatals())


def member(calendar: str, url: str) -> str:
    """One spelling for a resource of a calendar, as servers vary in what they escape."""
    name = unquote(urlsplit(url).path.rpartition("/")[2], errors="surrogateescape")
    return calendar + quote(name, safe="@", errors="surrogateescape")


def same_place(one: str, other: str) -> bool:
    return len({unquote(urlsplit(url).path).rstrip("/") for url in (one, other)}) == 1


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _status(element: Any) -> int:
    found = re.search(r"\b\d{3}\b", element.findtext("{DAV:}status") or "")
    return int(found[0]) if found else 200


def _properties(response: Any) -> dict[str, Any]:
    return {
        _name(each): each
        for group in response.iterfind("{DAV:}propstat")
        if _status(group) == 200
        for each in group.iterfind("{DAV:}prop/{*}*")
    }
