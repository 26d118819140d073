"""The web server's sources: `web`, which turns it on, and one for each granted host."""

import ipaddress
import re
import socket
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from capabilities.errors import EquerryError

# Also the name of the source that has the search, and lets a caller ask for any other host.
SERVER = "web"
PREFIX = "web:"

_NAME = re.compile(r"(?:\*\.(?=.+\.))?(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_AT_HOME = re.compile(r"[^.]+|.*\.(?:local|localhost|localdomain|lan|home|internal|home\.arpa)")

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class Site(NamedTuple):
    """In a grant, no port is any port, and `*.example.org` is all that is below that name."""

    host: str
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Site":
        """From a name, an address or a URL."""
        text = text.strip().removeprefix(PREFIX)
        with suppress(ValueError):
            if bare := address(text):
                return cls(str(bare))
            parts = urlsplit(text if "://" in text else f"//{text}")
            name = (parts.hostname or "").removesuffix(".")
            if literal := address(name):
                return cls(str(literal), parts.port)
            if not name.isascii():
                import idna

                labels = name.split(".")
                name = ".".join(
                    x if x.isascii() else idna.encode(x, uts46=True).decode() for x in labels
                )
            if _NAME.fullmatch(name) and len(name) < 254:
                return cls(name, parts.port)
        raise EquerryError(
            "invalid_argument",
            f"{text[:100]!r} is no host. Write it like example.org, *.example.org or nas:8080.",
        )

    def __str__(self) -> str:
        if self.port is None:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def covers(self, other: "Site") -> bool:
        below = self.host.startswith("*.") and other.host.endswith(self.host[1:])
        return (below or self.host == other.host) and self.port in (None, other.port)

    @property
    def is_at_home(self) -> bool:
        """Whether the name itself says that it is not one on the internet."""
        return "*" not in self.host and bool(address(self.host) or _AT_HOME.fullmatch(self.host))


def address(host: str) -> Address | None:
    """Also in the forms that only resolvers read, such as 0x7f.1."""
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    with suppress(OSError, ValueError):
        if re.fullmatch("[0-9a-fx.]+", host):
            return ipaddress.IPv4Address(socket.inet_aton(host))
    return None
