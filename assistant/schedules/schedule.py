"""A job or a reminder that starts at a time."""

import hashlib
from datetime import datetime
from typing import Literal

from assistant.config import LaneName
from assistant.schedules.timing import Timing
from capabilities.records import Record


class Schedule(Record):
    id: str
    kind: Literal["job", "reminder"]
    # A job's goal, or what a reminder says.
    text: str
    # As it was given, and as it was read.
    when: str
    timing: Timing
    created: datetime
    lane: LaneName = "mechanic"
    model: str | None = None
    # For a reminder that a model or a client wrote: what that had read, and in which conversation.
    labels: dict[str, bool] = {}
    conversation: str = ""

    @property
    def origin(self) -> str:
        """That of its jobs."""
        return f"{'schedule' if self.kind == 'job' else 'reminder'}:{self.id}"

    @property
    def noun(self) -> str:
        return "scheduled job" if self.kind == "job" else "reminder"

    @property
    def version(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()
