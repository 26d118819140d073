"""What the daemon sees to by itself: the servers that follow a source, and what is kept."""

import asyncio
import logging
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from assistant import erasing, privacy
from assistant.config import ConfigFile
from assistant.journal import Journal
from assistant.journal.events import Event
from assistant.memory import MemoryServer
from assistant.supervisor import Supervisor
from assistant.tokens import Tokens
from capabilities.changes import OPEN
from capabilities.errors import EquerryError
from mcp_servers.kit import heap, undo_store

log = logging.getLogger(__name__)

# These index in the background, so they run whenever they have a source.
FOLLOWING = ("files", "mail", "calendar")

_ROUND_SECONDS = 15
_AFTER_FAILURE_SECONDS = 300
_PRUNE_SECONDS = 900
# Scrubbing rewrites the whole journal, and something comes of age in nearly every round. So the
# pause before the next grows with the file: nine megabytes a round, and a day at most.
_SCRUBBED_PER_SECOND = 10_000


async def keep_up(
    config: ConfigFile, tokens: Tokens, supervisor: Supervisor, journal: Journal
) -> None:
    while True:
        pause: float = _ROUND_SECONDS
        try:
            needed = {server for s in config.current.sources.values() for server in s.servers}
            pause = _AFTER_FAILURE_SECONDS
            await tokens.freshen(patient=True)
            for server in FOLLOWING:
                # Asked each time, as the owner may pause while another server starts.
                if journal.paused:
                    break
                if server in needed or supervisor.processes[server].pid:
                    await supervisor.processes[server].configure()
            pause = min(_ROUND_SECONDS, max(tokens.next_due() - time.time(), 0.1))
        except EquerryError as error:
            # A broken config is reported by every command already.
            if pause == _AFTER_FAILURE_SECONDS:
                log.warning("sources are not being followed: %s", error.message)
        await asyncio.sleep(pause)


async def keep_pruned(config: ConfigFile, journal: Journal, data: Path) -> None:
    keeping = _keep_undo_store(config, journal, data), _keep_days(config, journal, data)
    await asyncio.gather(*keeping, heap.keep_trimmed())


async def keep_purged(journal: Journal, memory: MemoryServer) -> None:
    """What is forgotten leaves the memory's indexes too, even if a crash came between."""
    due = asyncio.Event()

    def hear(event: Event) -> None:
        if event.type == "forgotten":
            due.set()

    journal.events.listeners.append(hear)
    while True:
        due.clear()
        try:
            await memory.purge()
        except Exception:
            log.exception("forgotten jobs are still in the memory's index")
            await asyncio.sleep(_AFTER_FAILURE_SECONDS)
        else:
            await due.wait()


async def _keep_days(config: ConfigFile, journal: Journal, data: Path) -> None:
    """Also notices a local-only mark that was set by hand, and finishes an interrupted `forget`."""
    applied, forget_at, scrub_at = None, 0.0, 0.0
    while True:
        days, pause = config.last_good.keep_days, float(_ROUND_SECONDS)
        if days != applied:
            applied, forget_at, scrub_at = days, 0, 0
        try:
            journal.jobs.note_local_only(privacy.local_places(config.last_good))
            if days and not journal.paused and time.time() >= forget_at:
                kept = timedelta(days=days)
                await erasing.forget(journal, data / "blobs", datetime.now(UTC) - kept)
                forget_at = time.time() + min(kept.total_seconds(), _PRUNE_SECONDS)
            if not journal.forgetting.scrubbed and time.time() >= scrub_at:
                done = await erasing.scrub(journal)
                rest = min(journal.path.stat().st_size / _SCRUBBED_PER_SECOND, 86_400)
                scrub_at = time.time() + (rest if done else _PRUNE_SECONDS)
        except Exception:
            log.exception("old jobs are not being forgotten")
            pause = _AFTER_FAILURE_SECONDS
        await asyncio.sleep(pause)


async def _keep_undo_store(config: ConfigFile, journal: Journal, data: Path) -> None:
    while True:
        undo = config.last_good.undo
        entries = [entry for status in OPEN for entry in journal.changes.with_status(status)]
        entries += journal.changes.with_status("unknown")
        await asyncio.to_thread(
            undo_store.prune,
            data / "blobs",
            data / "servers/files/trash",
            undo.bytes,
            undo.days * 86_400,
            [part for entry in entries for part in entry.change.parts],
            journal.changes.inverses(),
        )
        await asyncio.sleep(_PRUNE_SECONDS)
