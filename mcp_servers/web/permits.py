"""What the grants allow at one host: whether to ask, which addresses, and with which key."""

import ipaddress
import socket
from dataclasses import dataclass, field

from capabilities import web
from capabilities.errors import EquerryError
from capabilities.grants import Scope, require
from capabilities.hosts import is_loopback
from capabilities.sources import Host, Web
from capabilities.web import Address, Site
from capabilities.wire import Setup
from mcp_servers.web.request import Request

# These carry an IPv4 address in their last 32 bits.
_CARRIERS = tuple(map(ipaddress.ip_network, ("::ffff:0:0/96", "64:ff9b::/96")))
_INTERNET = ipaddress.ip_network("2000::/3")


@dataclass(frozen=True)
class Permit:
    source: str = web.SERVER
    granted: bool = False
    # Whether the host may be on this machine or a private network.
    private: bool = False
    ca_file: str | None = None
    key: str = field(default="", repr=False)
    key_header: str = ""
    key_parameter: str = ""


def for_request(setup: Setup, scope: Scope, request: Request) -> Permit:
    """Raises if it may not even ask. No name is looked up, as that would send it out already."""
    if request.is_service:
        return for_service(services(setup, scope), setup.secrets[web.SERVER], request)
    site, allowed = request.site, scope.sources(request.access)
    hosts = [
        (name, source)
        for name, source in setup.sources.items()
        if isinstance(source, Host) and Site.parse(name).covers(site)
    ]
    if any(source.local_only and name not in scope.read for name, source in hosts):
        raise EquerryError("denied", "That host is local-only. Use a local model.")
    for name, source in sorted(hosts, key=_closest_first):
        if name in allowed:
            return Permit(
                name,
                granted=True,
                private=source.private or Site.parse(name).is_at_home,
                ca_file=source.ca_file,
                key=setup.secrets[name] * (source.has_key and _is_safe(request, Site.parse(name))),
                key_header=source.key_header,
                key_parameter=source.key_parameter,
            )
    literal = web.address(site.host)
    if not is_public(literal) if literal else site.host.rpartition(".")[2] == "localhost":
        raise _private(site, granted=False)
    if web.SERVER not in allowed:
        raise EquerryError("denied", f"There is no grant for {site.host}. Use a granted host.")
    return Permit()


def services(setup: Setup, scope: Scope) -> Web:
    """Raises unless the caller may use them."""
    require(scope, web.SERVER, "read", [web.SERVER])
    settings = setup.sources[web.SERVER]
    assert isinstance(settings, Web)
    return settings


def for_service(settings: Web, key: str, request: Request) -> Permit:
    own = (settings.search_url, settings.wikipedia_url, settings.weather_url, settings.places_url)
    # An address that the owner gave may well be that of their own machine.
    named = (Request(purpose="raw", url=url.replace("{language}", "en")) for url in own if url)
    keyed = request.purpose == "search" and request.options["engine"] == settings.search == "brave"
    return Permit(
        granted=True,
        private=any(each.site == request.site for each in named),
        ca_file=settings.ca_file,
        key=key * (keyed and _is_safe(request, request.site)),
        key_header="X-Subscription-Token",
    )


def addresses(site: Site, permit: Permit) -> list[str]:
    """Those to connect to. The name is looked up this once, so it cannot change its meaning."""
    try:
        found = socket.getaddrinfo(site.host, site.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise EquerryError(
            "unavailable", f"{site.host} was not found. Check its spelling, and the connection."
        ) from None
    every = list(dict.fromkeys(str(each[4][0]) for each in found))
    usable = [each for each in every if permit.private or is_public(ipaddress.ip_address(each))]
    if not usable:
        raise _private(site, granted=permit.granted)
    return usable


def is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv4Address):
        return address.is_global and not address.is_multicast
    if any(address in carrier for carrier in _CARRIERS):
        return is_public(ipaddress.IPv4Address(address.packed[-4:]))
    inner = address.sixtofour
    return address in _INTERNET and address.is_global and (inner is None or is_public(inner))


def _closest_first(host: tuple[str, Host]) -> tuple[bool, bool, bool, int]:
    site = Site.parse(host[0])
    return not host[1].local_only, "*" in site.host, site.port is None, -len(site.host)


def _is_safe(request: Request, granted: Site) -> bool:
    """A key goes unencrypted only to a port of this machine that the owner named."""
    return request.url.startswith("https:") or (is_loopback(granted.host) and bool(granted.port))


def _private(site: Site, *, granted: bool) -> EquerryError:
    flag = " --private" * (not site.is_at_home)
    return EquerryError(
        "denied",
        f"{site.host} is on this machine or a private network"
        + ", which its grant does not allow" * granted
        + f". The owner can allow that with `equerry add web --host {site.host}{flag}`.",
    )
