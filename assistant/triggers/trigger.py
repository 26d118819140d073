"""A routine's `[trigger]` table, and the items that set it off."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from capabilities.grants import Caller
from capabilities.records import Record
from capabilities.watching import ChangedResult, ComingEvent, NewFile, NewMail

Kind = Literal["schedule", "mail", "file", "event", "command"]

_KINDS: tuple[Kind, ...] = ("schedule", "mail", "file", "event", "command")

# The fields that each kind of item has.
FIELDS: dict[Kind, tuple[str, ...]] = {
    "schedule": (),
    "mail": ("id", "account", "folder", "sender", "address", "subject", "date", "attachments"),
    "file": ("path", "name", "folder", "size", "modified"),
    "event": ("id", "calendar", "title", "start", "end", "location", "attendees"),
    "command": ("name", "exit_code", "output", "exit_code_before"),
}


class Trigger(Record):
    """One of `schedule = "weekdays at 8"`, `mail = {}`, `file = {folder = "~/Downloads"}`,
    `event = {before = "30m"}` and `command = {name = "disk"}`."""

    schedule: str | None = None
    mail: NewMail | None = None
    file: NewFile | None = None
    event: ComingEvent | None = None
    command: ChangedResult | None = None
    # The most items in one job, and the most jobs in any hour. The rest wait their turn.
    batch: int = Field(default=25, ge=1, le=500)
    per_hour: int = Field(default=12, ge=1, le=600)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError("give exactly one of schedule, mail, file, event and command")
        return self

    @property
    def kind(self) -> Kind:
        return next(kind for kind in _KINDS if getattr(self, kind) is not None)

    @property
    def watch(self) -> NewMail | NewFile | ComingEvent | ChangedResult | None:
        return self.mail or self.file or self.event or self.command

    @property
    def words(self) -> str:
        return self.watch.words if self.watch else self.schedule or ""


class Item(Record):
    """A mail, a file, an occurrence or a command's result. Its fields are outside text."""

    key: str
    fields: dict[str, Any]
    # Label the job's conversation with these, as a tool's result would.
    sources: tuple[str, ...]


@dataclass(frozen=True)
class Armed:
    """A routine that is on."""

    trigger: Trigger
    # When it was last switched on. What was there before does not count. A routine that leaves
    # `armed()` and comes back with the same `since`, as when its file was broken, misses nothing.
    since: datetime
    # Whose scope the looking is done under.
    caller: Caller = field(default_factory=Caller)
