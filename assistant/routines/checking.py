"""What can be known to fail before a routine ever runs, given the sources as they are now."""

from collections.abc import Iterator, Sequence

from assistant.routines.routine import Routine
from assistant.routines.steps.basic import Call
from assistant.routines.steps.table import Step
from capabilities.narrowing import Narrowing
from capabilities.text import some
from capabilities.wire import ToolSpec

_HOW = {"files": "folder PATH --write", "shell": "command --help", "memory": "--help"}


def faults(routine: Routine, tools: Sequence[ToolSpec]) -> Iterator[str]:
    """`tools` are those that its grants leave it."""
    yield from _of_steps(routine.steps, {tool.name: tool for tool in tools}, "step ")
    for entry in routine.tools or ():
        if not any(Narrowing(tools=(entry,)).allows(tool.name) for tool in tools):
            yield f"tools: {_lacking(entry)}"


def _of_steps(steps: Sequence[Step], tools: dict[str, ToolSpec], at: str) -> Iterator[str]:
    for number, step in enumerate(steps, 1):
        if not step.optional:
            yield from _of_steps(step.inner, tools, f"{at}{number}.")
        if not isinstance(step, Call):
            continue
        if not (tool := tools.get(step.call)):
            yield from [f"{at}{number}: {_lacking(step.call)}"] * (not step.optional)
            continue
        known, given = tool.parameters.get("properties", {}), step.arguments
        if known and (odd := [name for name in given if name not in known]):
            yield f"{at}{number}, with: {tool.name} takes {some([*known], 20)}, not {some(odd)}"
        if absent := [name for name in tool.parameters.get("required", ()) if name not in given]:
            yield f"{at}{number}, with: {tool.name} needs {some(absent)}"


def _lacking(tool: str) -> str:
    server = tool.partition("_")[0]
    how = _HOW.get(server, f"{server} --help" if server in ("mail", "calendar") else "--help")
    return (
        f"{tool} is no tool that its [grants] reach. Check them, its settings and `equerry tools`, "
        f"or add the source with `equerry add {how}`"
    )
