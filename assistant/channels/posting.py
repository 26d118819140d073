"""A request to a provider. It is made again only if it cannot have been acted on."""

import asyncio
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import httpx

from capabilities.errors import EquerryError
from capabilities.hosts import is_loopback
from mcp_servers.kit import tls

_LONGEST_PAUSE = 60


class Unanswered(EquerryError):
    """The provider may or may not have acted on the request."""

    def __init__(self, message: str) -> None:
        super().__init__("unavailable", message)


@dataclass(frozen=True)
class Said:
    status: int
    # Empty unless it was a JSON object.
    body: dict[str, Any]
    # How long the provider asks to be left alone.
    pause: float


def _too_many(said: Said) -> bool:
    return said.status == 429


async def request(
    method: str,
    url: str,
    pauses: Sequence[float] = (),
    *,
    busy: Callable[[Said], bool] = _too_many,
    seconds: float = 30,
    **content: Any,
) -> Said:
    """A refusal is returned. No message here names the URL, which may hold a token."""
    host, left = urlsplit(url).hostname, list(pauses)
    client = httpx.AsyncClient(
        verify=_context(),
        trust_env=not is_loopback(host),
        timeout=httpx.Timeout(seconds, connect=10),
    )
    async with client:
        while True:
            try:
                said = _read(await client.request(method, url, **content))
            except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError):
                if not left:
                    raise EquerryError(
                        "unavailable", f"{host} cannot be reached. Check the network."
                    ) from None
                await asyncio.sleep(left.pop(0))
                continue
            except httpx.HTTPError:
                raise Unanswered(f"{host} did not answer.") from None
            if busy(said) and left and said.pause <= _LONGEST_PAUSE:
                await asyncio.sleep(max(left.pop(0), said.pause))
            elif said.status >= 500 and not busy(said):
                raise Unanswered(f"{host} had a fault of its own (HTTP {said.status}).")
            else:
                return said


@cache
def _context() -> ssl.SSLContext:
    return tls.context(None)


def _read(response: httpx.Response) -> Said:
    body, pause = {}, 0.0
    with suppress(ValueError):
        body = parsed if isinstance(parsed := response.json(), dict) else {}
    with suppress(ValueError, TypeError, KeyError):
        pause = float(response.headers.get("retry-after") or body["parameters"]["retry_after"])
    return Said(response.status_code, body, pause)
