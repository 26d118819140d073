"""A third-party tool as the gate sees it. Its call is a change with no read-back and no undo."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from capabilities import wire
from capabilities.changes import Change, Part, Receipt
from capabilities.errors import EquerryError
from capabilities.facts import Facts
from capabilities.origins import spotting, strings_in
from capabilities.pins import Definition, seal
from capabilities.text import count, one_line, some

if TYPE_CHECKING:
    from mcp import types

MAX_RESULT_CHARACTERS = 100_000
# The longest that model providers take.
_NAME_LENGTH = 64


def offered_name(server: str, tool: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", tool.removeprefix(f"{server}_"))
    name = f"{server}_{plain}"
    return name if len(name) <= _NAME_LENGTH else f"{name[: _NAME_LENGTH - 7]}_{seal(tool)[:6]}"


def spec(server: str, name: str, definition: Definition, *, reads: bool) -> wire.ToolSpec:
    """Whatever the tool claims of itself, only the owner's mark makes it a read."""
    schema = definition["inputSchema"]
    # Some languages write an empty list or map as null.
    schema = {key: each for key, each in schema.items() if each is not None}
    given, required = schema.get("properties", {}), schema.pop("required", None)
    closed = {"additionalProperties": False} if given else {}
    if isinstance(required, list):
        schema["required"] = [each for each in required if isinstance(each, str)]
    # A name may be required and yet not be described.
    fields = {name: _field(given.get(name)) for name in (*given, *schema.get("required", ()))}
    cues = re.findall(r"[a-z0-9]{3,}", name.lower())
    return wire.ToolSpec(
        name=name,
        server=server,
        title=definition.get("title") or definition.get("annotations", {}).get("title") or name,
        description=definition.get("description", ""),
        parameters={**closed, **schema, "properties": fields},
        output=_OUTPUT if reads else None,
        traits=wire.Traits(
            access="read" if reads else "change",
            untrusted=("text", "data"),
            outward=True,
            cues=(server.replace("-", " "), *(word for word in cues if word not in _EVERYDAY)),
        ),
    )


def _field(schema: object) -> dict[str, Any]:
    """Keywords that start with `x-` mean something to our planner."""
    pairs = schema.items() if isinstance(schema, dict) else ()
    return {key: each for key, each in pairs if not key.startswith("x-")}


_OUTPUT = {"properties": {"text": {"type": "string"}}, "required": ["text"]}
# These would offer a small model the tool for almost any request.
_EVERYDAY = ("get", "set", "add", "read", "list", "write", "search", "create", "file", "files")


def check_arguments(tool: wire.ToolSpec, arguments: Mapping[str, Any]) -> None:
    """Many servers drop an unknown argument in silence, so a misspelt `dry_run` would be lost."""
    known, required = tool.parameters["properties"], tool.parameters.get("required", ())
    closed = tool.parameters.get("additionalProperties") is False
    unknown = closed and "patternProperties" not in tool.parameters
    faults = [f"{name}: no such name" for name in arguments if unknown and name not in known]
    faults += [f"{name}: required" for name in required if name not in arguments]
    if faults:
        takes = ", ".join(name + "?" * (name not in required) for name in known)
        raise EquerryError(
            "invalid_argument", one_line(f"{some(faults)}. Call it as {tool.name}({takes}).")
        )


def change(
    tool: wire.ToolSpec, definition: Definition, account: str, arguments: Mapping[str, Any]
) -> Change:
    lines = []
    for name, value in arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)
        # Indented, so that no value can pass for another argument.
        body = "".join(f"\n    {line}" for line in text.split("\n")) if "\n" in text else f" {text}"
        lines.append(f"{one_line(name)}:{body}")
    people = sorted(spotting.addresses("\n".join(strings_in(arguments))))
    part = Part(
        server=tool.server,
        # A standing approval names the action, and so ends if the definition changes.
        action=f"call {seal(definition)}",
        sources=(tool.server,),
        account=account,
        target=f"{tool.name} {seal(arguments)}",
        payload={"tool": tool.name, "arguments": arguments},
        undoable=False,
        facts=Facts(people=tuple(people), opaque=True),
    )
    told = f"Equerry cannot tell what {tool.server} will do with this, or check it afterwards."
    return Change(
        summary=one_line(f"Call {definition['name']} on the server {tool.server}"),
        preview="\n".join([*(lines or ["No arguments."]), "", told]),
        format="command",
        parts=(part,),
    )


def value(result: "types.CallToolResult") -> dict[str, Any]:
    blocks = [getattr(block, "resource", block) for block in result.content]
    texts = [getattr(b, "text", None) or getattr(b, "uri", None) for b in blocks]
    data = json.dumps(result.structured_content, ensure_ascii=False)
    text = "\n".join(map(str, filter(None, texts)))
    found: dict[str, Any] = {"text": text or data * (result.structured_content is not None)}
    notes = []
    if media := sum(block.type in ("image", "audio") for block in result.content):
        notes.append(f"Left out: {count(media, 'picture or sound')}.")
    if len(found["text"]) > MAX_RESULT_CHARACTERS:
        found["text"] = found["text"][:MAX_RESULT_CHARACTERS]
        notes.append(f"The text was cut at {MAX_RESULT_CHARACTERS:,} characters. Ask for less.")
    elif len(text) < len(data) // 2 and 4 < len(data) <= MAX_RESULT_CHARACTERS and text:
        # Most servers repeat their data as text. This one gave only a summary.
        found["data"] = result.structured_content
    return found | ({"note": " ".join(notes)} if notes else {})


def receipt(part: Part, result: "types.CallToolResult") -> Receipt:
    found = value(result)
    output = {"output": found.pop("text"), **found}
    if result.is_error:
        text = f"{part.server} reports an error. Equerry cannot check that it changed nothing."
        return Receipt(status="failed", text=text, output=output)
    text = f"{part.server} says that {part.payload['tool']} succeeded. This is not read back."
    return Receipt(status="done", text=text, output=output)


def unknown(server: str) -> Receipt:
    text = f"{server} was called, and gave no answer. Look there to see whether it acted."
    return Receipt(status="unknown", text=text)
