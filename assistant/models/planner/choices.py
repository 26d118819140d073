"""Values that a call can copy. Left free, a small model invents addresses and miscounts days."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from assistant.models.planner import wording
from assistant.models.protocol import Exchange
from mcp_servers.kit import dates, words

Choices = dict[str, list[str]]

_MAX_CHOICES = 40


def gather(exchanges: Sequence[Exchange]) -> Choices:
    """By the kind that a parameter declares under `x-copies`."""
    goal = exchanges[-1].goal
    results = [r for each in reversed(exchanges) for s in reversed(each.steps) for r in s.results]
    own = [result for step in exchanges[-1].steps for result in step.results]
    earlier = " ".join([*(each.goal for each in exchanges[:-1]), *(r.words for r in results)])
    plain = wording.ADDRESS.sub(" ", goal)
    names = re.findall(r"(?=\b([A-Z]\w+ [A-Z]\w+))", plain) + re.findall(r"[^\W\d_]{2,}", plain)
    meant = results if wording.refers_back(goal) else own
    # What set a routine off is what its goal is about.
    given = [exchanges[-1].piped.data] if exchanges[-1].piped else []
    used = str([result.call.arguments for result in own])
    unused = [phrase for phrase in wording.moments(goal) if phrase not in used]
    # Past its first line, a hit has what it says and not when it came.
    passages = " ".join(r.words.partition("\n")[2].partition("\n\n")[0] for r in own)
    found = {
        # A date in the request that no call has needed yet is meant for this one. And this job's
        # dates come before any that were only mentioned earlier.
        "date": unused
        or dates.phrases(f"{goal} {passages}")
        or dates.phrases(" ".join(result.words for result in own))
        or dates.phrases(earlier),
        "person": wording.ADDRESS.findall(goal)
        + [name[0].upper() + name[1:] for name in names if name.lower() not in words.FILLER]
        + wording.ADDRESS.findall(earlier),
        "path": wording.paths(goal) or _values([r.data for r in meant] + given, "path"),
        "id": _values([r.data for r in own], "id")
        or _values([*given, *(r.data for r in results)], "id"),
    }
    return {kind: list(dict.fromkeys(values))[:_MAX_CHOICES] for kind, values in found.items()}


def _values(data: Any, key: str) -> list[str]:
    def within(data: Any) -> Iterator[str]:
        if isinstance(data, dict) and isinstance(data.get(key), str):
            yield data[key]
        elif isinstance(data, dict | list):
            for inner in data.values() if isinstance(data, dict) else data:
                yield from within(inner)

    return list(within(data))
