"""Notices a model that goes round in circles: the same call, with the same result."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from assistant.models.protocol import Exchange, Returned

# A turn that holds nothing but calls made this often before ends the job.
_PATIENCE = 3
_HINT = "You have made this call before, with this result. Do something else, or answer."


def hinted(exchange: Exchange) -> Exchange:
    def hint(result: Returned, before: int) -> Returned:
        content = json.dumps({**json.loads(result.content), "repeat": _HINT}, ensure_ascii=False)
        return replace(result, content=content) if before else result

    steps = [
        replace(step, results=list(map(hint, step.results, counts)))
        for step, counts in zip(exchange.steps, _counts(exchange), strict=True)
    ]
    return replace(exchange, steps=steps)


def circling(exchange: Exchange) -> bool:
    *_, last = [[], *_counts(exchange)]
    return bool(last) and min(last) >= _PATIENCE


def _counts(exchange: Exchange) -> Iterator[list[int]]:
    """For each result of each step, in how many earlier steps it came. A change that was done
    starts the count anew."""
    seen: Counter[str] = Counter()
    for step in exchange.steps:
        keys = [
            json.dumps([each.call.tool, each.call.arguments, each.content], sort_keys=True)
            for each in step.results
        ]
        yield [seen[key] for key in keys]
        new = any(key not in seen for key in keys)
        if new and any(each.data.get("status") == "done" for each in step.results):
            seen.clear()
        seen.update(set(keys))
