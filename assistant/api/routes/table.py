"""The table of routes, and what their handlers share."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from pydantic import Field
from starlette.requests import Request

from assistant.daemon import Daemon
from capabilities.records import Record

Handler = Callable[[Daemon, Request], Awaitable[Any]]
Body = TypeVar("Body", bound=Record)

ROUTES: list[tuple[str, str, Handler]] = []
# The handlers that need the approval passphrase, if one is set.
GUARDED: set[Handler] = set()


def route(method: str, path: str, *, anyone: bool = False) -> Callable[[Handler], Handler]:
    """`anyone` is for a POST that can only propose, stop or narrow something."""

    def register(handler: Handler) -> Handler:
        ROUTES.append((method, path, handler))
        if method == "POST" and not anyone:
            GUARDED.add(handler)
        return handler

    return register


async def body(request: Request, form: type[Body]) -> Body:
    return form.model_validate_json(await request.body() or b"{}")


class Drawing(Record):
    # Adds the lines that the terminal would show.
    drawn: bool = False


class Page(Record):
    limit: int = Field(100, ge=1, le=100_000)


class Window(Page):
    offset: int = Field(0, ge=0, lt=2**62)
