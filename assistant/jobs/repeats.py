"""Notices a model that goes round in circles: the same call, with the same result."""

import json
from collections.abc import Iterator
from dataclasses import replace

from assistant.models.protocol import Exchange, Returned

# A turn that holds nothing but calls made this often before ends the job.
_PATIENCE = 3
_HINT = "You have made this call before, with this result. Do something else, or answer."


def hinted(exchange: Exchange) -> Exchange:
    def hint(result: Returned, before: int) -> Returned:
        if not before:
            return result
        content = json.dumps({**json.loads(result.content), "repeat": _HINT}, ensure_ascii=False)
        return replace(result, content=content)

    steps = [
        step.with_results(list(map(hint, step.results, counts))) if any(counts) else step
        for step, counts in zip(exchange.steps, _counts(exchange), strict=True)
    ]
    return exchange.with_steps(steps)


def circling(exchange: Exchange) -> bool:
    *_, last = [[], *_counts(exchange)]
    return bool(last) and min(last) >= _PATIENCE


def _counts(exchange: Exchange) -> Iterator[list[int]]:
    """For each result of each step, in how many earlier steps it came. A change that was done
    starts the count anew."""
    seen: dict[str, int] = {}
    for step in exchange.steps:
        yield (counts := [seen.get(each.key, 0) for each in step.results])
        if 0 in counts and any(each.data.get("status") == "done" for each in step.results):
            seen.clear()
        seen |= {each.key: seen.get(each.key, 0) + 1 for each in step.results}
