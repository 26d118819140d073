"""HTTP for one account: verified, signed in, and with errors that name the next step."""

from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

import httpx

from capabilities.errors import EquerryError
from capabilities.hosts import is_loopback
from capabilities.sources import CalendarAccount
from capabilities.text import size
from mcp_servers.kit import tls

TIMEOUT_SECONDS = 30
MAX_BYTES = 200_000_000
_MAX_REDIRECTS = 8


class Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes
    # Where any redirects led.
    url: str


class Silent(EquerryError):
    """The request went out and no answer came, so the server may have acted on it."""


class Session:
    """`settings` and `secret` may be replaced at any time."""

    def __init__(self, name: str, settings: CalendarAccount, secret: str) -> None:
        self.name, self.settings, self.secret = name, settings, secret
        self._clients: dict[tuple[bool, str | None], httpx.Client] = {}
        self._digest: set[str] = set()

    def request(
        self,
        method: str,
        url: str,
        body: str = "",
        headers: dict[str, str] | None = None,
        *,
        seconds: float = TIMEOUT_SECONDS,
        anonymous: bool = False,
    ) -> Reply:
        """Redirects are followed with the password: the host that names another has it already."""
        for _ in range(_MAX_REDIRECTS):
            host = self._checked(url, anonymous)
            reply = self._send(method, url, body, headers or {}, seconds, anonymous)
            offered = reply.headers.get("WWW-Authenticate", "").lower()
            if reply.status in (301, 302, 303, 307, 308) and "Location" in reply.headers:
                url = self.linked(url, reply.headers["Location"])
            elif reply.status in (429, 503):
                raise EquerryError("rate_limited", f"{host} is busy. Try again in a minute.")
            elif reply.status != 401 or anonymous:
                return reply
            elif offered.startswith("digest") and host not in self._digest:
                self._digest.add(host)
            else:
                raise self.refused(url)
        raise self.unavailable(url, "it redirects without end")

    def linked(self, base: str, link: str) -> str:
        """No server elsewhere can point a request at this machine."""
        try:
            url = urljoin(base, link.strip())
            if is_loopback(urlsplit(base).hostname) or not is_loopback(urlsplit(url).hostname):
                return url
        except ValueError:
            pass
        raise self.unavailable(base, "it points to an address that cannot be used")

    def refused(self, url: str) -> EquerryError:
        host, user = urlsplit(url).hostname, self.settings.user
        what = "sign-in" if self.settings.oauth else "password"
        advice = "" if self.settings.oauth else " Many providers need an app password."
        return EquerryError(
            "denied",
            f"{host} refused the {what} for {user}.{advice} Run `equerry login {self.name}`, or "
            "for a new account add it again.",
        )

    def unavailable(self, url: str, cause: str) -> EquerryError:
        return EquerryError(
            "unavailable",
            f"No calendar came from {urlsplit(url).netloc.rpartition('@')[2]} ({cause}). Check "
            "the address and your connection, then try again.",
        )

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def _checked(self, url: str, anonymous: bool) -> str:
        with suppress(ValueError):
            parts = urlsplit(url)
            public = anonymous and not parts.username
            plain = parts.scheme == "http" and (public or is_loopback(parts.hostname))
            usable = parts.port != 0 and (self.settings.ics or not parts.password)
            if parts.hostname and usable and (parts.scheme == "https" or plain):
                return parts.hostname
        raise EquerryError(
            "invalid_argument",
            "The calendar's URL is not usable. Write https://HOST/PATH with no password in it; "
            "http:// is only for this machine and for public feeds.",
        )

    def _send(
        self,
        method: str,
        url: str,
        body: str,
        headers: dict[str, str],
        seconds: float,
        anonymous: bool,
    ) -> Reply:
        host, auth = urlsplit(url).hostname or "", None
        if self.settings.oauth and not anonymous:
            headers = {**headers, "Authorization": f"Bearer {self.secret}"}
        elif not anonymous:
            scheme = httpx.DigestAuth if host in self._digest else httpx.BasicAuth
            auth = scheme(self.settings.user or "", self.secret)
        timeout = httpx.Timeout(seconds, connect=TIMEOUT_SECONDS)
        try:
            with self._client(host).stream(
                method,
                url,
                content=body.encode() or None,
                headers=headers,
                auth=auth or httpx.USE_CLIENT_DEFAULT,
                timeout=timeout,
            ) as response:
                data = bytearray()
                for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > MAX_BYTES:
                        raise self.unavailable(url, f"it sent over {size(MAX_BYTES)}")
                return Reply(response.status_code, response.headers, bytes(data), url)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL, UnicodeError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise tls.untrusted(host) from None
            raise self.unavailable(url, "it cannot be reached") from None
        except httpx.HTTPError as error:
            failure = self.unavailable(url, type(error).__name__)
            raise Silent(failure.code, failure.message) from None

    def _client(self, host: str) -> httpx.Client:
        key = is_loopback(host), self.settings.ca_file
        if key not in self._clients:
            # A proxy named in the environment must not see what is meant for this machine.
            self._clients[key] = httpx.Client(
                verify=tls.context(key[1]), trust_env=not key[0], headers={"User-Agent": "Equerry"}
            )
        return self._clients[key]
