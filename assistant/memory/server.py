"""Answers the gate as a server's process would. It is inside the daemon, as it reads the journal,
and must know every grant to tell what a caller may be shown."""

import logging
import re
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, cast

from assistant.config import ConfigFile
from assistant.gate.origins import Tracer
from assistant.gate.scopes import Scopes
from assistant.journal import Journal
from assistant.memory import effects
from assistant.memory.finding import Finder, Hits
from assistant.memory.reach import Reach
from assistant.memory.store import Store
from assistant.memory.tools import Asking, box
from assistant.supervisor import Lost, Response
from capabilities import memory, wire
from capabilities.changes import Change, Part, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Caller, require
from mcp_servers.kit import room, words
from mcp_servers.kit.tools import Answer

log = logging.getLogger(__name__)

_TOOLS = {tool.name: tool for tool in box.tools}


class MemoryServer:
    def __init__(
        self, data: Path, journal: Journal, config: ConfigFile, scopes: Scopes, tracer: Tracer
    ) -> None:
        folder = data.resolve() / "servers" / memory.SERVER
        self.journal, self.tracer = journal, tracer
        self._config = config
        self._scopes = scopes
        self.store = Store(folder / "memories.json")
        self._finder = Finder(folder, journal, scopes, self.store)
        self._specs: list[wire.ToolSpec] = []

    def reach(self, caller: Caller | None) -> Reach:
        return Reach(self.journal, self._config, self._scopes, caller)

    def specs(self, caller: Caller | None) -> list[wire.ToolSpec]:
        """For the assistant, each word of a fact that it may see is a cue for the search."""
        self._specs = self._specs or [
            wire.ToolSpec(
                name=tool.name,
                server=memory.SERVER,
                title=tool.title,
                description=tool.description,
                parameters=tool.parameters(),
                output=tool.output(),
                traits=tool.traits,
            )
            for tool in box.tools
        ]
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

    async def request(
        self,
        name: str,
        arguments: dict[str, Any],
        context: wire.Context,
        seconds: float | None,
        on_output: Callable[[str], None] | None = None,
    ) -> Response:
        job = self.journal.jobs.get(context.job) if context.job else None
        call = Asking(context.scope, caller=context.caller or Caller(remote=True), job=job)
        words, value, change, refusal = "", {}, None, None
        try:
            with room.explained(self.store.path.parent):
                if name in (wire.APPLY, wire.CHECK):
                    receipt = await self._settle(name, call, Part.model_validate(arguments))
                    value = receipt.model_dump(mode="json")
                elif isinstance(result := await self._use(name, call, arguments), Change):
                    words, change = result.summary, result
                else:
                    words = "\n".join(filter(None, (result.words(), result.note)))
                    value = result.model_dump(mode="json", exclude_none=True)
        except EquerryError as error:
            words, refusal = error.message, error.to_json()
            value = {room.FULL: isinstance(error, room.DiskFull)}
        except Exception as error:
            log.exception("%s failed", name)
            raise Lost(f"The memory server hit a fault ({type(error).__name__})") from error
        # The gate would know only the marks that sources have today.
        if job:
            with self.journal.transaction():
                self.journal.jobs.label(job.conversation, call.labels)
        sources = tuple(sorted(filter(memory.is_source, call.labels)))
        return Response(words, value, wire.Reply(sources=sources, change=change, error=refusal))

    async def _use(self, name: str, call: Asking, arguments: dict[str, Any]) -> Answer | Change:
        if name not in _TOOLS:
            raise EquerryError("not_found", f"The memory server has no {name[:100]!r}.")
        require(call.scope, memory.SERVER, _TOOLS[name].traits.access)
        return await cast(Awaitable[Answer | Change], _TOOLS[name].run(self, call, arguments))

    async def _settle(self, name: str, call: Asking, part: Part) -> Receipt:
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


def _cued(spec: wire.ToolSpec, more: tuple[str, ...]) -> wire.ToolSpec:
    traits = spec.traits.model_copy(update={"cues": spec.traits.cues + more})
    return spec.model_copy(update={"traits": traits})
