"""Writes a new routine as a file that reads well."""

import json
import re
from collections.abc import Mapping
from typing import Any

from capabilities.records import Record
from capabilities.text import one_line
from mcp_servers.kit import words

_NAME_WORDS = 3


class Draft(Record):
    """A routine that the owner has yet to see. Nothing is saved."""

    name: str
    text: str
    # How it came to be as it is.
    notes: tuple[str, ...] = ()
    # Whether it is a new version of the routine of that name.
    replaces: bool = False


def name_for(description: str) -> str:
    telling = (w for w in re.findall(r"[^\W\d_]{3,20}", description.lower()))
    return "-".join([w for w in telling if w not in words.FILLER][:_NAME_WORDS]) or "routine"


def literal(value: Any) -> Any:
    """A template that gives just this."""
    if isinstance(value, list):
        return list(map(literal, value))
    if isinstance(value, dict):
        return {key: literal(each) for key, each in value.items() if each is not None}
    return re.sub(r"\{\{+", r"{{ '\g<0>' }}", value) if isinstance(value, str) else value


def as_toml(description: str, fields: Mapping[str, Any]) -> str:
    """`trigger` and `grants` become tables, and each step one of its own. All else is inline."""
    given = {"description": one_line(description, 200), **{k: v for k, v in fields.items() if v}}
    tables = [(f"[{key}]", given.pop(key)) for key in ("trigger", "grants") if key in given]
    tables += [("[[steps]]", step) for step in given.pop("steps", ())]
    blocks = (
        [head, *(f"{_key(key)} = {_inline(value)}" for key, value in table.items())]
        for head, table in [("", given), *tables]
    )
    return "\n\n".join("\n".join(block) for block in blocks).lstrip() + "\n"


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _inline(key)


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{_key(key)} = {_inline(each)}" for key, each in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    # TOML's strings and numbers are JSON's, but for this one character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
