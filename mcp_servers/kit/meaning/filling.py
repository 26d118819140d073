"""The thread that gives every item of some indexes its vectors, with one model."""

import logging
import os
import re
import threading
import time
from collections.abc import Iterable, Mapping

from mcp_servers.kit.index import BITS, Index
from mcp_servers.kit.meaning.embedder import Embedder
from mcp_servers.kit.meaning.model import Model
from mcp_servers.kit.meaning.vectors import Vectors, drop_if_damaged

log = logging.getLogger(__name__)

# Of a longer item only the start is embedded, so that one book does not hold up all the rest.
_PASSAGES = 8
_BATCH = 16
_SETTLE_SECONDS = 0.1
_ADDRESS = re.compile(r"<[^\s<>@]+@[^\s<>]+>")


class Filling:
    def __init__(self, model: Model, environment: Mapping[str, str] = os.environ) -> None:
        self.embedder = Embedder(model, environment)
        # Replaced whole, never changed, so that a search needs no lock.
        self.stores: dict[Index, Vectors] = {}
        self._fault: str | None = None
        self._closed = False
        self._wake = threading.Event()
        threading.Thread(target=self._run, name="filling", daemon=True).start()

    @property
    def fault(self) -> str | None:
        return self._fault or self.embedder.fault

    def follow(self, indexes: Iterable[Index]) -> None:
        wanted, before = list(indexes), self.stores
        self.stores = {index: store for index, store in before.items() if index in wanted}
        for index in before.keys() - wanted:
            index.on_commit = None
            before[index].close()
        self._fault = None
        for index in set(wanted) - before.keys():
            try:
                self.stores = {**self.stores, index: Vectors(index, self.embedder.model.name)}
                index.on_commit = self._wake.set
            except Exception as error:
                self._fault = f"sqlite-vec could not be used ({type(error).__name__})"
                drop_if_damaged(index, error)
        self._wake.set()

    def close(self) -> None:
        self._closed = True
        self.follow(())
        self.embedder.close()

    def failed(self, store: Vectors, error: Exception) -> None:
        """A store that is no longer followed was closed under its user, which is no fault."""
        if self.stores.get(store.index) is store:
            log.warning("the vectors of %s failed", store.index.path, exc_info=error)
            self._fault = f"its vectors could not be used ({type(error).__name__})"
            drop_if_damaged(store.index, error)

    def _run(self) -> None:
        while not self._closed:
            self._wake.clear()
            paused = self.embedder.pause()
            if not sum(map(self._step, self.stores.values())):
                pause = self.embedder.pause()
                self._wake.wait(pause if pause or paused else None)
                time.sleep(_SETTLE_SECONDS)

    def _step(self, store: Vectors) -> bool:
        """Fill a few items, and say whether that was done."""
        try:
            store.catch_up()
            numbers = [] if self.embedder.pause() else store.waiting(_BATCH)
            texts = {p: text for n in numbers for p, text in _texts(store.index, n).items()}
            asked = {passage: self.embedder.embed(text) for passage, text in texts.items()}
            vectors = {passage: got for passage, each in asked.items() if (got := each.result())}
            if not numbers or len(vectors) < len(asked):
                return False
            store.put(numbers, vectors)
        except Exception as error:
            self.failed(store, error)
            return False
        self._fault = None
        return True


def _texts(index: Index, number: int) -> dict[int, str]:
    rows = index.rows(
        "SELECT rowid, substr(title, 1, 150), substr(coalesce(shown, body), 1, 2000) "
        "FROM passages WHERE rowid >= ? AND rowid < ?",
        (number << BITS, (number << BITS) + _PASSAGES),
    )
    return {passage: f"{_ADDRESS.sub('', title)}\n{body}" for passage, title, body in rows}
