"""Weighs what the searches found against the question, and says where else to look."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from assistant.models.planner import wording
from assistant.models.protocol import Returned, ToolCall, clip
from capabilities.wire import ToolSpec
from mcp_servers.kit import words

# Every 150 characters of a result cost a second on a small machine.
RESULT_CHARACTERS = 1500

# The owner's own sources. A query is never passed on to another server unasked.
_SEARCHES = ("files_search", "mail_search", "calendar_search", "memory_search")
_HITS_WEIGHED = 5
_CONVINCING = 0.7


@dataclass(frozen=True)
class Passage:
    """`fit` is the share of the request's key words that it has."""

    source: str
    text: str
    fit: float
    result: Returned


def is_search(result: Returned) -> bool:
    return result.call.tool in _SEARCHES and bool(result.call.arguments.get("query"))


def is_empty(result: Returned) -> bool:
    found = result.data.get("hits", result.data.get("events") if is_search(result) else None)
    return found == []


def passages(goal: str, results: Sequence[Returned]) -> list[Passage]:
    """The best first. Among equals, the search's own order holds."""
    keys = wording.key_words(goal)
    found: dict[str, Passage] = {}
    for result in results:
        if result.failed or is_empty(result):
            continue
        hits = result.words.split("\n" if "events" in result.data else "\n\n")
        # Unless it was asked for, a past job would only match as the same question over again.
        hits = [h for h in hits if result is results[0] or not h.startswith("Conversation ")]
        for hit in hits[:_HITS_WEIGHED]:
            source, _, text = hit.partition("\n")
            # Of a path only the end says anything about the file.
            named = "/".join(source.split("/")[-2:])
            text = clip(text.partition("\n")[0].removeprefix("> "), RESULT_CHARACTERS)
            share = fit(keys, f"{named} {text}")
            found.setdefault(hit, Passage(source.removesuffix(":"), text, share, result))
    return sorted(found.values(), key=lambda passage: -passage.fit)


def sentence(text: str, goal: str, source: str) -> str:
    """The one that fits best. Words that are in the source's name say little about where in it."""
    keys = wording.key_words(goal)
    own = [key for key in keys if not fit([key], source)]
    sentences = re.split(r"(?<=[a-z\d][.!?])\s+|\n", text)
    return clip(max(sentences, key=lambda each: (fit(own, each), fit(keys, each))), 300)


def fit(keys: Sequence[str], text: str) -> float:
    said = set(re.findall(r"\w+", words.fold(text)))
    stems = {word[:4] for word in said} | {word.removesuffix("s") for word in said}
    return sum(key[:4] in stems or key.removesuffix("s") in stems for key in keys) / (
        len(keys) or 1
    )


def elsewhere(goal: str, tools: Sequence[ToolSpec], first: Returned) -> list[ToolCall]:
    """The other searches, if the first one found nothing convincing. A request seldom says where
    its answer is, so the model can only guess."""
    best = max((passage.fit for passage in passages(goal, [first])), default=-1)
    if best >= _CONVINCING or (first.call.tool == "mail_search" and wording.is_about_mail(goal)):
        return []
    query, there = str(first.call.arguments["query"]), {tool.name for tool in tools}
    asked = [(tool, query) for tool in _SEARCHES if tool != "calendar_search"]
    # The calendar wants every word, and its entries have few.
    asked += [("calendar_search", word) for word in wording.key_words(query)[:2]]
    tried = first.call.tool, query.lower()
    return [
        ToolCall(tool=tool, arguments={"query": text})
        for tool, text in asked
        if tool in there and (tool, text.lower()) != tried
    ]
