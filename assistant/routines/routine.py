"""What a routine's file says, once its settings are filled in."""

import hashlib
import json
import os
import re
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from assistant.config import LaneName
from assistant.routines import needs
from assistant.routines.needs import Need
from assistant.routines.steps.table import Steps, flattened
from assistant.triggers import Trigger
from capabilities.grants import Access
from capabilities.narrowing import Limit, Narrowing
from capabilities.records import Record
from capabilities.watching import AnyOf

_WATCHED_BY = {"mail": "mail", "file": "files", "event": "calendar", "command": "shell"}


class Reach(Record):
    """One server's line under `[grants]`. An empty list is all that the assistant has."""

    read: AnyOf | None = None
    change: AnyOf | None = None


def _in_full(given: Any) -> Any:
    if isinstance(given, str) and given not in ("read", "change"):
        raise ValueError('must be "read", "change", or like { change = "~/Invoices" }')
    return {given: []} if isinstance(given, str) else given


class Budget(Record):
    """For one run. The lane's own limits hold too."""

    steps: int | None = Field(default=None, ge=1)
    seconds: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    cost: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    changes: int = Field(default=200, ge=0, le=2000)


class Routine(Record):
    description: str = Field("", max_length=1000)
    # The settings that must not be empty before it can run.
    required: tuple[str, ...] = ()
    settings: dict[str, Any] = {}
    # With none, it runs only by hand.
    trigger: Trigger | None = None
    lane: LaneName = "mechanic"
    model: str | None = None
    persona: str | None = None
    grants: dict[str, Annotated[Reach, BeforeValidator(_in_full)]] | None = None
    budget: Budget = Budget()
    goal: str | None = Field(None, pattern=r"\S")
    # For a goal: names of tools or servers, or patterns.
    tools: AnyOf | None = None
    steps: Steps = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.goal) == bool(self.steps):
            raise ValueError("give either a goal or [[steps]]")
        if self.steps and self.tools is not None:
            raise ValueError("tools is for a goal; steps have just the tools that they call")
        server = _WATCHED_BY.get(self.trigger.kind) if self.trigger else None
        if server and self.grants is not None and server not in self.grants:
            raise ValueError(f"its trigger needs a line for {server} under [grants]")
        for limit in self.narrowing.limits or ():
            if ".." in (limit.name or "").split("/"):
                raise ValueError(f"grants.{limit.server}: leave the .. out of {limit.name}")
        return self

    @property
    def uses_model(self) -> bool:
        return bool(self.goal) or any(step.uses_model for step in flattened(self.steps))

    @property
    def needs(self) -> list[Need]:
        """A goal has those of the tools that it names in full."""
        named = (need for tool in self.tools or () for need in needs.of_call(tool, {}))
        stepped = (need for step in flattened(self.steps) for need in step.needs(self.settings))
        return list(dict.fromkeys([*named, *stepped]))

    @cached_property
    def narrowing(self) -> Narrowing:
        accesses: tuple[Access, ...] = ("read", "change")
        limits = (
            Limit(server=server, access=access, name=name and placed(name))
            for server, reach in (self.grants or {}).items()
            for access in accesses
            if (names := getattr(reach, access)) is not None
            for name in names or [None]
        )
        called = sorted({tool for step in flattened(self.steps) for tool in step.tools()})
        if self.steps and "message_send" not in called:
            # A sweep's line for texts counts only once it sends some.
            limits = (limit for limit in limits if limit.server != "message")
        return Narrowing(
            limits=None if self.grants is None else tuple(limits),
            tools=tuple(called) if self.steps else self.tools,
            seal=self._seal(),
        )

    def _seal(self) -> str:
        """Of what it does and what sets it off. Its hour, budget and comments may change."""
        does = self.model_dump(mode="json", include={"goal", "steps", "persona"})
        watch = self.trigger and self.trigger.watch
        said = json.dumps([does, watch and watch.model_dump(mode="json")], sort_keys=True)
        # A setting that a step looks up in any other way could be any of them.
        named = re.findall(r"\bsettings\b\.?(\w*)", said)
        used = {key: value for key, value in self.settings.items() if {key, ""} & set(named)}
        whole = said + json.dumps(used, sort_keys=True, default=str)
        return hashlib.sha256(whole.encode()).hexdigest()


def placed(name: str) -> str:
    name = os.path.expanduser(name)
    return os.path.realpath(name) if os.path.isabs(name) else name.rstrip("/")
