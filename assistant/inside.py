"""A server over the daemon's own state. It answers the gate as a server's process would."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, cast

from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.supervisor import Lost, Response
from capabilities import memory, wire
from capabilities.changes import Change, Part, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Caller, require
from mcp_servers.kit import room
from mcp_servers.kit.tools import Answer, Call, Toolbox

log = logging.getLogger(__name__)


@dataclass
class Asking(Call):
    caller: Caller = field(default_factory=Caller)
    job: Job | None = None
    # What its conversation takes on: each source, and whether that is local-only.
    labels: dict[str, bool] = field(default_factory=dict)
    # For a part that cannot be read back.
    ticket: Path | None = None


class InsideServer(ABC):
    name: ClassVar[str]
    box: ClassVar[Toolbox]

    def __init__(self, journal: Journal, folder: Path) -> None:
        """`folder` is where it writes, for the message about a full disk."""
        self.journal, self._folder = journal, folder

    @abstractmethod
    async def settle(self, name: str, call: Asking, part: Part) -> Receipt:
        """Apply the part or check it, as `name` says."""

    async def probe(self, probe: wire.Probe) -> str:
        """Try a source of this server's, and say what was found."""
        raise EquerryError("invalid_argument", f"The {self.name} server has no sources to add.")

    async def stop(self) -> None:
        """Give up what it holds only while it is in use."""
        return

    def specs(self, caller: Caller | None) -> list[wire.ToolSpec]:
        return self._specs

    @cached_property
    def _specs(self) -> list[wire.ToolSpec]:
        return [tool.spec(self.name) for tool in self.box.tools]

    async def request(
        self,
        name: str,
        arguments: dict[str, Any],
        context: wire.Context,
        seconds: float | None,
        on_output: Callable[[str], None] | None = None,
    ) -> Response:
        job = self.journal.jobs.get(context.job) if context.job else None
        call = Asking(context.scope, caller=context.caller or Caller(remote=True), job=job)
        value: dict[str, Any] = {}
        words, change, refusal = "", None, None
        try:
            with room.explained(self._folder):
                if name in (wire.APPLY, wire.CHECK):
                    given = dict(arguments)
                    call.ticket = Path(given.pop("ticket")) if "ticket" in given else None
                    receipt = await self.settle(name, call, Part.model_validate(given))
                    value = receipt.model_dump(mode="json")
                elif name == wire.PROBE:
                    value = {"text": await self.probe(wire.Probe.model_validate(arguments))}
                elif isinstance(result := await self._use(name, call, arguments), Change):
                    words, change = result.summary, result
                else:
                    words = "\n".join(filter(None, (result.words(), result.note)))
                    value = result.model_dump(mode="json", exclude_none=True)
        except EquerryError as error:
            words, refusal = error.message, error.to_json()
            value = {room.FULL: isinstance(error, room.DiskFull)}
        except Exception as error:
            log.exception("%s failed", name)
            raise Lost(f"The {self.name} server hit a fault ({type(error).__name__})") from error
        # The gate would know only the marks that sources have today.
        if job:
            with self.journal.transaction():
                self.journal.jobs.label(job.conversation, call.labels)
        sources = tuple(sorted(filter(memory.is_source, call.labels)))
        return Response(words, value, wire.Reply(sources=sources, change=change, error=refusal))

    async def _use(self, name: str, call: Asking, arguments: dict[str, Any]) -> Answer | Change:
        for tool in (tool for tool in self.box.tools if tool.name == name):
            require(call.scope, self.name, tool.traits.access)
            return await cast(Awaitable[Answer | Change], tool.run(self, call, arguments))
        raise EquerryError("not_found", f"The {self.name} server has no {name[:100]!r}.")
