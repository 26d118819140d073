"""Ranks what the words find and what the meaning finds as one list."""

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mcp_servers.kit import words
from mcp_servers.kit.index import BITS, Filter, Hit, Index
from mcp_servers.kit.meaning.filling import Filling
from mcp_servers.kit.meaning.model import Model
from mcp_servers.kit.meaning.vectors import drop_vectors

if TYPE_CHECKING:
    # The worker imports this package too, and has no use for pydantic.
    from capabilities.wire import Setup

# The least cosine that counts as a match: as a rule, for a single word, which says little, and for
# what is shown after exact hits. `python -m tests.benchmarks.paraphrases tuning` tries them.
FLOOR = 0.3
WORD_FLOOR = 0.35
EXACT_FLOOR = 0.55
# What the best match of some of the words is worth, as a cosine above the floor.
WORDS_WEIGHT = 0.05
# Beside a close match, one that is this much further off is noise.
SPREAD = 0.15
_NEAREST = 20
_LOAD_SECONDS = 15.0
# A search with exact hits adds others only where that takes no time to speak of.
_QUICK_SECONDS = 0.05
_QUICK_ITEMS = 5000

_Item = tuple[Index, int]


@dataclass(frozen=True)
class Found:
    hits: list[tuple[Index, Hit]]
    # The ids of the hits that were found by meaning alone.
    close: set[str]
    note: str | None
    # Whether the first hits have all the words.
    exact: bool = False
    # How many items were found by meaning alone, on this page or not.
    added: int = 0


@dataclass(frozen=True)
class _Match:
    score: float
    date: float
    passage: int


class Meaning:
    """One for each server. Searches may come from several threads."""

    def __init__(self, setup: "Setup", environment: Mapping[str, str] = os.environ) -> None:
        """`environment` is that of the model's process."""
        self._environment = environment
        self._indexes: list[Index] = []
        self._filling: Filling | None = None
        self.configure(setup)

    def configure(self, setup: "Setup") -> None:
        model = Model(setup.search_model, setup.models) if setup.search_model else None
        if model != (self._filling and self._filling.embedder.model):
            self.close()
            self._filling = Filling(model, self._environment) if model else None
            self.follow(self._indexes)

    def follow(self, indexes: Iterable[Index]) -> None:
        """Keep the vectors of these indexes current, and of no others."""
        self._indexes = list(indexes)
        if self._filling:
            self._filling.follow(self._indexes)
        else:
            # Nothing would remove the vectors of what is deleted from now on.
            for index in self._indexes:
                drop_vectors(index)

    def close(self) -> None:
        filling, self._filling = self._filling, None
        if filling:
            filling.close()

    def fill(self, seconds: float) -> None:
        """Wait so long at most for every item to have its vectors, unless they cannot come."""
        filling, deadline = self._filling, time.monotonic() + seconds
        while filling and not filling.fault and time.monotonic() < deadline:
            waiting = any(store.left() for store in filling.stores.values())
            if not (waiting and filling.embedder.model.weights()):
                return
            time.sleep(_QUICK_SECONDS)

    def state(self) -> str:
        return f"search by meaning {self._hindrance(self._indexes) or 'is ready'}"

    def search(
        self, query: str, within: Mapping[Index, Filter], limit: int, offset: int = 0
    ) -> Found:
        """Items with all the words come first. If there are none, those with some of the words
        and those close in meaning are ranked together."""
        matches, depth = words.queries(query), offset + limit
        if not matches:
            return Found([], set(), None)
        worded = _worded(matches[0], within, depth, ())
        exact = bool(worded)
        enough = len(worded) >= depth or words.is_unfinished(query)
        near = {} if enough else self._near(query, within, exact=exact)
        alone = near or {}
        for match in matches[1:]:
            worded = worded or _worded(match, within, depth, alone)
        added = [item for item in alone if item not in worded]
        if exact:
            ranked = _in_order(worded) + [(item, alone[item]) for item in added]
        else:
            ranked = _in_order(_fused(worded, alone))
        hits = [
            (index, replace(hit, score=match.score))
            for (index, _), match in ranked[offset:depth]
            if (hit := index.at(match.passage))
        ]
        close = {hit.id for index, hit in hits if (index, hit.number) not in worded}
        why = self._hindrance(within) if self._filling or not exact else None
        why = why or ("did not answer in time" if near is None and not exact else None)
        return Found(hits, close, why and f"Search by meaning {why}.", exact, len(added))

    def _near(
        self, query: str, within: Mapping[Index, Filter], *, exact: bool
    ) -> dict[_Item, _Match] | None:
        """The closest items first, or None if the model was too slow."""
        if not (filling := self._filling):
            return {}
        embedder, every = filling.embedder, filling.stores
        stores = [store for index, store in every.items() if index in within and store.filled]
        small = sum(store.filled for store in stores) <= _QUICK_ITEMS
        quick = small and embedder.loaded and not any(store.left() for store in every.values())
        if not stores or (exact and not quick):
            return {}
        patience = _QUICK_SECONDS if exact else _LOAD_SECONDS if embedder.model.weights() else 0
        try:
            vector = embedder.embed(query[:1000], is_query=True).result(patience)
        except TimeoutError:
            return None
        if not vector:
            return {}
        floor = EXACT_FLOOR if exact else FLOOR if len(words.terms(query)) > 1 else WORD_FLOOR
        near = {}
        for store in stores:
            try:
                found = store.nearest(vector, within[store.index], _NEAREST)
            except Exception as error:
                filling.failed(store, error)
                continue
            for likeness, passage in found:
                if likeness >= floor:
                    near[store.index, passage >> BITS] = _Match(likeness - FLOOR, 0, passage)
        closest = _in_order(near)[:_NEAREST]
        return {item: m for item, m in closest if m.score >= closest[0][1].score - SPREAD}

    def _hindrance(self, indexes: Iterable[Index]) -> str | None:
        """What keeps meaning from covering these indexes, to follow the words "by meaning"."""
        if not (filling := self._filling):
            return "is turned off: set search_model in config.toml to use it"
        if fault := filling.fault:
            return f"is unavailable, so only words are matched: {fault}"
        stores = list(filter(None, map(filling.stores.get, indexes)))
        filled, left = sum(s.filled for s in stores), sum(s.left() for s in stores)
        if (filled or left) and not filling.embedder.model.weights():
            return "is waiting for its model, so only words are matched"
        return f"covers {filled:,} of {filled + left:,} items so far" if left else None


def _worded(
    match: str, within: Mapping[Index, Filter], limit: int, also: Iterable[_Item]
) -> dict[_Item, _Match]:
    return {
        (index, passage >> BITS): _Match(score, date, passage)
        for index, where in within.items()
        for score, date, passage in index.ranking(
            match, where, limit, [number for owner, number in also if owner is index]
        )
    }


def _fused(worded: Mapping[_Item, _Match], near: Mapping[_Item, _Match]) -> dict[_Item, _Match]:
    """Scores are added, not ranks: by rank, one stray word would outweigh a close meaning."""
    best = max((match.score for match in worded.values()), default=0) or 1
    fused = dict(near)
    for item, match in worded.items():
        score, close = WORDS_WEIGHT * match.score / best, near.get(item)
        passage = close.passage if close and close.score > score else match.passage
        fused[item] = _Match(score + (close.score if close else 0), match.date, passage)
    return fused


def _in_order(matches: Mapping[_Item, _Match]) -> list[tuple[_Item, _Match]]:
    return sorted(matches.items(), key=lambda each: (-each[1].score, -each[1].date))
