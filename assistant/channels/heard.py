"""What comes in on a line, whichever provider brings it."""

import time
from typing import Literal

from pydantic import Field

from assistant.journal import Journal
from capabilities.messages import Channel
from capabilities.records import Record

EVENT = "desk_message"
MAX_CHARACTERS = 4096


class Heard(Record):
    """Its sender, name and text may have been chosen by a stranger."""

    kind: Literal[
        "message",
        # A picture, a voice note or the like. Its text says what it is.
        "media",
        # A call begins; nothing was said; nobody took a transfer.
        "ring",
        "silence",
        "missed",
        # A text of ours did not arrive.
        "undelivered",
        # Not heard at all, but the owner's own words to them.
        "reply",
        "opt_out",
        "opt_in",
    ] = "message"
    channel: Channel
    line: str
    sender: str
    name: str = ""
    text: str = ""
    # The provider's id for a call.
    call: str = ""
    # When it was sent, in seconds since 1970. That may be long before it arrives.
    written: float = Field(default_factory=time.time)
    # Its sender, or the desk, had reached a limit by then.
    over_limit: bool = False

    @classmethod
    def by(cls, journal: Journal, job: str) -> "Heard | None":
        """None once that job is forgotten."""
        return next((cls(**each.body) for each in journal.events.of_types(job, EVENT)), None)
