"""One search over memories and past conversations, cut to what the caller may see."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from assistant.gate.scopes import Scopes
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.memory.library import Library
from assistant.memory.reach import Reach
from assistant.memory.store import Memory, Store
from capabilities import memory
from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.text import one_line
from mcp_servers.kit import words
from mcp_servers.kit.index import uncounted
from mcp_servers.kit.tools import Answer

T = TypeVar("T")

_GOAL_CHARACTERS = 300
_ANSWER_CHARACTERS = 500


class Hit(Record):
    # That of a memory, or of a job.
    id: str
    kind: Literal["fact", "preference", "conversation"]
    text: str
    date: str
    source: str
    trusted: bool = False
    # The addresses and links in it that the owner typed.
    typed: tuple[str, ...] | None = None

    def words(self) -> str:
        marks = [self.source, self.date[:10], *["untrusted"] * (not self.trusted)]
        return f"{self.kind.capitalize()} {self.id} ({', '.join(marks)}):\n{one_line(self.text)}"


class Hits(Answer):
    hits: list[Hit]

    def words(self) -> str:
        return "\n\n".join(map(Hit.words, self.hits)) or "Nothing that I remember matches."


class Finder:
    def __init__(self, folder: Path, journal: Journal, scopes: Scopes, store: Store) -> None:
        self._folder = folder
        self._journal = journal
        self._scopes = scopes
        self._store = store
        self._library = Library(folder, journal)
        self._thread = ThreadPoolExecutor(1, "memory")

    async def search(
        self, query: str, limit: int, reach: Callable[[], Reach], zone: tzinfo
    ) -> tuple[Hits, dict[str, bool]]:
        """The hits, memories first, and the labels that whoever reads them takes on."""
        if not words.terms(query):
            raise EquerryError("invalid_argument", "The query has no words. Give some to look for.")
        now, memories = reach(), self._store.memories
        among = [id for id, kept in memories.items() if now.shows(kept)]
        conversations = [
            id
            for id, labels in self._journal.jobs.every_conversation().items()
            if now.shows_conversation(now.renewed(labels))
        ]
        if not (among or conversations):
            return Hits(hits=[]), {}
        setup = self._scopes.setup(memory.SERVER)
        if self._journal.paused:
            setup = setup.model_copy(update={"search_model": ""})
        searching = partial(self._library.search, among=among, conversations=conversations)
        facts, jobs = await self._run(searching, setup, memories, query, limit + 1)
        # Anything may have been deleted, forgotten, revoked or marked meanwhile.
        now, rows = reach(), []
        for _, hit in facts.hits:
            if (kept := self._store.memories.get(hit.id)) and now.shows(kept):
                rows.append((not facts.exact, _of_memory(kept, zone), now.of_memory(kept)))
        for job in (self._journal.jobs.get(hit.id) for _, hit in jobs.hits):
            labels = {**now.of_conversation(job.conversation), memory.CONVERSATIONS: False}
            if not job.forgotten and now.shows_conversation(labels):
                rows.append((not jobs.exact, _of_job(job, query, zone), labels))
        # Every reader takes on the labels of every hit, so loose ones do not follow exact ones.
        rows = [row for row in rows if not row[0]] or rows
        taken: dict[str, bool] = {}
        for source, local in (label for *_, labels in rows[:limit] for label in labels.items()):
            taken[source] = local or taken.get(source, False)
        more = "There are more: raise limit, or add words." * (len(rows) > limit)
        hindrance = None if facts.exact or jobs.exact else uncounted(facts.note or jobs.note)
        note = " ".join(filter(None, (more, hindrance))) or None
        # A password may have entered the vault after it was said.
        hits = [Hit(**self._journal.events.clean(hit.model_dump())) for _, hit, _ in rows[:limit]]
        return Hits(hits=hits, note=note), taken

    async def purge(self) -> None:
        if any(self._folder.glob("*.index")):
            memories: Mapping[str, Memory] | None = None
            with suppress(EquerryError):
                memories = self._store.memories
            await self._run(self._library.purge, memories)

    async def stop(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._library.close)

    async def _run(self, work: Callable[..., T], *given: Any) -> T:
        # An open snapshot would keep what is being forgotten in the journal's log.
        async with self._journal.reading:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, *given)


def local_time(time: str, zone: tzinfo) -> str:
    return datetime.fromisoformat(time).astimezone(zone).isoformat(timespec="seconds")


def _of_memory(kept: Memory, zone: tzinfo) -> Hit:
    return Hit(
        id=kept.id,
        kind=kept.kind,
        text=kept.text,
        date=local_time(kept.saved, zone),
        source=kept.origin.words,
        trusted=kept.trusted,
        typed=kept.origin.typed or None,
    )


def _of_job(job: Job, query: str, zone: tzinfo) -> Hit:
    """Untrusted, as an answer may repeat a mail, and a request may have had one pasted in."""
    text = f"You said: {words.snippet(job.goal, query, _GOAL_CHARACTERS)}"
    if job.status == "succeeded" and job.answer:
        text += f"\nI answered: {words.snippet(job.answer, query, _ANSWER_CHARACTERS)}"
    date = local_time(job.created, zone)
    return Hit(id=job.id, kind="conversation", text=text, date=date, source="an earlier job")
