"""The two indexes, of memories and of past jobs. A search builds them; nothing else does.

Deleting a row leaves traces in an index and its vectors. So an index that holds anything deleted
or forgotten is removed whole, and the next search builds it anew.
"""

import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from assistant.journal import Journal
from assistant.journal.jobs import NOT_AT_A_DESK
from assistant.memory.store import Memory
from assistant.supervisor.process import search_environment
from capabilities import memory
from capabilities.wire import Setup
from mcp_servers.kit.index import Filter, Index, Item, Passage
from mcp_servers.kit.room import DiskFull

if TYPE_CHECKING:
    from mcp_servers.kit.meaning import Found, Meaning

_FACTS, _JOBS = "facts.index", "jobs.index"
_PASSAGE_CHARACTERS = 1000
_JOB_CHARACTERS = 20_000
# How long a search that has no exact hit waits for the vectors of what is new.
_FILL_SECONDS = 5

_ENDED = f"status IN ('succeeded', 'failed', 'aborted') AND NOT forgotten AND {NOT_AT_A_DESK}"
# A job that only saved, deleted or quoted memories would bring a deleted one back.
_ECHO = f"""
SELECT min(tool GLOB '{memory.SERVER}_*') AND max(drew) FROM (
    SELECT json_extract(body, '$.tool') AS tool,
        type = 'change_proposed' OR json_array_length(body, '$.sources') > 0 AS drew
    FROM events JOIN contents USING (seq)
    WHERE job = ? AND type IN ('tool_result', 'change_proposed')
)"""


class Library:
    """Its methods block, and must all run in one thread."""

    def __init__(self, folder: Path, journal: Journal) -> None:
        self._folder = folder
        self._journal = journal
        self._indexes: dict[str, Index] = {}
        self._meaning: Meaning | None = None

    def search(
        self,
        setup: Setup,
        memories: Mapping[str, Memory],
        query: str,
        limit: int,
        *,
        among: Collection[str],
        conversations: Collection[str],
    ) -> tuple["Found", "Found"]:
        """The hits among these memories, and those in these conversations."""
        try:
            self._catch_up(memories)
        except sqlite3.DatabaseError:
            self._drop(_FACTS, _JOBS)
            self._catch_up(memories)
        meaning = self._configured(setup)
        listed = "IN (SELECT value FROM json_each(?))"
        facts = Filter(f"id {listed}", (json.dumps([*among]),))
        jobs = Filter(f"json_extract(fields, '$.in') {listed}", (json.dumps([*conversations]),))

        def both() -> tuple["Found", "Found"]:
            return (
                meaning.search(query, {self._indexes[_FACTS]: facts}, limit),
                meaning.search(query, {self._indexes[_JOBS]: jobs}, limit),
            )

        found = both()
        if any(each.note for each in found) and not any(each.exact for each in found):
            meaning.fill(_FILL_SECONDS)
            return both()
        return found

    def purge(self, memories: Mapping[str, Memory] | None) -> None:
        """Remove an index that holds what has gone. None means that the memories are unreadable."""
        for name in (name for name in (_FACTS, _JOBS) if (self._folder / name).exists()):
            with suppress(sqlite3.DatabaseError, DiskFull):
                current = self._jobs() if name == _JOBS else _versions(memories or {})
                if self._held(name).items() <= current.items():
                    continue
            self._drop(name)

    def close(self) -> None:
        meaning, self._meaning = self._meaning, None
        if meaning:
            meaning.close()

    def _configured(self, setup: Setup) -> "Meaning":
        from mcp_servers.kit.meaning import Meaning

        self._meaning = self._meaning or Meaning(setup, search_environment())
        self._meaning.configure(setup)
        self._meaning.follow(self._indexes.values())
        return self._meaning

    def _catch_up(self, memories: Mapping[str, Memory]) -> None:
        self.purge(memories)
        new = memories.keys() - self._held(_FACTS).keys()
        with self._indexes[_FACTS].writing() as writer:
            for kept in map(memories.__getitem__, new):
                when = datetime.fromisoformat(kept.saved).timestamp()
                writer.add(Item(kept.id, kept.text, "", when, [Passage(kept.text)]))
        new = self._jobs().keys() - self._held(_JOBS).keys()
        with self._indexes[_JOBS].writing() as writer:
            for item in self._items(new):
                writer.add(item)

    def _held(self, name: str) -> dict[str, str]:
        if name not in self._indexes:
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._indexes[name] = Index(self._folder / name)
        return dict(self._indexes[name].rows("SELECT id, version FROM items"))

    def _jobs(self) -> dict[str, str]:
        with self._journal.snapshot() as db:
            return dict(db.execute(f"SELECT id, created FROM jobs WHERE {_ENDED}"))

    def _items(self, ids: Collection[str]) -> Iterator[Item]:
        sql = (
            "SELECT id, conversation, created, goal, iif(status = 'succeeded', answer, '') "
            f"FROM jobs WHERE {_ENDED} AND id IN (SELECT value FROM json_each(?))"
        )
        with self._journal.snapshot() as db:
            for id, conversation, created, *said in db.execute(sql, [json.dumps([*ids])]):
                when = datetime.fromisoformat(created).timestamp()
                if db.execute(_ECHO, [id]).fetchone()[0]:
                    # In no conversation, and so never found, but not looked at again either.
                    yield Item(id, created, "", when, [])
                else:
                    yield Item(id, created, "", when, _passages(*said), {"in": conversation})

    def _drop(self, *names: str) -> None:
        for name in names:
            if index := self._indexes.pop(name, None):
                if self._meaning:
                    self._meaning.follow(self._indexes.values())
                index.close()
            for file in self._folder.glob(f"{name}*"):
                file.unlink(missing_ok=True)


def _versions(memories: Mapping[str, Memory]) -> dict[str, str]:
    return {id: kept.text for id, kept in memories.items()}


def _passages(goal: str, answer: str | None) -> list[Passage]:
    """Whole words, with the first passage holding both the request and the answer's start."""
    passages = [""]
    for word in f"{goal[:_JOB_CHARACTERS]} {(answer or '')[:_JOB_CHARACTERS]}".split():
        if len(passages[-1]) > _PASSAGE_CHARACTERS:
            passages.append("")
        passages[-1] += f"{word} "
    return [Passage(text) for text in passages]
