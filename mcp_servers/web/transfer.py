"""Sends one request to an address that has been judged, within limits of size and time."""

import asyncio
import ssl
import time
import zlib
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote

import httpx

from capabilities.errors import EquerryError
from capabilities.text import SECRET, size
from mcp_servers.kit import tls
from mcp_servers.web import permits
from mcp_servers.web.permits import Permit
from mcp_servers.web.request import Reply, Request

MAX_BYTES = 25_000_000
# For a call, with all its redirects.
SECONDS = 30
_CONNECT_SECONDS = 8
_USUAL = {"user-agent": "Equerry/0.1 (personal assistant)", "accept": "*/*"}

_verifying = lru_cache(8)(tls.context)


class Unanswered(EquerryError):
    """The request may have arrived."""


def deadline() -> float:
    return time.monotonic() + SECONDS


def send(request: Request, permit: Permit, until: float) -> Reply:
    """Redirects are not followed, and neither cookies nor a proxy are used."""
    addresses = permits.addresses(request.site, permit)
    reply = asyncio.run(_exchange(request, permit, addresses, until))
    return _without(permit.key, reply) if permit.key else reply


async def _exchange(request: Request, permit: Permit, addresses: list[str], until: float) -> Reply:
    host, cause = request.site.host, "could not be reached. Check the address, or try again later"
    timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
    verify = _verifying(permit.ca_file) if request.url.startswith("https:") else False
    try:
        async with (
            asyncio.timeout(until - time.monotonic()),
            httpx.AsyncHTTPTransport(verify=verify, trust_env=False) as transport,
        ):
            for address in addresses:
                outgoing = _addressed(request, permit, address, timeout)
                try:
                    response = await transport.handle_async_request(outgoing)
                except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                    if _is_unverified(error):
                        cause = "has a certificate that cannot be verified. Check the address"
                    continue
                data = await _body(response, host)
                return Reply(request.url, response.status_code, dict(response.headers), data)
    except TimeoutError:
        raise Unanswered("unavailable", f"{host} took over {SECONDS} s. Try again later.") from None
    except (httpx.HTTPError, ssl.SSLError, zlib.error):
        raise Unanswered("unavailable", f"The reply of {host} broke off. Try again.") from None
    raise EquerryError("unavailable", f"{host} {cause}.")


def _addressed(
    request: Request, permit: Permit, address: str, timeout: httpx.Timeout
) -> httpx.Request:
    url = httpx.URL(request.url)
    headers = _USUAL | request.headers | {"host": url.netloc.decode(), "accept-encoding": "gzip"}
    if permit.key and permit.key_parameter:
        url = url.copy_set_param(permit.key_parameter, permit.key)
    elif permit.key:
        bearer = permit.key_header.lower() == "authorization" and " " not in permit.key
        headers[permit.key_header.lower()] = "Bearer " * bearer + permit.key
    return httpx.Request(
        request.method,
        url.copy_with(host=address),
        headers=headers,
        content=request.body.encode(errors="replace"),
        extensions={"sni_hostname": request.site.host, "timeout": timeout.as_dict()},
    )


async def _body(response: httpx.Response, host: str) -> bytes:
    too_large = Unanswered(
        "too_large", f"The reply of {host} is over {size(MAX_BYTES)}. Ask for something smaller."
    )
    with suppress(ValueError):
        if int(response.headers.get("content-length", 0)) > MAX_BYTES:
            raise too_large
    data = bytearray()
    async for chunk in response.aiter_raw():
        data += chunk
        if len(data) > MAX_BYTES:
            raise too_large
    if response.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip", "deflate"):
        # Either header is recognised. A few kilobytes can unpack to gigabytes.
        data[:] = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(data, MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise too_large
    return bytes(data)


def _is_unverified(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return bool(error)


def _without(key: str, reply: Reply) -> Reply:
    """Some APIs repeat the request in their reply."""
    data, headers = reply.data, dict(reply.headers)
    bare = key.rpartition(" ")[2]
    for form in dict.fromkeys((bare, quote(bare, safe=""), bare.replace("/", "\\/"))):
        data = data.replace(form.encode(), SECRET.encode())
        headers = {name: value.replace(form, SECRET) for name, value in headers.items()}
    return Reply(reply.url, reply.status, headers, data)
