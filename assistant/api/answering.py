"""Makes an app of routes, and turns every failure into a message."""

import json
import logging
from collections.abc import Iterable
from functools import partial
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assistant.api.routes import GUARDED, Handler
from assistant.daemon import Daemon
from assistant.passphrase import Missing
from capabilities.errors import EquerryError
from capabilities.records import explain
from mcp_servers.kit import room

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 20_000_000
_STATUS = {
    "denied": 403,
    "not_found": 404,
    "already_done": 409,
    "invalid_state": 409,
    "too_large": 413,
    "rate_limited": 429,
    "unavailable": 503,
}


def app_of(daemon: Daemon, table: Iterable[tuple[str, str, Handler]]) -> Starlette:
    routes = [Route(path, partial(_answer, daemon, h), methods=[m]) for m, path, h in table]
    app = Starlette(routes=routes, exception_handlers={404: _no_route, 405: _no_route})
    app.router.redirect_slashes = False
    return app


async def _answer(daemon: Daemon, handler: Handler, request: Request) -> Response:
    try:
        if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            async for _ in request.stream():
                pass
            raise EquerryError("too_large", "The request is over the limit of 20 MB. Send less.")
        with room.explained(daemon.home.data):
            if handler in GUARDED:
                given = request.headers.get("equerry-passphrase")
                await daemon.passphrase.require(given and unquote(given))
            result = await handler(daemon, request)
        return result if isinstance(result, Response) else _json(result)
    except EquerryError as error:
        return refusal(error)
    except ValidationError as error:
        return refusal(EquerryError("invalid_argument", f"{explain(error)}. Correct that."))
    except Exception as error:
        log.exception("the route %s failed", handler.__name__)
        cause = f"The daemon hit a fault ({type(error).__name__}: {error})."
        return refusal(EquerryError("unavailable", f"{cause} Its log is {daemon.home.log}."))


async def _no_route(request: Request, _: Exception) -> Response:
    return refusal(EquerryError("not_found", "There is no such route or id. Check the request."))


def refusal(error: EquerryError) -> Response:
    status = 401 if isinstance(error, Missing) else _STATUS.get(error.code, 400)
    return _json({"error": error.to_json()}, status)


def _json(value: Any, status: int = 200) -> Response:
    return Response(json.dumps(value), status, media_type="application/json")
