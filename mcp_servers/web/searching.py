"""The three search engines: what each is asked, and how its reply is read."""

import html
import re
from collections.abc import Iterator
from urllib.parse import parse_qs, urlsplit

from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.sources import Web
from capabilities.text import one_line
from mcp_servers.kit.tools import Answer
from mcp_servers.web.request import Reply, Request, with_query

NAMES = {"duckduckgo": "DuckDuckGo", "searxng": "SearXNG", "brave": "Brave"}
_USUAL = {
    "duckduckgo": "https://html.duckduckgo.com/html/",
    "brave": "https://api.search.brave.com/res/v1/web/search",
}
_SWITCH = "the owner can choose another engine with `equerry add web --search`."

Found = Iterator[tuple[str, str, str]]


class Hit(Record):
    title: str
    url: str
    snippet: str


class Hits(Answer):
    hits: list[Hit]

    def words(self) -> str:
        each = (f"{hit.title} <{hit.url}>\n  {hit.snippet}".rstrip() for hit in self.hits)
        return "\n".join(each) or "Nothing was found."


def request(settings: Web, query: str, limit: int) -> Request:
    engine = settings.search
    url, headers = settings.search_url or _USUAL[engine], {}
    if engine == "searxng":
        url = with_query(url.rstrip("/").removesuffix("/search") + "/search", format="json")
    elif engine == "brave":
        headers = {"accept": "application/json"}
    options = {"engine": engine, "limit": limit}
    return Request(purpose="search", url=with_query(url, q=query), headers=headers, options=options)


def read(asked: Request, reply: Reply) -> Hits:
    reader = {"duckduckgo": _duckduckgo, "searxng": _searxng, "brave": _brave}
    hits = {
        url: Hit(title=one_line(title, 200), url=url, snippet=one_line(snippet, 400))
        for title, url, snippet in reader[asked.options["engine"]](reply)
        if re.fullmatch(r"https?://\S{1,2000}", url)
    }
    return Hits(hits=list(hits.values())[: asked.options["limit"]])


def _duckduckgo(reply: Reply) -> Found:
    """It has no API for results, so this reads its page for browsers without scripts."""
    from lxml import html as pages

    page = pages.document_fromstring(f"<html>{reply.text}")
    if reply.status in (202, 403) or page.xpath("//*[contains(@class, 'anomaly-modal')]"):
        raise EquerryError(
            "rate_limited", f"DuckDuckGo wants proof of a human. Try again later; or {_SWITCH}"
        )
    reply.require_success()
    results = page.find_class("result")
    if not results and not page.find_class("no-results"):
        raise EquerryError("unavailable", f"DuckDuckGo's page has a new layout; {_SWITCH}")
    for result in (each for each in results if "result--ad" not in each.classes):
        for link in result.find_class("result__a")[:1]:
            href = link.get("href", "")
            through = parse_qs(urlsplit(href).query).get("uddg", [href])
            snippet = " ".join(each.text_content() for each in result.find_class("result__snippet"))
            yield link.text_content(), through[0], snippet


def _searxng(reply: Reply) -> Found:
    if reply.status == 403:
        raise EquerryError(
            "denied",
            f"{reply.host} does not answer in JSON. Add json to `search.formats` in its "
            "settings.yml.",
        )
    said = reply.json()
    reply.require_success(said.get("error", ""))
    if "results" not in said:
        raise EquerryError("unavailable", f"{reply.host} is no SearXNG. Check --search-url.")
    if not said["results"] and (down := said.get("unresponsive_engines")):
        names = one_line(", ".join(": ".join(each) for each in down), 200)
        raise EquerryError("unavailable", f"SearXNG's engines failed ({names}). Try again later.")
    for each in said["results"]:
        yield each.get("title") or "", each.get("url") or "", each.get("content") or ""


def _brave(reply: Reply) -> Found:
    said = reply.json()
    error = said.get("error") or {}
    if reply.status in (401, 403) or error.get("code") == "SUBSCRIPTION_TOKEN_INVALID":
        raise EquerryError(
            "denied",
            "Brave refused the key. Store another with `equerry add web --search brave "
            "--key-stdin`.",
        )
    reply.require_success(error.get("detail", ""))
    if said.get("type") != "search":
        raise EquerryError("unavailable", f"{reply.host} is not Brave's API. Check --search-url.")
    for each in (said.get("web") or {}).get("results", ()):
        yield _plain(each["title"]), each["url"], _plain(each.get("description") or "")


def _plain(marked: str) -> str:
    return html.unescape(re.sub("</?strong>", "", marked))
