"""Finds an article and its opening with one request to MediaWiki's Action API."""

from capabilities.errors import EquerryError
from capabilities.sources import Web
from capabilities.text import one_line
from mcp_servers.kit.tools import Answer
from mcp_servers.web.pages import PIECE_CHARACTERS
from mcp_servers.web.request import Reply, Request, with_query

_USUAL = "https://{language}.wikipedia.org"


class Article(Answer):
    title: str
    url: str
    text: str
    # The titles of the next best.
    others: list[str]

    def words(self) -> str:
        return f"{self.title} <{self.url}>\n{self.text}"


def request(settings: Web, topic: str, language: str, *, whole: bool) -> Request:
    site = (settings.wikipedia_url or _USUAL).rstrip("/").replace("{language}", language)
    # Only openings come several at a time.
    extent = {"gsrlimit": 1} if whole else {"gsrlimit": 5, "exintro": 1}
    url = with_query(
        f"{site}/w/api.php",
        gsrsearch=topic,
        action="query",
        generator="search",
        prop="extracts|info",
        inprop="url",
        explaintext=1,
        format="json",
        formatversion=2,
        **extent,
    )
    return Request(purpose="wikipedia", url=url, options={"whole": whole})


def read(asked: Request, reply: Reply) -> Article:
    said = reply.json()
    error = said.get("error") or {}
    reply.require_success(error.get("info", ""))
    if error or "batchcomplete" not in said:
        busy = error["code"] in ("ratelimited", "maxlag", "cirrussearch-too-busy-error")
        raise EquerryError(
            "rate_limited" if busy else "invalid_argument",
            f"Wikipedia refused: {one_line(error['info'], 200).rstrip('.')}. "
            + ("Try again later." if busy else "Use other words."),
        )
    # They do not come in the order of their rank.
    pages = sorted(said.get("query", {}).get("pages", ()), key=lambda page: page["index"])
    if not pages:
        raise EquerryError("not_found", "Wikipedia has no article on that. Use other words.")
    text = pages[0].get("extract", "")
    note = None if asked.options["whole"] else "This is its opening. For all, pass whole=true."
    if len(text) > PIECE_CHARACTERS:
        note = f"Cut at {PIECE_CHARACTERS:,} characters. For more, use web_fetch."
    return Article(
        title=pages[0]["title"],
        url=pages[0]["fullurl"],
        text=text[:PIECE_CHARACTERS],
        others=[page["title"] for page in pages[1:]],
        note=note,
    )
