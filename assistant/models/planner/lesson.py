"""The text that teaches a small model its tools: a fixed prefix, then what suits the request."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from assistant.models.planner import likeness, wording
from assistant.models.protocol import estimate
from capabilities.wire import Example, ToolSpec

Messages = list[dict[str, str]]

ANSWER = "answer"
# Stands for the id of something that has yet to be searched for.
FIND = "find"

# By `size`, which errs high.
MAX_TOKENS = 1500
_PREFIX_TOKENS = 900
_DESCRIPTION_CHARACTERS = 160
_LIKELY_TOOLS = 4
# How far a likely tool's best example may be behind the best of all.
_BEHIND = 0.3
_EXAMPLES = 4
_EXAMPLES_OF_ONE_TOOL = 3
# What is added to an example's likeness: for a rarer tool with its cue and without, for a change
# when a question was asked, and for each example that its tool has, as a sign of how common it is.
_CUED, _UNCUED, _UNASKED, _COMMON = 0.1, -0.3, -0.3, 0.005

_INSTRUCTIONS = """You are the owner's assistant. You know nothing about their documents, mail or \
calendar until you use a tool. Reply to each request with one tool call in JSON. Copy names and \
dates from the request."""
_SMALL_TALK = (
    "Thanks, that's all.",
    "Hello, how are you?",
    "Good evening!",
    "What kind of things are you able to help with?",
    "What is your name?",
    "Tell me a joke.",
    "Translate 'thank you' into Spanish.",
    "What is the longest river in the world?",
)


@dataclass(frozen=True)
class Shown:
    """An example, and how like the request it is."""

    score: float
    tool: str
    example: Example


def offered(tool: ToolSpec) -> dict[str, Any]:
    """The parameters worth a small model's attention: required, or shown in an example. They come
    in the examples' order, since a schema lets it skip a field but never go back."""
    fields = tool.parameters["properties"]
    shown = [n for e in tool.traits.examples for n in (e.next if e.first else e.arguments)]
    wanted = [*shown, *tool.parameters.get("required", ()), *tool.traits.teaches]
    ids = [name for name in wanted if is_id(fields.get(name, {}))]
    return {name: fields[name] for name in (*ids, *wanted) if name in fields}


def finder(tool: ToolSpec) -> str | None:
    """The tool that finds this one its target."""
    return next((example.first for example in tool.traits.examples if example.first), None)


def as_json(tool: str, arguments: dict[str, Any], then: str | None = None) -> str:
    following = {"then": then} if then else {}
    return json.dumps({"tool": tool, **arguments, **following}, ensure_ascii=False)


def size(messages: Messages) -> int:
    return sum(estimate(message["content"]) + 5 for message in messages)


def everyday(tools: Sequence[ToolSpec]) -> list[ToolSpec]:
    """Those of the prefix: the tools without cues, for as many as there is room."""
    chosen: list[ToolSpec] = []
    for tool in sorted(tools, key=lambda tool: not tool.traits.examples):
        if not tool.traits.cues and size(_taught([*chosen, tool])) <= _PREFIX_TOKENS:
            chosen.append(tool)
    return chosen


def prefix(tools: Sequence[ToolSpec]) -> Messages:
    """The same for every request, so that the engine works through it only once."""
    return _taught(everyday(tools))


def ranked(tools: Sequence[ToolSpec], goal: str, cued: Collection[str]) -> list[Shown]:
    """Every example, the most like the request first. A tool with none stands by its description,
    which is never shown as one."""
    pairs = [(ANSWER, Example(request=request, arguments={})) for request in _SMALL_TALK]
    for tool in tools:
        described = Example(request="", arguments={"": f"{tool.name} {tool.description}"})
        pairs += [(tool.name, example) for example in tool.traits.examples or [described]]
    texts = [e.request or e.arguments[""].replace("_", " ") for _, e in pairs]
    question = wording.is_question(goal)
    leaning = {
        tool.name: (_CUED if tool.name in cued else _UNCUED * bool(tool.traits.cues))
        + _UNASKED * (question and tool.traits.access == "change")
        + _COMMON * len(tool.traits.examples)
        for tool in tools
    }
    shown = (
        Shown(score + leaning.get(name, 0), name, example)
        for score, (name, example) in zip(likeness.scores(goal, texts), pairs, strict=True)
    )
    return sorted(shown, key=lambda each: -each.score)


def likely(examples: Sequence[Shown]) -> list[str]:
    close = (each.tool for each in examples if each.score > max(0, examples[0].score - _BEHIND))
    return list(dict.fromkeys(close))[:_LIKELY_TOOLS]


def extras(rarer: Sequence[ToolSpec], examples: Sequence[Shown], note: str, room: int) -> Messages:
    """What follows the prefix, in at most `room` tokens: the rarer tools, a note on style, and
    the best examples. The very best comes last, where it counts for most."""
    tools = likely(examples)
    usable = [each for each in examples if each.example.request and each.tool in tools]
    by_tool = [[e for e in usable if e.tool == tool][:_EXAMPLES_OF_ONE_TOOL] for tool in tools]
    others = sorted((e for some in by_tool for e in some[1:]), key=lambda each: -each.score)
    best = ([some[0] for some in by_tool if some] + others)[:_EXAMPLES]
    lines = list(map(_described, rarer))
    while True:
        said = "\n".join(["You also have these tools:"] * bool(lines) + lines + [note] * bool(note))
        pairs = [(said, as_json(ANSWER, {}))] * bool(said)
        pairs += [_pair(e.tool, e.example) for e in sorted(best, key=lambda each: each.score)]
        if size(messages := _turns(pairs)) <= room or not pairs:
            return messages
        if best[2:] or (best and not lines):
            best.pop()
        elif lines:
            lines.pop()
        else:
            note = ""


def with_id(tool: ToolSpec, shown: Shown) -> Shown:
    """An example as it is once its target has been found."""
    if not (example := shown.example).first:
        return shown
    fields = offered(tool).items()
    ids = {n: ["x1"] if f.get("type") == "array" else "x1" for n, f in fields if is_id(f)}
    return replace(shown, example=Example(request=example.request, arguments=ids | example.next))


def is_id(field: dict[str, Any]) -> bool:
    return field.get("x-copies") == "id"


def _described(tool: ToolSpec) -> str:
    return f"{tool.name}: {tool.description[:_DESCRIPTION_CHARACTERS]}"


def _pair(tool: str, example: Example) -> tuple[str, str]:
    if example.first:
        return example.request, as_json(tool, {FIND: example.arguments.get("query", "")})
    return example.request, as_json(tool, example.arguments, example.then)


def _turns(pairs: Iterable[tuple[str, str]]) -> Messages:
    return [
        {"role": role, "content": content}
        for pair in pairs
        for role, content in zip(("user", "assistant"), pair, strict=True)
    ]


def _taught(tools: Sequence[ToolSpec]) -> Messages:
    lines = [_INSTRUCTIONS, *map(_described, tools), f"{ANSWER}: Only for small talk."]
    firsts = [(tool.name, example) for tool in tools for example in tool.traits.examples[:1]]
    pairs = [_pair(name, example) for name, example in firsts if not example.first]
    return [{"role": "system", "content": "\n".join(lines)}, *_turns(pairs)]
