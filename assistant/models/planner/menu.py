"""What a small model may say next: the JSON schema of one call, and the text that teaches it."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from assistant.models.protocol import Exchange
from capabilities.wire import ToolSpec
from mcp_servers.kit import dates, words

ANSWER = "answer"

_INSTRUCTIONS = """You are the owner's assistant. You know nothing about their documents, mail or \
calendar until you use a tool. Reply to each request with one tool call in JSON. Copy names and \
dates from the request. If it needs a second tool, name that in "then"."""
_SMALL_TALK = "Thanks, that's all."
_MAX_CHOICES = 40
_KINDS = ("string", "integer", "number", "boolean", "array", "object")


def offered(tool: ToolSpec) -> dict[str, Any]:
    """The parameters worth a small model's attention: required, or shown in an example."""
    own = (example for example in tool.traits.examples if not example.first)
    shown = {name for example in own for name in example.arguments}
    wanted = {*shown, *tool.traits.teaches, *tool.parameters.get("required", ())}
    return {name: spec for name, spec in tool.parameters["properties"].items() if name in wanted}


def as_json(tool: str, arguments: dict[str, Any], then: str | None) -> str:
    following = {"then": then} if then else {}
    return json.dumps({"tool": tool, **arguments, **following}, ensure_ascii=False)


def lesson(tools: Sequence[ToolSpec]) -> list[dict[str, str]]:
    """The same for every request, so that the engine works through it only once. Rarer tools
    follow it."""
    rarer = [tool for tool in tools if tool.traits.cues]
    messages = _taught([tool for tool in tools if not tool.traits.cues])
    if rarer:
        lines = "\n".join(["You also have these tools:", *map(_described, rarer)])
        messages += _turns([(lines, json.dumps({"tool": ANSWER}))])
        messages += _turns(
            (example.request, as_json(example.first or tool.name, example.arguments, example.then))
            for tool in rarer
            for example in tool.traits.examples
        )
    return messages


def _described(tool: ToolSpec) -> str:
    return f"{tool.name}({', '.join(offered(tool))}): {tool.description}"


