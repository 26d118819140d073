"""What a desk makes of one message. It is recorded before it is acted on."""

from typing import Any, Literal

from assistant.journal import Journal
from capabilities.records import Record

EVENT = "desk_decision"

Outcome = Literal[
    # By a template; or by a template and a change to a booking.
    "answered",
    "booking",
    # The owner gets a reply to approve, or the call.
    "drafted",
    "escalated",
    # The desk says nothing.
    "left",
    "limited",
    "noted",
]


class Booking(Record):
    id: str
    start: str
    end: str


class State(Record):
    """What the next message is read against."""

    # What the desk last asked: for a field, or one of the questions of its own.
    asking: Literal["", "field", "confirm", "correct", "more", "which", "when", "sure"] = ""
    question: str = ""
    field: str = ""
    fields: dict[str, str] = {}
    # The field that was last given, which a bare correction is about.
    latest: str = ""
    total: str = ""
    # How many answers running it has not understood.
    misses: int = 0
    wish: Literal["", "move", "cancel"] = ""
    booking: Booking | None = None
    # The day, or the day and time, that they want.
    wanted: str = ""


class Request(Record):
    """A change to a booking, and what the caller is told once the owner has answered."""

    tool: str
    arguments: dict[str, Any]
    done: str
    not_done: str


class Decision(Record):
    outcome: Outcome
    # What it was taken to be about, or why it goes to the owner.
    topic: str = ""
    say: str = ""
    spoken: bool = False
    then: Literal["listen", "transfer", "hang_up"] = "listen"
    # On a call, a template that is texted as well.
    text: str = ""
    drafts: bool = False
    request: Request | None = None
    # What the owner is notified of.
    for_owner: str = ""
    state: State = State()

    @classmethod
    def by(cls, journal: Journal, job: str) -> "Decision | None":
        return next((cls(**each.body) for each in journal.events.of_types(job, EVENT)), None)
