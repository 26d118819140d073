"""Makes exchanges fit: each result is at most a page, and the oldest give way first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from assistant.models.protocol import Exchange, Step, clip
from assistant.prompts import skills
from assistant.prompts.paging import Pages

# What is left of an old result, or of a long argument, before it goes altogether.
GLIMPSE_BYTES = 400

Place = tuple[int, int]


def paged(exchanges: Sequence[Exchange], page: int) -> list[Exchange]:
    pages = Pages(exchanges)
    return [
        _piped(each, pages, page).with_steps([_sized(step, pages, page) for step in each.steps])
        for each in exchanges
    ]


def glimpsed(exchange: Exchange) -> int:
    """The tokens that an earlier job takes once its results have shrunk."""
    pages = Pages([exchange])
    steps = [_shrunk(step, pages, GLIMPSE_BYTES) for step in exchange.steps]
    return _piped(exchange, pages, GLIMPSE_BYTES).with_steps(steps).tokens


def fitted(exchanges: Sequence[Exchange], page: int, room: int) -> list[Exchange] | None:
    """In `room` tokens, with every request and answer whole; or None if that cannot be."""
    shown = paged(exchanges, page)
    if sum(each.tokens for each in shown) <= room:
        return shown
    pages = Pages(exchanges)
    for job, earlier in enumerate(exchanges[:-1]):
        shown[job] = _piped(earlier, pages, GLIMPSE_BYTES).with_steps(shown[job].steps)
    steps = [list(each.steps) for each in shown]
    over = sum(each.tokens for each in shown) - room
    for (job, number), size in _giving_way(exchanges, page):
        if over <= 0:
            break
        smaller = _shrunk(exchanges[job].steps[number], pages, size)
        if (saved := steps[job][number].tokens - smaller.tokens) > 0:
            steps[job][number], over = smaller, over - saved
    return None if over > 0 else list(map(Exchange.with_steps, shown, steps))


def _giving_way(exchanges: Sequence[Exchange], page: int) -> Iterator[tuple[Place, int]]:
    places = [(job, step) for job, each in enumerate(exchanges) for step in range(len(each.steps))]
    current = len(exchanges) - 1
    # The model has yet to see the newest results, and is still following a skill that it loaded.
    dear = [
        (current, number)
        for number, step in enumerate(exchanges[current].steps)
        if step is exchanges[current].steps[-1]
        or any(call.tool == skills.TOOL for call in step.turn.calls)
    ]
    for size in (GLIMPSE_BYTES, 0):
        yield from ((place, size) for place in places if place not in dear)
    while page:
        page = page * 3 // 4 if page > 100 else 0
        yield from ((place, page) for place in dear)


def _piped(exchange: Exchange, pages: Pages, size: int) -> Exchange:
    return (
        replace(exchange, piped=pages.sized(exchange.piped, size)) if exchange.piped else exchange
    )


def _sized(step: Step, pages: Pages, size: int) -> Step:
    return step.with_results([pages.sized(result, size) for result in step.results])


def _shrunk(step: Step, pages: Pages, size: int) -> Step:
    """A call that has been made no longer needs all that it wrote."""
    if not step.turn.calls:
        return step
    length = max(size, GLIMPSE_BYTES // 2)
    calls = tuple(
        call.model_copy(update={"arguments": _cut(call.arguments, length)})
        for call in step.turn.calls
    )
    turn = step.turn.model_copy(update={"calls": calls, "text": clip(step.turn.text, length)})
    return replace(_sized(step, pages, size), turn=turn)


def _cut(value: Any, length: int) -> Any:
    if isinstance(value, dict):
        return {name: _cut(each, length) for name, each in value.items()}
    if isinstance(value, list):
        most = length // 20
        left = [f"[and {len(value) - most} more]"] * (len(value) > most)
        return [_cut(each, length) for each in value[:most]] + left
    if isinstance(value, str) and len(value) > length:
        return f"{value[:length]} [and {len(value) - length} more characters]"
    return value
