"""A request, with all that its approval covers, and the reply to it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import httpx

from capabilities.errors import EquerryError
from capabilities.grants import Access
from capabilities.records import Record
from capabilities.text import one_line
from capabilities.web import Site
from mcp_servers.kit import decoding, markup

MAX_URL_CHARACTERS = 8000

# How the reply is to be read. All but the first two go to a service that `add web` set up.
Purpose = Literal["page", "raw", "search", "wikipedia", "weather"]

_HEADER = re.compile(r"([A-Za-z0-9_-]+) *: *([ -~]*)")
_OURS = ("host", "content-length", "transfer-encoding", "connection", "upgrade", "accept-encoding")


class Request(Record):
    purpose: Purpose
    url: str
    method: str = "GET"
    headers: dict[str, str] = {}
    body: str = ""
    # For reading the reply. They are not sent.
    options: dict[str, Any] = {}

    @property
    def site(self) -> Site:
        url = httpx.URL(self.url)
        port = url.port or (443 if url.scheme == "https" else 80)
        return Site(Site.parse(url.raw_host.decode()).host, port)

    @property
    def access(self) -> Access:
        """Many servers let a header, or `_method` in the query, turn a GET into something else."""
        turned = any("method" in name for name in self.headers)
        turned |= "_method" in httpx.URL(self.url).params
        return "read" if self.method == "GET" and not turned else "change"

    @property
    def is_service(self) -> bool:
        return self.purpose not in ("page", "raw")


def whole_url(text: str, base: str = "") -> str:
    """As it will be sent: all in ASCII, so that nothing in it can pose as something else."""
    text = text.strip().removeprefix("<").removesuffix(">")
    if len(text) > MAX_URL_CHARACTERS:
        raise EquerryError(
            "too_large", f"A URL may have {MAX_URL_CHARACTERS:,} characters. Use a shorter one."
        )
    try:
        if not base and not re.match(r"(?i)[a-z][a-z0-9+.-]*:(?!\d+(?:[/?]|$))", text):
            text = f"https://{text.removeprefix('//')}"
        url = (httpx.URL(base).join(text) if base else httpx.URL(text)).copy_with(fragment=None)
        if url.scheme not in ("http", "https") or b"*" in url.raw_host:
            raise ValueError
        if Site.parse(url.raw_host.decode()).port or not 0 < (url.port or 1) < 65536:
            raise ValueError
    except (httpx.InvalidURL, ValueError, EquerryError):
        raise EquerryError(
            "invalid_argument",
            f"{one_line(text, 100)!r} is no web address. Give one like https://example.org/page.",
        ) from None
    if url.userinfo:
        raise EquerryError(
            "invalid_argument",
            "A URL cannot hold a name or a password. The owner can store a key for a host with "
            "`equerry add web --host HOST --key-stdin`.",
        )
    return str(url)


def with_query(url: str, **query: object) -> str:
    given = {name: str(value) for name, value in query.items()}
    return whole_url(str(httpx.URL(url).copy_merge_params(given)))


def headers_in(lines: Sequence[str]) -> dict[str, str]:
    found = {}
    for line in lines:
        if not (header := _HEADER.fullmatch(line.strip())) or header[1].lower() in _OURS:
            raise EquerryError(
                "invalid_argument",
                f"The header {one_line(line, 60)!r} cannot be sent. Write it like 'Accept: "
                f"text/csv', and leave out {', '.join(_OURS)}.",
            )
        found[header[1].lower()] = header[2]
    return found


@dataclass(frozen=True)
class Reply:
    url: str
    status: int
    headers: Mapping[str, str]
    data: bytes

    @property
    def host(self) -> str:
        return httpx.URL(self.url).raw_host.decode()

    @property
    def type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def text(self) -> str:
        label = markup.charset(self.headers.get("content-type", "").encode())
        if self.data.startswith((b"\xff\xfe", b"\xfe\xff")):
            label = "utf-16"
        label = label or (markup.charset(self.data) if "html" in self.type else None)
        return decoding.decode(self.data, label).removeprefix("\ufeff")

    def json(self) -> dict[str, Any]:
        """Empty if it is no JSON object."""
        try:
            value = json.loads(self.data)
        except (ValueError, RecursionError):
            return {}
        return value if isinstance(value, dict) else {}

    def require_success(self, cause: object = "") -> None:
        """`cause` is the service's own word on a failure."""
        if 200 <= self.status < 300:
            return
        said = f"{self.host} answered {self.status}" + f" ({one_line(str(cause), 200)})" * bool(
            cause
        )
        if self.status == 429:
            wait = self.headers.get("retry-after", "")
            when = f"in {wait} s" if re.fullmatch("[0-9]{1,9}", wait) else "later"
            raise EquerryError("rate_limited", f"{said}: too many requests. Try again {when}.")
        if self.status in (404, 410):
            raise EquerryError("not_found", f"{said}: there is no such page. Check the address.")
        if self.status in (401, 403):
            raise EquerryError("denied", f"{said}: it refuses this. Use another source.")
        if 400 <= self.status < 500:
            raise EquerryError("invalid_argument", f"{said}. Check what was asked.")
        raise EquerryError("unavailable", f"{said}. Try again later.")
