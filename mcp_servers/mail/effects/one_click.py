"""Leaves a mailing list with the one request of RFC 8058."""

import ipaddress
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from capabilities.changes import Change, Part, Receipt
from capabilities.errors import EquerryError
from capabilities.facts import Facts, Item
from mcp_servers.kit import tls
from mcp_servers.mail.account import Account
from mcp_servers.mail.store.login import TIMEOUT_SECONDS

_UNSURE = "It is not known whether {} got the request to unsubscribe. It is safe to ask again."


def is_usable(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = url.isascii() and url.isprintable() and not {"@", "\\"} & set(parts.netloc)
        return plain and parts.scheme == "https" and bool(parts.hostname) and parts.port != 0
    return False


def change(account: Account, url: str, sender: str) -> Change:
    host = urlsplit(url).hostname or ""
    summary, preview = f"Unsubscribe from {sender}", f"Post “List-Unsubscribe=One-Click” to {url}"
    item = Item(key=url, label=summary, shown=preview)
    facts = Facts(items=(item,), answers=(host,), wordless=True)
    part = account.part("unsubscribe", url, recipients=(host,), undoable=False, facts=facts)
    return Change(
        summary=summary,
        preview=preview,
        parts=(part,),
    )


def post(account: Account, part: Part) -> Receipt:
    """A stranger chose the address, so it gets no cookie, no second hop, and no reader."""
    import httpx

    host = part.recipients[0]
    # An account with an authority of its own is on a private network, where its lists may be too.
    if not account.settings.ca_file and _is_private(host):
        raise EquerryError("denied", f"{host} is not on the internet. Unsubscribe by hand.")
    try:
        with (
            httpx.Client(verify=tls.context(account.settings.ca_file)) as client,
            client.stream(
                "POST", part.target, data={"List-Unsubscribe": "One-Click"}, timeout=TIMEOUT_SECONDS
            ) as reply,
        ):
            code = reply.status_code
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL, httpx.ProxyError):
        raise EquerryError(
            "unavailable", f"{host} could not be reached, or not verified. Try again later."
        ) from None
    except httpx.HTTPError:
        return check(part)
    if code >= 300:
        text = f"{host} answered {code}, not yes. Open {part.target} to unsubscribe by hand."
        return Receipt(status="failed", text=text)
    return Receipt(status="done", text=f"{host} accepted the request to unsubscribe.")


def check(part: Part) -> Receipt:
    return Receipt(status="unknown", text=_UNSURE.format(part.recipients[0]))


def _is_private(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, None)
    except (OSError, UnicodeError):
        # Behind a proxy, names are not resolved here.
        return False
    return not all(ipaddress.ip_address(each[4][0]).is_global for each in found)
