"""The memory server is inside the daemon, as it reads the journal, and must know every grant to
tell what a caller may be shown."""

import re
from functools import lru_cache, partial
from pathlib import Path

from assistant.config import ConfigFile
from assistant.gate.origins import Tracer
from assistant.gate.scopes import Scopes
from assistant.inside import Asking, InsideServer
from assistant.journal import Journal
from assistant.memory import effects
from assistant.memory.finding import Finder, Hits
from assistant.memory.reach import Reach
from assistant.memory.store import Store
from assistant.memory.tools import box
from capabilities import memory, wire
from capabilities.changes import Part, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Caller, require
from mcp_servers.kit import words


class MemoryServer(InsideServer):
    name, box = memory.SERVER, box

    def __init__(
        self, data: Path, journal: Journal, config: ConfigFile, scopes: Scopes, tracer: Tracer
    ) -> None:
        folder = data.resolve() / "servers" / memory.SERVER
        super().__init__(journal, folder)
        self.tracer = tracer
        self._config = config
        self._scopes = scopes
        self.store = Store(folder / "memories.json")
        self._finder = Finder(folder, journal, scopes, self.store)

    def reach(self, caller: Caller | None) -> Reach:
        return Reach(self.journal, self._config, self._scopes, caller)

    def specs(self, caller: Caller | None) -> list[wire.ToolSpec]:
        """For the assistant, each word of a fact that it may see is a cue for the search."""
        hints = self._hints(caller) if caller and not caller.client else ()
        return [_cued(s, hints) if s.traits.access == "read" else s for s in self._specs]

    async def search(
        self, query: str, limit: int, caller: Caller | None
    ) -> tuple[Hits, dict[str, bool]]:
        zone = self._config.current.zone
        return await self._finder.search(query, limit, partial(self.reach, caller), zone)

    async def purge(self) -> None:
        """Take whatever has been forgotten or deleted out of the indexes."""
        await self._finder.purge()

    async def stop(self) -> None:
        await self._finder.stop()

    async def settle(self, name: str, call: Asking, part: Part) -> Receipt:
        if not memory.is_direct(part):
            require(call.scope, memory.SERVER, "change", part.sources)
        step = effects.step_of(part)
        receipt = (effects.apply if name == wire.APPLY else effects.check)(self.store, part)
        if receipt.status == "done" and step.after and step.after.local_only:
            self.journal.jobs.mark_local_only([step.after.label])
        if step.before:
            await self.purge()
        return receipt

    def _hints(self, caller: Caller) -> tuple[str, ...]:
        try:
            facts = [each for each in self.store.memories.values() if each.kind == "fact"]
        except EquerryError:
            # The tools themselves report a damaged file.
            return ()
        shown = filter(self.reach(caller).shows, facts) if facts else ()
        return _cues_in(" ".join(each.text for each in shown))


@lru_cache(2)
def _cues_in(text: str) -> tuple[str, ...]:
    """A cue matches the start of a word, so a short one must be the whole of it."""
    found = set(re.findall(r"\w{3,}", text.lower())) - words.FILLER
    return tuple(sorted(word if len(word) > 4 else f"{word} " for word in found))


@lru_cache(16)
def _cued(spec: wire.ToolSpec, more: tuple[str, ...]) -> wire.ToolSpec:
    traits = spec.traits.model_copy(update={"cues": spec.traits.cues + more})
    return spec.model_copy(update={"traits": traits})
