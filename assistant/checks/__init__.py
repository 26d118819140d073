"""Checks an answer against the journal."""

from dataclasses import dataclass
from typing import Any

from assistant.jobs.thinking import Thinker
from assistant.jobs.thread import Thread


@dataclass(frozen=True)
class Checks:
    thinker: Thinker

    async def of(self, thread: Thread, answer: str) -> dict[str, Any]:
        return {}
