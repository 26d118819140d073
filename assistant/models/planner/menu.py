"""What a small model may say next: the JSON schema of one call."""

import re
from collections.abc import Sequence
from typing import Any

from assistant.models.planner import lesson, wording
from assistant.models.planner.choices import Choices
from capabilities.wire import ToolSpec
from mcp_servers.kit import dates, words

_OF_FILES = re.compile(r"\b(?:file|folder|director|note|doc|list|it\b|that\b|them\b)", re.I)
_OF_MAIL = re.compile(r"\b(?:e?-?mails?|inbox|newsletters?)\b", re.I)
_KINDS = ("string", "integer", "number", "boolean", "array", "object")
_LONG_TEXTS = ("body", "text", "old", "new", "command", "code")


def suits(tool: ToolSpec, choices: Choices, goal: str) -> bool:
    """Whether the request could start with this tool, or with a search for its target."""
    # A third-party tool may have a parameter under a name that the call itself uses.
    if lesson.offered(tool).keys() & {"tool", "then"}:
        return False
    needs = _needs(tool)
    if "id" in needs and not (choices["id"] or lesson.finder(tool)):
        return False
    if tool.traits.access == "change" and (
        wording.asks_for_a_fact(goal) or wording.only_looks(goal)
    ):
        # A command that only reads is declared a change as well.
        return tool.traits.self_explaining
    if not wording.is_english(goal):
        return True
    if tool.server == "files" and re.search(r"\b(?:inbox|unread)\b", goal, re.I):
        return bool(_OF_FILES.search(goal) or wording.paths(goal))
    if "path" in needs and not (wording.paths(goal) or _OF_FILES.search(goal)):
        return False
    if "date" in needs and not dates.phrases(goal):
        undated = (e.request for e in tool.traits.examples if not dates.phrases(e.request))
        about = " ".join([tool.description, *undated]).lower()
        stems = {word[:5] for word in wording.key_words(about) if word[3:]}
        return any(word[:5] in stems for word in re.findall(r"\w+", goal.lower()))
    return True


def schema(
    tools: Sequence[ToolSpec], choices: Choices, goal: str, *, opening: bool
) -> dict[str, Any] | None:
    """A call of one of the tools, or None if none can be made now. `opening` also allows an
    answer, and a search for a tool's target."""
    calls = []
    for tool in tools:
        name, required = {"tool": {"const": tool.name}}, tool.parameters.get("required", [])
        if choices["id"] or "id" not in _needs(tool):
            then = {"then": {"enum": names}} if (names := _sequels(tool, tools, goal)) else {}
            calls.append(_object(name | _fields(tool, choices, goal) | then, required))
        if opening and lesson.finder(tool):
            calls.append(_object(name | {lesson.FIND: _text(150)}, [lesson.FIND]))
    if opening:
        calls.append(_object({"tool": {"const": lesson.ANSWER}}, []))
    return {"anyOf": calls} if calls else None


def _needs(tool: ToolSpec) -> set[str]:
    fields = tool.parameters["properties"]
    return {fields[name].get("x-copies") for name in tool.parameters.get("required", [])}


def _sequels(tool: ToolSpec, tools: Sequence[ToolSpec], goal: str) -> list[str]:
    """Offered a next tool for no reason, a small model takes one."""
    two = wording.has_two_parts(goal)
    return [t.name for t in tools if t is not tool and (two or lesson.finder(t) == tool.name)]


def _fields(tool: ToolSpec, choices: Choices, goal: str) -> dict[str, Any]:
    required, fields = tool.parameters.get("required", ()), {}
    for name, spec in lesson.offered(tool).items():
        if name == "action" and name not in required and wording.only_looks(goal):
            continue
        known = spec.get("enum") or choices.get(spec.get("x-copies", ""))
        if "mail" in spec.get("enum", ()) and _OF_MAIL.search(goal) and not _OF_FILES.search(goal):
            known = ["mail"]
        elif name == "end":
            known = wording.moments(goal)[1:] + wording.lengths(goal)
        elif name == "start" and "end" in lesson.offered(tool) and known:
            known = known[:1] if wording.moments(goal)[1:] else known
        elif spec.get("x-copies") == "date" and name not in required and not dates.phrases(goal):
            known = known if lesson.finder(tool) else []
        # Offered a switch or a date, a small model sets it at whim.
        switch = spec.get("type") == "boolean" and not _mentions(tool, name, goal)
        if name in required or not (
            switch or (spec.get("x-copies") in ("date", "id") and not known)
        ):
            fields[name] = _bounded(name, spec, known, goal)
    return fields


def _mentions(tool: ToolSpec, switch: str, goal: str) -> bool:
    """By its name, or by a word that only the examples which set it have."""
    said: dict[bool, set[str]] = {True: {switch}, False: set(words.FILLER)}
    for example in tool.traits.examples:
        said[switch in example.arguments] |= set(re.findall(r"\w+", example.request.lower()))
    telling = (said[True] - said[False] - {"mail"}) | {switch}
    return not telling.isdisjoint(re.findall(r"\w+", goal.lower()))


def _object(fields: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": fields,
        "required": ["tool", *required],
        "additionalProperties": False,
    }


def _text(longest: int) -> dict[str, Any]:
    return {"type": "string", "maxLength": longest}


def _bounded(name: str, spec: dict[str, Any], known: list[str] | None, goal: str) -> dict[str, Any]:
    """Every value has an end, or a small model may run on until it is stopped."""
    if (kind := _kind(spec)) not in ("string", "array"):
        return {"type": kind}
    one = {"enum": known} if known else _text(1500 if name in _LONG_TEXTS else 150)
    if kind == "string":
        return one
    if (inner := _kind(spec.get("items"))) != "string":
        return {"type": "array", "items": {"type": inner}, "minItems": 1, "maxItems": 5}
    most = 5 if wording.means_several(goal) or not spec.get("x-copies") else 1
    return {"type": "array", "items": one, "minItems": 1, "maxItems": most}


def _kind(spec: object) -> str:
    """A third-party tool may leave a type open, give several, or make one up."""
    named = spec.get("type") if isinstance(spec, dict) else None
    kinds = named if isinstance(named, list) else [named]
    return next((kind for kind in _KINDS if kind in kinds), "string")
