"""Keeps the servers that follow a source running, with today's settings and a live token."""

import asyncio
import logging
import time

from assistant.config import ConfigFile
from assistant.supervisor import Supervisor
from assistant.tokens import Tokens
from capabilities.errors import EquerryError

log = logging.getLogger(__name__)

# These index in the background, so they run whenever they have a source.
FOLLOWING = ("mail", "calendar")

_ROUND_SECONDS = 15
_AFTER_FAILURE_SECONDS = 300


async def keep_up(config: ConfigFile, tokens: Tokens, supervisor: Supervisor) -> None:
    while True:
        pause: float = _ROUND_SECONDS
        try:
            needed = {server for s in config.current.sources.values() for server in s.servers}
            pause = _AFTER_FAILURE_SECONDS
            await tokens.freshen(patient=True)
            for server in FOLLOWING:
                if server in needed or supervisor.processes[server].pid:
                    await supervisor.processes[server].configure()
            pause = min(_ROUND_SECONDS, max(tokens.next_due() - time.time(), 0.1))
        except EquerryError as error:
            # A broken config is reported by every command already.
            if pause == _AFTER_FAILURE_SECONDS:
                log.warning("sources are not being followed: %s", error.message)
        await asyncio.sleep(pause)
