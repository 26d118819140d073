"""Carries out the calls of one turn: reads side by side, and all else in its order."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from assistant.gate.calls import Gate
from assistant.gate.results import Result
from assistant.jobs import tools
from assistant.jobs.thinking import Thinker
from assistant.jobs.thread import Thread
from assistant.models.protocol import ToolCall
from assistant.prompts.building import Prompts
from capabilities.changes import OPEN
from capabilities.errors import EquerryError

_READS_AT_ONCE = 8


@dataclass(frozen=True)
class Calling:
    gate: Gate
    thinker: Thinker
    prompts: Prompts
    advance: Callable[[Thread], Awaitable[str | None]]
    thread: Thread

    async def run(self, calls: Sequence[ToolCall]) -> None:
        journal, job = self.thinker.journal, self.thread.job
        proposed = {entry.call for entry in journal.changes.of_job(job.id)}
        due = [(call, await self._is_read(call)) for call in calls if call.id not in proposed]
        for reads, group in itertools.groupby(due, key=lambda pair: pair[1]):
            rest = (call for call, _ in group)
            if reads and due[1:]:
                await self._side_by_side(list(rest))
                continue
            for call in rest:
                if not await self._call(call):
                    return
        # No await from here on, so that an answer cannot slip in between looking and waiting.
        ours = {call.id for call in calls}
        entries = [entry for entry in journal.changes.of_job(job.id) if entry.call in ours]
        # A routine goes on, so that all its changes come to one review.
        if any(entry.status in OPEN for entry in entries) and not job.routine:
            journal.jobs.move(job.id, "waiting_human")
            return
        for entry in entries:
            self.gate.record(Result.of_change(entry), entry.tool, job.id, entry.call)

    async def _is_read(self, call: ToolCall) -> bool:
        return not (call.tool.startswith(tools.PREFIX) or await self.gate.changes(call.tool))

    async def _side_by_side(self, calls: list[ToolCall]) -> None:
        room = asyncio.Semaphore(_READS_AT_ONCE)

        async def read(call: ToolCall) -> None:
            async with room:
                await self._call(call)

        # All are let end, so that none is still writing when the job has been put aside.
        for outcome in await asyncio.gather(*map(read, calls), return_exceptions=True):
            if outcome:
                raise outcome

    async def _call(self, call: ToolCall) -> bool:
        """False if it takes more steps, which the calls after it have to wait for."""
        if call.fault:
            refusal = Result.failure(EquerryError("invalid_argument", call.fault))
            # It follows from the turn, which is on the disk.
            with self.thinker.journal.transaction(hurried=True):
                self.gate.record(refusal, call.tool, self.thread.job.id, call.id)
        elif call.tool.startswith(tools.PREFIX) and self._allows(call.tool):
            bench = tools.Bench(self.gate, self.thinker, self.thread, call, self.advance, self.use)
            return await tools.run(bench)
        else:
            await self.use(call.tool, call.arguments, call.id)
        return True

    def _allows(self, tool: str) -> bool:
        return tools.within(self.thread, tool) and self.prompts.allows(self.thread, tool)

    async def use(self, tool: str, arguments: dict[str, object], id: str, note: str = "") -> Result:
        job = self.thread.job
        if self._allows(tool):
            return await self.gate.call(self.thread.caller, tool, arguments, job, id, note=note)
        text = f"{tool[:100]} is not among the tools of this job. Use one that is listed."
        self.gate.record(refusal := Result.failure(EquerryError("denied", text)), tool, job.id, id)
        return refusal
