"""Which tools a model is shown, in which order, and in how much detail.

The everyday tools always come first and never change. Rarer ones follow in the order in which the
conversation came to need them, so that a new one leaves all before it in the model's cache.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from assistant.config import LaneName
from assistant.models.protocol import Exchange, called_for, estimate, tool_tokens
from assistant.prompts import matching, paging, skills
from assistant.prompts.contract import CONTRACT
from capabilities import calculator
from capabilities.text import some
from capabilities.wire import ToolSpec

FINDER = "job_tools"
MOST_FOUND = 4
# Those of the job's own tools that even a small model always has.
_OWN = (FINDER, paging.TOOL, "job_ask")
_LEAST_ROOM = 300
# The server checks these anyway, and says what is wrong.
_BOUNDS = {"maxLength", "minLength", "maxItems", "minItems", "maximum", "minimum"}


@dataclass(frozen=True)
class Offer:
    """All the tools that a job may call, and what decides how many of them it sees."""

    tools: Sequence[ToolSpec]
    window: int
    small: bool
    lane: LaneName
    # Those that the persona or the parent of a sub-job has picked out.
    named: Sequence[str]

    def listed(self, exchanges: Sequence[Exchange]) -> list[ToolSpec]:
        """They take half the window at most, unless the everyday ones alone need more."""
        room = self.window // 2 - estimate(CONTRACT)
        every = [tool for tool in self.tools if tool.name != FINDER]
        if self.lane == "genius" and not self.small and _tokens(every) <= room:
            return every
        fixed = [tool for tool in self.tools if self._is_everyday(tool)]
        rarer = [tool for tool in self.tools if not self._is_everyday(tool)]
        servers = tuple(dict.fromkeys(tool.server for tool in rarer if tool.server != "job"))
        fixed = [_pointing(tool, servers) if tool.name == FINDER else tool for tool in fixed]
        if self.small or _tokens(fixed) > room * 2 // 3:
            fixed = list(map(lean, fixed))
        wanted = [*self.named, skills.TOOL]
        wanted += ["job_delegate", "job_plan"] * (self.lane == "genius")
        return fixed + _needed(rarer, exchanges, wanted, max(room - _tokens(fixed), _LEAST_ROOM))

    def _is_everyday(self, tool: ToolSpec) -> bool:
        if tool.server == "job":
            return not self.small or tool.name in _OWN
        return not tool.traits.cues or (tool.name == calculator.SERVER and not self.small)


@lru_cache(16)
def _pointing(finder: ToolSpec, servers: tuple[str, ...]) -> ToolSpec:
    """A model does not look for the tools of a server that it has never heard of."""
    more = f" There are more for {some(servers, 8)}." * bool(servers)
    return finder.model_copy(update={"description": finder.description + more})


def _tokens(tools: Sequence[ToolSpec]) -> int:
    return sum(map(tool_tokens, tools))


@lru_cache(1024)
def lean(tool: ToolSpec) -> ToolSpec:
    """With only the parameters that are required or taught, and only their types."""
    own = (example for example in tool.traits.examples if not example.first)
    wanted = {name for example in own for name in example.arguments}
    wanted |= {*tool.traits.teaches, *tool.parameters.get("required", ())}
    given = tool.parameters["properties"]
    fields = {
        name: {key: value for key, value in spec.items() if key in ("type", "items", "enum")}
        for name, spec in given.items()
        if name in wanted or not wanted
    }
    # A third-party schema may refer to definitions, or leave a type open.
    plain = all("type" in spec for spec in fields.values()) and "$defs" not in tool.parameters
    return _with(tool, fields) if plain else tool


@lru_cache(1024)
def unbounded(tool: ToolSpec) -> ToolSpec:
    """Every parameter with its description, but none of the limits."""
    fields = {
        name: {key: value for key, value in spec.items() if key not in _BOUNDS}
        for name, spec in tool.parameters["properties"].items()
    }
    return tool.model_copy(update={"parameters": {**tool.parameters, "properties": fields}})


def _with(tool: ToolSpec, fields: dict[str, Any]) -> ToolSpec:
    required = {"required": names} if (names := tool.parameters.get("required")) else {}
    parameters = {"type": "object", "properties": fields, **required}
    return tool.model_copy(update={"parameters": parameters})


def _needed(
    rarer: Sequence[ToolSpec], exchanges: Sequence[Exchange], always: Collection[str], room: int
) -> list[ToolSpec]:
    """Those that were cued, found or called. If `room` tokens are too few, the latest win."""
    by_name = {tool.name: tool for tool in rarer}
    needs = [name for name in (*always, *_needs(rarer, exchanges)) if name in by_name]
    latest = list(dict.fromkeys(reversed(needs)))
    kept: dict[str, ToolSpec] = {}
    for name in latest:
        if (cost := tool_tokens(short := lean(by_name[name]))) <= room:
            kept[name], room = short, room - cost
    for name, short in kept.items():
        full = unbounded(by_name[name])
        if (cost := tool_tokens(full) - tool_tokens(short)) <= room:
            kept[name], room = full, room - cost
    return [kept[name] for name in dict.fromkeys(needs) if name in kept]


def _needs(rarer: Sequence[ToolSpec], exchanges: Sequence[Exchange]) -> Iterator[str]:
    for exchange in exchanges:
        yield from (tool.name for tool in called_for(rarer, exchange.goal) if tool.traits.cues)
        for result in (result for step in exchange.steps for result in step.results):
            yield result.call.tool
            if result.call.tool == FINDER and not result.failed:
                yield from result.data["added"]


def found(tools: Sequence[ToolSpec], query: str) -> list[ToolSpec]:
    """The tools that the query names, or else the few that its words fit best."""
    said = query.replace(",", " ").split()
    if named := [tool for tool in tools if tool.name in said]:
        return named[:MOST_FOUND]
    cued = {tool.name for tool in called_for(tools, query) if tool.traits.cues}
    scores = {
        tool.name: matching.closeness(query, tool.name, tool.description) + 2 * (tool.name in cued)
        for tool in tools
    }
    best = sorted(tools, key=lambda tool: -scores[tool.name])[:MOST_FOUND]
    return [tool for tool in best if scores[tool.name] * 2 > scores[best[0].name]]
