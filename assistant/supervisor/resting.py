"""A server that follows no source runs only while it is in use."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from assistant.supervisor.process import Response, ServerProcess
from capabilities import wire

IDLE_SECONDS = 300


class RestingProcess(ServerProcess):
    _users = 0
    _timer: asyncio.Task[None] | None = None
    _stopping: asyncio.Task[None] | None = None

    async def tools(self) -> list[wire.ToolSpec]:
        async with self._in_use(is_work=False):
            return await super().tools()

    async def refresh(self) -> None:
        async with self._in_use(is_work=False):
            await super().refresh()

    async def request(
        self,
        name: str,
        arguments: dict[str, Any],
        context: wire.Context,
        seconds: float | None,
        on_output: Callable[[str], None] | None = None,
    ) -> Response:
        async with self._in_use(is_work=name != wire.PROBE):
            return await super().request(name, arguments, context, seconds, on_output)

    async def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        await super().stop()

    @asynccontextmanager
    async def _in_use(self, *, is_work: bool) -> AsyncIterator[None]:
        """One that was started only to be asked about itself stops again at once."""
        self._users += 1
        try:
            if self._stopping:
                await asyncio.wait([self._stopping])
            yield
        finally:
            self._users -= 1
            if is_work:
                if self._timer:
                    self._timer.cancel()
                self._timer = asyncio.create_task(self._rest(IDLE_SECONDS))
            elif not self._timer or self._timer.done():
                await self._rest(0)

    async def _rest(self, after: float) -> None:
        await asyncio.sleep(after)
        if not self._users:
            self._stopping = asyncio.create_task(ServerProcess.stop(self))
            await asyncio.wait([self._stopping])