def _turns(pairs: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [
        {"role": role, "content": content}
        for pair in pairs
        for role, content in zip(("user", "assistant"), pair, strict=True)
    ]


def _taught(tools: Sequence[ToolSpec]) -> list[dict[str, str]]:
    lines = list(map(_described, tools))
    lines.append(f"{ANSWER}: Only for greetings and small talk.")
    messages = [{"role": "system", "content": "\n".join([_INSTRUCTIONS, *lines])}]
    names = {None, *(tool.name for tool in tools)}
    # Interleaved, since a small model leans towards whatever it saw several times in a row.
    examples = sorted(
        (
            ((place + 0.5) / len(tool.traits.examples), order, tool.name, example)
            for order, tool in enumerate(tools)
            for place, example in enumerate(tool.traits.examples)
            if example.then in names
        ),
        key=lambda row: row[:2],
    )
    pairs = [(_SMALL_TALK, json.dumps({"tool": ANSWER}))]
    pairs += [(e.request, as_json(name, e.arguments, e.then)) for _, _, name, e in examples]
    return messages + _turns(pairs)


def schema(
    tools: Sequence[ToolSpec], exchanges: Sequence[Exchange], among: Collection[str]
) -> dict[str, Any] | None:
    """One of the calls named in `among`, or None if none of them can be made now."""
    choices, goal = _choices(exchanges), exchanges[-1].goal
    following = {"enum": [tool.name for tool in tools]}
    calls = []
    for tool in tools:
        if tool.name in among and _plausible(tool, choices, goal if ANSWER in among else ""):
            given = {
                name: _bounded(name, spec, choices)
                for name, spec in offered(tool).items()
                # Offered a switch, a small model turns it on at whim.
                if spec.get("type") != "boolean"
                or name in tool.parameters.get("required", ())
                or name in goal.lower()
            }
            fields = {"tool": {"const": tool.name}, **given, "then": following}
            calls.append(_object(fields, ["tool", *tool.parameters.get("required", [])]))
    if calls and ANSWER in among:
        calls.append(_object({"tool": {"const": ANSWER}}, ["tool"]))
    return {"anyOf": calls} if calls else None


def _plausible(tool: ToolSpec, choices: dict[str, list[str]], goal: str) -> bool:
    """Whether its arguments could be copied from somewhere, and it suits the `goal`, if any."""
    # A third-party tool may have a parameter under a name that the call itself uses.
    if offered(tool).keys() & {"tool", "then"}:
        return False
    fields = tool.parameters["properties"]
    needs = {fields[name].get("x-copies") for name in tool.parameters.get("required", [])}
    if "id" in needs and not choices["id"]:
        return False
    said = set(re.findall(r"\w+", goal.lower()))
    # Date phrases are only found in English, so their absence says nothing about other languages.
    if "date" in needs and not dates.phrases(goal) and said & words.FILLER:
        about = set(re.findall(r"\w{4,}", tool.description.lower())) - words.FILLER
        return bool({word[:5] for word in said} & {word[:5] for word in about})
    return True


def _object(fields: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": fields,
        "required": required,
        "additionalProperties": False,
    }


def _bounded(name: str, spec: dict[str, Any], choices: dict[str, list[str]]) -> dict[str, Any]:
    """Every value has an end, or a small model may run on until it is stopped."""
    if (kind := _kind(spec)) not in ("string", "array"):
        return {"type": kind}
    known = spec.get("enum") or choices.get(spec.get("x-copies", ""))
    longest = 1500 if name in ("body", "text", "old", "new", "command") else 150
    one = {"enum": known} if known else {"type": "string", "maxLength": longest}
    if kind == "string":
        return one
    if (inner := _kind(spec.get("items"))) != "string":
        return {"type": "array", "items": {"type": inner}, "minItems": 1, "maxItems": 5}
    return {"type": "array", "items": one, "minItems": 1, "maxItems": 5}


def _kind(spec: object) -> str:
    """A third-party tool may leave a type open, give several, or make one up."""
    named = spec.get("type") if isinstance(spec, dict) else None
    kinds = named if isinstance(named, list) else [named]
    return next((kind for kind in _KINDS if kind in kinds), "string")


def _choices(exchanges: Sequence[Exchange]) -> dict[str, list[str]]:
    """Values that can be copied. Left free, a small model invents addresses and miscounts days."""
    goal = exchanges[-1].goal
    results = [r for each in reversed(exchanges) for s in reversed(each.steps) for r in s.results]
    earlier = " ".join([*(each.goal for each in exchanges[:-1]), *(r.words for r in results)])
    current = " ".join([goal, *(r.words for step in exchanges[-1].steps for r in step.results)])
    address = r"[\w.+'-]+@[\w-]+(?:\.[\w-]+)+"
    plain = re.sub(address, " ", goal)
    names = re.findall(r"(?=\b([A-Z]\w+ [A-Z]\w+))", plain) + re.findall(r"[^\W\d_]{2,}", plain)
    used = str([result.call.arguments for step in exchanges[-1].steps for result in step.results])
    unused = [phrase for phrase in dates.phrases(goal) if phrase not in used]
    found = {
        # A date in the request that no call has needed yet is meant for this one. And this job's
        # dates come before any that were only mentioned earlier.
        "date": unused or dates.phrases(current) or dates.phrases(earlier),
        "person": re.findall(address, f"{goal} {earlier}")
        + [name for name in names if name.lower() not in words.FILLER],
        "path": re.findall(r"[\w~./-]*\w[./]\w+/?", plain)
        + [value for result in results for value in _values(result.data, "path")],
        "id": [value for result in results for value in _values(result.data, "id")],
    }
    return {kind: list(dict.fromkeys(values))[:_MAX_CHOICES] for kind, values in found.items()}


def _values(data: Any, key: str) -> Iterator[str]:
    if isinstance(data, dict) and isinstance(data.get(key), str):
        yield data[key]
    elif isinstance(data, dict | list):
        for inner in data.values() if isinstance(data, dict) else data:
            yield from _values(inner, key)
