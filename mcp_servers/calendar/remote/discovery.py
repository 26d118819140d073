"""From a host or any URL on it to the owner's calendars (RFC 6764, RFC 4791)."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from capabilities import calendar_presets
from capabilities.errors import EquerryError
from capabilities.hosts import is_loopback
from capabilities.records import Record
from mcp_servers.calendar.remote.multistatus import Answer, Resource, propfind
from mcp_servers.calendar.remote.session import Session

# A large calendar keeps some servers busy for minutes when asked whether it has changed.
LISTING_SECONDS = 600

_WELL_KNOWN, _NEXTCLOUD = "/.well-known/caldav", "/remote.php/dav/"
_FIRST = "d:current-user-principal d:resourcetype c:calendar-home-set"
_ABOUT = (
    "d:resourcetype d:displayname d:current-user-privilege-set c:supported-calendar-component-set"
)
_WRITING = {"all", "write", "write-content", "bind"}


class Principal(Record):
    homes: tuple[str, ...] = ()
    # Set if the owner gave the URL of one calendar, which then means that one alone.
    only: str | None = None
    # The owner as the server knows them among attendees: `mailto:` addresses, and others.
    addresses: tuple[str, ...] = ()
    # Whether it tells attendees itself (RFC 6638).
    schedules: bool = False


class Calendar(NamedTuple):
    url: str
    name: str
    kinds: tuple[str, ...] = ("VEVENT", "VTODO")
    writable: bool = False
    # Each changes when anything in the calendar does, where the server has it.
    token: str = ""
    tag: str = ""


def discover(session: Session) -> Principal:
    given, failure = session.settings.url or "", None
    for url in _candidates(given):
        try:
            answer = _knock(session, url, guessed=url != given)
        except EquerryError as error:
            if error.code != "unavailable":
                raise
            failure = error
            continue
        if answer.resources:
            return _principal(session, answer.url, answer.resources[0])
        if answer.status == 403 and url == given and not session.settings.oauth:
            raise session.refused(url)
        failure = session.unavailable(url, f"no CalDAV there: status {answer.status}")
        if answer.status == 403 and session.settings.oauth:
            raise EquerryError(
                "denied", "The provider refused. Enable the CalDAV API for your OAuth client."
            )
    assert failure
    raise failure


def calendars(session: Session, principal: Principal, *, marks: bool = False) -> list[Calendar]:
    """With `marks`, also their tokens and tags."""
    found = []
    names = _ABOUT + " d:sync-token s:getctag" * marks
    for place in [principal.only] if principal.only else principal.homes:
        answer = propfind(session, place, int(not principal.only), names, seconds=LISTING_SECONDS)
        if not (answer.resources and answer.whole):
            raise session.unavailable(place, f"it lists nothing: status {answer.status}")
        found += [_calendar(each) for each in answer.resources if _is_calendar(each)]
    return sorted((each for each in found if each.kinds), key=lambda each: each.name)


def _candidates(given: str) -> Iterator[str]:
    bare = "://" not in given
    try:
        parts = urlsplit("//" * bare + given)
        local, port = is_loopback(parts.hostname), parts.port
    except ValueError:
        raise EquerryError("invalid_argument", "Write the URL as https://HOST/PATH.") from None
    for scheme in ("http://", "https://")[not local :] if bare else ("",):
        url = scheme + given
        if parts.path.strip("/"):
            yield from (url, url.rstrip("/") + _NEXTCLOUD)
            continue
        if bare and not (local or port):
            yield from _announced(given.strip("/"))
        paths = ("/", _WELL_KNOWN, _NEXTCLOUD)
        yield from (url if path == "/" else url.rstrip("/") + path for path in paths)


def _announced(domain: str) -> Iterator[str]:
    """DNS can be forged, so it may name only a host in the domain, or a known provider."""
    import dns.exception
    import dns.resolver

    known = {urlsplit(url).hostname for url in calendar_presets.SERVERS.values()}
    with suppress(dns.exception.DNSException):
        records = dns.resolver.resolve(f"_caldavs._tcp.{domain}", "SRV", lifetime=5)
        for record in sorted(records, key=lambda record: record.priority):
            host = str(record.target).rstrip(".").lower()
            if host in known or f".{host}".endswith(f".{domain.lower()}"):
                yield from (f"https://{host}:{record.port}{path}" for path in (_WELL_KNOWN, "/"))


def _knock(session: Session, url: str, guessed: bool) -> Answer:
    """A place that was only guessed gets the password if it asks for one, or speaks WebDAV."""
    if guessed:
        answer = propfind(session, url, 0, _FIRST, anonymous=True)
        if answer.status not in (207, 401):
            return answer
        url = answer.url
    return propfind(session, url, 0, _FIRST)


def _principal(session: Session, url: str, first: Resource) -> Principal:
    me = next((session.linked(url, link) for link in first.links("current-user-principal")), url)
    about = propfind(session, me, 0, "c:calendar-home-set c:calendar-user-address-set").resources
    own = about[0] if about else first
    homes = [session.linked(own.url, link) for link in own.links("calendar-home-set")] or [url]
    only = url if _is_calendar(first) else None
    features = session.request("OPTIONS", only or homes[0]).headers.get("DAV", "")
    return Principal(
        homes=tuple(homes),
        only=only,
        addresses=tuple(own.links("calendar-user-address-set")),
        schedules="calendar-auto-schedule" in features,
    )


def _is_calendar(resource: Resource) -> bool:
    types = resource.names("resourcetype")
    return "calendar" in types and not types & {"schedule-inbox", "schedule-outbox"}


def _calendar(resource: Resource) -> Calendar:
    url = resource.url.rstrip("/")
    held = {
        each.get("name", "").upper() for each in resource.inside("supported-calendar-component-set")
    }
    privileges = resource.names("current-user-privilege-set")
    return Calendar(
        url=f"{url}/",
        name=resource.text("displayname") or unquote(url.rpartition("/")[2]),
        kinds=tuple(kind for kind in ("VEVENT", "VTODO") if kind in held or not held),
        writable=bool(privileges & _WRITING or not privileges),
        token=resource.text("sync-token"),
        tag=resource.text("getctag"),
    )
