"""How a job's own tools are declared and run."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar

from assistant.config import ConfigFile
from assistant.gate.calls import Gate
from assistant.gate.results import Result
from assistant.jobs.budget import Stuck
from assistant.jobs.thinking import Thinker
from assistant.jobs.thread import Thread
from assistant.journal import Journal
from assistant.journal.events import Event
from assistant.models.failures import Failure
from assistant.models.protocol import ToolCall
from capabilities.errors import EquerryError
from capabilities.text import some
from capabilities.wire import ToolSpec
from mcp_servers.kit.tools import Tool, Toolbox

PREFIX = "job_"

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])


@dataclass(frozen=True)
class Bench:
    """What a tool has to work with."""

    gate: Gate
    thinker: Thinker
    thread: Thread
    call: ToolCall
    # Takes a sub-job one step on, and gives its answer once it has one.
    advance: Callable[[Thread], Awaitable[str | None]]
    # Calls a source's tool, as this thread may: its name, arguments, an id and a note.
    use: Callable[..., Awaitable[Result]]

    @property
    def journal(self) -> Journal:
        return self.thinker.journal

    @property
    def config(self) -> ConfigFile:
        return self.thinker.config

    def note(self, type: str, **said: Any) -> None:
        self.journal.events.record(type, {"call": self.call.id, **said}, job=self.thread.job.id)

    def noted(self, type: str) -> list[Event]:
        """What this call has put on record, before a wait or a restart too."""
        events = self.journal.events.of_types(self.thread.job.id, type)
        return [event for event in events if event.body.get("call") == self.call.id]


class Told(NamedTuple):
    """A tool's result. One that gives None in its place is called again at the next step."""

    words: str
    data: Mapping[str, Any] | None = None


class _Entry(NamedTuple):
    tool: Tool
    handler: Callable[..., Awaitable[Told | None]]
    offered: Callable[[Thread], bool]


_TOOLS: dict[str, _Entry] = {}


def job_tool(
    title: str, *, offered: Callable[[Thread], bool] = bool, **traits: Any
) -> Callable[[Handler], Handler]:
    """As `Toolbox.tool`, for an async function that takes the `Bench` and then its arguments."""

    def register(handler: Handler) -> Handler:
        (box := Toolbox(given=1)).tool("read", title, **traits)(handler)
        _TOOLS[handler.__name__] = _Entry(box.tools[0], handler, offered)
        return handler

    return register


def specs(thread: Thread) -> list[ToolSpec]:
    return [_spec(tool) for tool, _, offered in _TOOLS.values() if offered(thread)]


@cache
def _spec(tool: Tool) -> ToolSpec:
    return tool.spec("job")


def within(thread: Thread, tool: str) -> bool:
    """Whether a sub-job was given this tool. Those of the job itself need not be named."""
    return thread.tools is None or tool in thread.tools or tool.startswith(PREFIX)


async def run(bench: Bench) -> bool:
    """False if the call has not come to its result yet."""
    call, job = bench.call, bench.thread.job
    if not bench.noted("tool_call"):
        bench.note("tool_call", tool=call.tool, arguments=call.arguments)
    try:
        entry = _TOOLS.get(call.tool)
        if not (entry and entry.offered(bench.thread)):
            known = some([spec.name for spec in specs(bench.thread)], 20)
            raise EquerryError("not_found", f"There is no tool {call.tool[:100]!r}. Try {known}.")
        if (told := await entry.handler(bench, **entry.tool.checked(call.arguments))) is None:
            return False
        data = {"text": told.words} if told.data is None else dict(told.data)
        untrusted = entry.tool.traits.untrusted
        result = Result(status="ok", result=data, words=told.words, untrusted=untrusted)
    except (Stuck, Failure):
        raise
    except EquerryError as error:
        result = Result.failure(error)
    bench.gate.record(result, call.tool, job.id, call.id)
    return True
