"""Lets in only this machine's own page and programs, and only with the token."""

import asyncio
import base64
import hashlib
import hmac
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import Message, Receive, Scope, Send

from assistant.api.answering import app_of, refusal
from assistant.api.routes import ROUTES
from assistant.channels.keeping import WEB_TOKEN
from assistant.listening import Port, is_local
from assistant.site import openapi
from capabilities.errors import EquerryError

if TYPE_CHECKING:
    from assistant.daemon import Daemon

_SCRIPTS = ("base.js", "changes.js", "chat.js", "start.js")
_ALWAYS = {
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
}
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


@cache
def _page() -> tuple[str, str]:
    """One document, and a policy that lets it run its own script and load nothing."""

    def read(*names: str) -> str:
        return "".join(Path(__file__).with_name(n).read_text(encoding="utf-8") for n in names)

    def source(text: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

    style, script = read("page.css"), read(*_SCRIPTS)
    page = read("page.html").replace("<style></style>", f"<style>{style}</style>")
    page = page.replace('"module"></script>', f'"module">{script}</script>')
    return page, (
        f"default-src 'none'; script-src {source(script)}; style-src {source(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    )


class Site(Port):
    def __init__(self, daemon: "Daemon", number: int) -> None:
        super().__init__(self._answer, number)
        self._vault = daemon.vault
        self._api = app_of(daemon, (each for each in ROUTES if each[:2] in openapi.SERVED))
        self._streams: set[asyncio.Task[Any]] = set()

    async def close(self) -> None:
        for stream in self._streams:
            stream.cancel()
        await super().close()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_ALWAYS)
            await send(message)

        if response := self._own_answer(scope):
            await response(scope, receive, sending)
        elif scope["path"] != "/events":
            await self._api(scope, receive, sending)
        else:
            self._streams.add(stream := asyncio.create_task(self._api(scope, receive, sending)))
            stream.add_done_callback(self._streams.discard)
            await asyncio.wait([stream])
            if stream.cancelled():
                await send({"type": "http.response.body"})

    def _own_answer(self, scope: Scope) -> Response | None:
        headers, token = Headers(scope=scope), self._vault.secret(WEB_TOKEN)
        if not is_local(headers):
            cause = "Only this machine's own page and programs may connect. Use 127.0.0.1."
            return refusal(EquerryError("denied", cause))
        scheme, _, given = headers.get("authorization", "").partition(" ")
        known = bool(token) and scheme.lower() == "bearer"
        known = known and hmac.compare_digest(given.strip().encode(), (token or "").encode())
        status, challenge = (200, {}) if known else (401, _CHALLENGE)
        if (scope["method"], scope["path"]) == ("GET", "/"):
            # A browser sends no token when it opens a page. This one holds no data, and asks.
            page, policy = _page()
            return HTMLResponse(page, status, {"content-security-policy": policy, **challenge})
        if not known:
            cause = "The token is missing or wrong. `equerry web start` gives it."
            return JSONResponse({"error": EquerryError("denied", cause).to_json()}, 401, challenge)
        if (scope["method"], scope["path"]) == ("GET", "/openapi.json"):
            return JSONResponse(openapi.description(self.url))
        return None
