"""The routes that a monitor may read, on loopback, since Prometheus cannot use a Unix socket."""

from typing import TYPE_CHECKING

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from assistant import listening
from assistant.listening import is_local

if TYPE_CHECKING:
    from assistant.health.watching import Health


class Port(listening.Port):
    """Any user of this machine can read it, so it names no source and words no alert."""

    def __init__(self, health: "Health", number: int) -> None:
        super().__init__(self._answer, number)
        self._health = health

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._response(scope)(scope, receive, send)

    def _response(self, scope: Scope) -> Response:
        if not is_local(Headers(scope=scope)):
            return PlainTextResponse("Only this machine may connect. Use 127.0.0.1.", 403)
        match scope["method"], scope["path"]:
            case "GET" | "HEAD", "/health":
                return JSONResponse({"status": "ok"})
            case "GET" | "HEAD", "/ready":
                failing = list(self._health.hindrances())
                return JSONResponse(
                    {"ready": not failing, "failing": failing}, 503 if failing else 200
                )
            case "GET" | "HEAD", "/metrics":
                return self._health.metrics()
        return PlainTextResponse("GET /health, /ready or /metrics.", 404)
