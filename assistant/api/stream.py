"""The event stream: what the journal holds, then what happens next, with no gap between."""

import asyncio
import json
from collections.abc import AsyncIterator

from assistant.api import views
from assistant.daemon import Daemon
from assistant.journal.events import Event

# A client this far behind is dropped, so that it slows nobody. It can resume with `after`.
MAX_BACKLOG = 10_000
_PAGE = 500


async def follow(daemon: Daemon, job: str | None, after: int, drawn: bool) -> AsyncIterator[str]:
    def frame(event: Event) -> str:
        said = views.traced(event.to_json()) if drawn else event.to_json()
        return f"data: {json.dumps(said)}\n\n"

    events = daemon.journal.events
    while page := events.read(job=job, after=after, limit=_PAGE):
        after = page[-1].seq or after
        yield "".join(map(frame, page))
        # A long history must not hold up the daemon.
        await asyncio.sleep(0)
    waiting: asyncio.Queue[Event | None] = asyncio.Queue()

    def listen(event: Event) -> None:
        wanted = job in (None, event.job) or event.type == "progress"
        if wanted and waiting.qsize() <= MAX_BACKLOG:
            waiting.put_nowait(event if waiting.qsize() < MAX_BACKLOG else None)

    events.listeners.append(listen)
    stopping = asyncio.create_task(daemon.stopping.wait())
    stopping.add_done_callback(lambda _: waiting.put_nowait(None))
    try:
        while event := await waiting.get():
            yield frame(event)
    finally:
        events.listeners.remove(listen)
        stopping.cancel()
