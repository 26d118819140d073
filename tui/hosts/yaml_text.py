"""Reads YAML, and sets one value in its text. Dumping it whole would drop comments and layout."""

import json
import sys
from collections.abc import Sequence
from typing import Any

import yaml


def load(text: str) -> Any:
    """None if there is no value. The ValueError for bad text says where."""
    try:
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        # Its own message quotes the line, which may hold a secret.
        mark = error.problem_mark
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise ValueError(f"{error.problem}{where}") from None
    except yaml.YAMLError:
        raise ValueError("it has a character that YAML forbids") from None


def dump(value: Any, indent: int = 2) -> str:
    options = {"sort_keys": False, "allow_unicode": True, "width": sys.maxsize}
    return str(yaml.safe_dump(value, indent=indent, **options)).rstrip("\n")


def put(text: str, route: Sequence[str], value: Any, newline: str) -> str:
    """Set `value` under a mapping that exists. All other text stays as it is."""
    mapping = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(mapping, yaml.MappingNode):
        ended = text + newline * (text[-1:] not in ("", "\n"))
        return ended + (dump({route[0]: value}) + "\n").replace("\n", newline)
    step = _step(mapping)
    for name in route[:-1]:
        mapping = {key.value: below for key, below in mapping.value}[name]
    keys = [key for key, _ in mapping.value]
    margin = newline + " " * (keys[0].start_mark.column if keys else 0)
    if mapping.flow_style:
        written = json.dumps({route[-1]: value}, ensure_ascii=False)[1:-1]
    else:
        written = dump({route[-1]: value}, step).replace("\n", margin)

    # A flow mapping's end is past its bracket.
    close = mapping.end_mark.index - bool(mapping.flow_style)
    bounds = [*(key.start_mark.index for key in keys), close]
    if (n := {key.value: n for n, key in enumerate(keys)}.get(route[-1])) is not None:
        return text[: bounds[n]] + written + text[_end(text, bounds[n + 1]) :]
    at = _end(text, close)
    if mapping.flow_style:
        return text[:at] + ", " * bool(keys) + written + text[at:]
    # Past the comment that may end that line.
    at += len(text[at:].partition("\n")[0].removesuffix("\r"))
    return text[:at] + margin + written + (text[at:] or newline)


def _end(text: str, limit: int) -> int:
    """Where the content before `limit` stops. Nodes cannot tell: an alias's marks lie elsewhere."""
    end = max(
        token.end_mark.index
        for token in yaml.scan(text, yaml.SafeLoader)
        if token.start_mark.index < token.end_mark.index <= limit
        and not isinstance(token, yaml.FlowEntryToken)
    )
    return len(text[:end].rstrip())


def _step(root: Any) -> int:
    for key, below in root.value:
        if isinstance(below, yaml.MappingNode) and not below.flow_style:
            return int(below.value[0][0].start_mark.column - key.start_mark.column)
    return 2
