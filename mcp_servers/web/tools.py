"""The web's tools. Each gives its answer, or a change if the owner must be asked first."""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal, cast

from pydantic import BeforeValidator

from capabilities.changes import Change
from capabilities.errors import EquerryError
from mcp_servers.kit.tools import Call, Strings, Toolbox, about, cues
from mcp_servers.web import searching, weather, wikipedia
from mcp_servers.web.pages import Page, Raw
from mcp_servers.web.request import Request, headers_in, whole_url
from mcp_servers.web.searching import Hits
from mcp_servers.web.server import WebServer
from mcp_servers.web.weather import Forecast
from mcp_servers.web.wikipedia import Article

MAX_BODY_CHARACTERS = 1_000_000
_OUT: dict[str, Any] = {"outward": True, "situated": True}

toolbox = Toolbox()

Url = Annotated[str, about("The whole address", min_length=1)]
Words = Annotated[str, BeforeValidator(lambda v: " ".join(v.split()) if isinstance(v, str) else v)]
Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
    BeforeValidator(lambda v: v.upper() if isinstance(v, str) else v),
]
# Models often give an object for either.
Headers = Annotated[
    Strings,
    BeforeValidator(lambda v: [f"{k}: {x}" for k, x in v.items()] if isinstance(v, dict) else v),
]
Body = Annotated[str, BeforeValidator(lambda v: json.dumps(v) if isinstance(v, dict | list) else v)]


@toolbox.tool(
    "read",
    "Fetch a page",
    **_OUT,
    sends=("url",),
    untrusted=("text", "title", "url"),
    examples={"What does https://example.org/hours say?": {"url": "https://example.org/hours"}},
)
def web_fetch(
    web: WebServer,
    call: Call,
    url: Url,
    start: Annotated[int, about("The character to go on from", ge=0)] = 0,
) -> Page | Change:
    """Read a web page or a PDF as text."""
    url = whole_url(url)
    kept = web.shelf.find(call.situation.space, url) if start else None
    if kept and kept.sources <= set(call.scope.read) and not call.situation.redrawn:
        call.cited |= kept.sources
        return kept.page.piece(start)
    return cast(Page, web.settle(call, Request(purpose="page", url=url, options={"start": start})))


@toolbox.tool(
    "read",
    "Search the web",
    **_OUT,
    sends=("query",),
    untrusted=("hits",),
    examples={"Search the web for train strikes": {"query": "train strikes"}},
)
def web_search(
    web: WebServer,
    call: Call,
    query: Annotated[Words, about("A few words", min_length=1, max_length=400)],
    limit: Annotated[int, about("At most this many", ge=1, le=20)] = 8,
) -> Hits | Change:
    """Search the public web. It knows nothing of the owner's files or mail."""
    return cast(Hits, web.settle(call, searching.request(web.settings(call), query, limit)))


@toolbox.tool(
    "read",
    "Look up on Wikipedia",
    **_OUT,
    sends=("topic", "language"),
    untrusted=("text", "title", "url", "others"),
    cues=cues("wiki, encyclop, who was, history of, capital of, population"),
    examples={"Look up the Hanseatic League on Wikipedia": {"topic": "Hanseatic League"}},
)
def web_wikipedia(
    web: WebServer,
    call: Call,
    topic: Annotated[Words, about("A title, or a few words", min_length=1, max_length=300)],
    language: Annotated[str, about("Like de", pattern="^([a-z]{2,3}|simple)$")] = "en",
    whole: Annotated[bool, about("All of the article")] = False,
) -> Article | Change:
    """The opening of the Wikipedia article that fits best."""
    request = wikipedia.request(web.settings(call), topic, language, whole=whole)
    return cast(Article, web.settle(call, request))


@toolbox.tool(
    "read",
    "Get the weather",
    **_OUT,
    sends=("place",),
    untrusted=("place",),
    self_explaining=True,
    cues=cues("weather, forecast, rain, snow, sunny, temperature, umbrella, how cold, how warm"),
    examples={"What is the weather in Lisbon?": {"place": "Lisbon"}},
)
def web_weather(
    web: WebServer,
    call: Call,
    place: Annotated[
        Words, about("Like Paris, or Paris, Texas; or coordinates", min_length=2, max_length=200)
    ],
    days: Annotated[int, about("From today on", ge=1, le=weather.MAX_DAYS)] = 3,
    fahrenheit: bool = False,
) -> Forecast | Change:
    """The weather now, and the forecast."""
    request = weather.request(web.settings(call), place, days, fahrenheit=fahrenheit)
    return cast(Forecast, web.settle(call, request))


@toolbox.tool(
    "change",
    "Send an HTTP request",
    **_OUT,
    sends=("url", "body", "headers"),
    untrusted=("text", "headers", "url"),
    cues=cues("api , endpoint, webhook, post , http request, rest , curl, json"),
)
def web_request(
    web: WebServer,
    call: Call,
    url: Url,
    method: Method = "GET",
    body: Annotated[Body, about("Text or JSON", max_length=MAX_BODY_CHARACTERS)] = "",
    headers: Annotated[Headers | None, about("Like Accept: text/csv", max_length=30)] = None,
) -> Raw | Change:
    """Call an HTTP API. The owner's key for the host is added for you."""
    if body and method in ("GET", "HEAD"):
        raise EquerryError(
            "invalid_argument", f"A {method} has no body. Use POST, or leave it out."
        )
    given = {"content-type": _type_of(body)} if body else {}
    given |= headers_in(headers or ())
    request = Request(purpose="raw", url=whole_url(url), method=method, headers=given, body=body)
    return cast(Raw, web.settle(call, request))


def _type_of(body: str) -> str:
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(body), dict | list):
            return "application/json"
    return "text/plain; charset=utf-8"
