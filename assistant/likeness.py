"""Finds the rule or topic that is closest in meaning to a text, with the model that search uses."""

import asyncio
import math
from array import array
from collections.abc import Sequence
from typing import TYPE_CHECKING

from assistant.supervisor.process import search_environment
from capabilities.errors import EquerryError
from capabilities.wire import Setup

if TYPE_CHECKING:
    from mcp_servers.kit.meaning.embedder import Embedder

Vector = list[float]

# Cosines of the default search model, chosen on the benchmark's tuning mails.
_CLOSE, _CLEAR = 0.27, 0.02


class Likeness:
    """Its model's process is started when it is first needed, and ended by `close`."""

    def __init__(self, setup: Setup, vectors: dict[str, Vector] | None = None) -> None:
        """`vectors` may be kept from one to the next."""
        self._setup = setup
        self._embedder: Embedder | None = None
        self._vectors = {} if vectors is None else vectors

    async def prepare(self, rules: Sequence[str]) -> None:
        """Raises if there is no model, before a slower one has been asked in vain."""
        for rule in rules:
            await self._vector(rule)

    async def nearest(self, rules: Sequence[str], description: str, text: str) -> int | None:
        """None unless one is close, and clearly the closest. Both texts count alike."""
        views = await self._vector(description), await self._vector(text)
        vectors = [await self._vector(rule) for rule in rules]
        scores = [sum(_cosine(rule, view) for view in views) / 2 for rule in vectors]
        best, second, *_ = sorted([*scores, -1.0], reverse=True)
        return scores.index(best) if best >= _CLOSE and best - second >= _CLEAR else None

    async def closest(self, groups: Sequence[Sequence[str]], text: str) -> list[float]:
        """How close a text is to the nearest of each group. Its own vector is not kept."""
        own = await self._embedded(text)
        return [max([_cosine(await self._vector(each), own) for each in group]) for group in groups]

    def close(self) -> None:
        if self._embedder:
            self._embedder.close()

    async def _vector(self, text: str) -> Vector:
        if text not in self._vectors:
            self._vectors[text] = await self._embedded(text)
        return self._vectors[text]

    async def _embedded(self, text: str) -> Vector:
        self._embedder = embedder = self._embedder or self._started()
        # Shielded, as its thread cannot give a result to a future that was cancelled.
        if not (raw := await asyncio.shield(asyncio.wrap_future(embedder.embed(text)))):
            raise _lacking(embedder.fault or "it has stopped")
        length = math.hypot(*(numbers := array("b", raw)))
        return [number / length for number in numbers]

    def _started(self) -> "Embedder":
        from mcp_servers.kit.meaning.embedder import Embedder
        from mcp_servers.kit.meaning.model import Model

        if not (name := self._setup.search_model):
            raise _lacking("search_model is empty in config.toml")
        return Embedder(Model(name, self._setup.models), search_environment())


def _cosine(one: Vector, other: Vector) -> float:
    return sum(a * b for a, b in zip(one, other, strict=True))


def _lacking(cause: str) -> EquerryError:
    return EquerryError(
        "unavailable",
        f"A small model also needs the one for search by meaning, and {cause}. Mend that, or use a "
        "model that has tool calls.",
    )
