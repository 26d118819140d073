"""The app's line to the daemon. All blocking calls happen here, off the event loop."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from assistant.client import Client, Home, NeedsPassphrase, NotRunning
from capabilities.errors import EquerryError

T = TypeVar("T")


async def in_thread(work: Callable[[], T]) -> T:
    """In a thread that cannot keep the app from closing, as an approval may wait for minutes."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)


class Link:
    def __init__(
        self, connect: Callable[[], Client], ask: Callable[[bool], Awaitable[str | None]]
    ) -> None:
        """`ask` gets the approval passphrase from the owner, and is told if one was wrong."""
        self._connect, self._ask = connect, ask
        self._passphrase: str | None = None
        self._client: Client | None = None

    async def home(self) -> Home:
        return await self._use(lambda client: client.home)

    async def is_stopped(self) -> bool:
        """Whether the daemon was stopped on purpose. One that crashed leaves its socket."""
        return bool(self._client) and not (await self.home()).socket.exists()

    async def get(self, *route: str, **query: Any) -> Any:
        return await self._use(lambda client: client.get(*route, **query))

    async def post(self, *route: str, **body: Any) -> Any:
        def send(client: Client) -> Any:
            client.passphrase = self._passphrase
            return client.post(*route, **body)

        while True:
            try:
                return await self._use(send)
            except NeedsPassphrase:
                self._passphrase = await self._ask(self._passphrase is not None)
            if self._passphrase is None:
                raise EquerryError("denied", "Nothing was done, as that needs the passphrase.")

    async def unlock(self) -> None:
        """Ask for the passphrase now, if one is set and not yet known."""
        if self._passphrase is None:
            await self.post("passphrase", "check")

    async def events(
        self, after: int, job: str | None = None
    ) -> AsyncGenerator[dict[str, Any], None]:
        """Ends when the daemon goes away."""
        stream = await self._use(lambda client: client.events(after=after, job=job))
        loop = asyncio.get_running_loop()
        arrived: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()

        def pump() -> None:
            # The loop is closed if the app has quit.
            with suppress(RuntimeError):
                for event in stream:
                    loop.call_soon_threadsafe(arrived.put_nowait, event)
                loop.call_soon_threadsafe(arrived.put_nowait, None)

        threading.Thread(target=pump, daemon=True).start()
        try:
            while event := await arrived.get():
                yield event
        finally:
            stream.close()

    async def _use(self, request: Callable[[Client], T]) -> T:
        """Starts the daemon if need be. Only a request that was never sent is tried again."""
        if self._client:
            with suppress(NotRunning):
                return await in_thread(partial(request, self._client))
        self._client = await in_thread(self._connect)
        return await in_thread(partial(request, self._client))
