"""What may follow `|` in a template. Each takes the value before it, and then its arguments."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from capabilities.origins import spotting
from capabilities.text import count, inert_name, one_line
from mcp_servers.kit import words


def as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(as_text, value))
    if isinstance(value, Mapping | bool):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def as_list(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None or value == "" else [value]


def _date(value: Any, form: str = "%Y-%m-%d") -> str:
    return datetime.fromisoformat(value).strftime(form[:100])


def _time(value: Any) -> str:
    return _date(value, "%H:%M") if "T" in value else "all day"


def _plus_days(value: Any, days: float) -> str:
    later = datetime.fromisoformat(value) + timedelta(days=float(days))
    return later.isoformat() if "T" in value else later.date().isoformat()


def _like(name: Any, patterns: Any) -> bool:
    folded = words.fold(as_text(name))
    return any(fnmatchcase(folded, words.fold(as_text(each))) for each in as_list(patterns))


def _has(value: Any, wanted: Any) -> bool:
    folded = words.fold(as_text(value))
    return any(words.fold(as_text(each)) in folded for each in as_list(wanted))


def _file_name(value: Any) -> str:
    """Outside text as one step of a path, which can neither hide nor lead elsewhere."""
    plain = re.sub(r'[/\\:*?"<>|{}\[\]]', "_", one_line(as_text(value), 60))
    return plain.strip(". -~") or "unnamed"


def _each(change: Callable[[str], str]) -> Callable[[Any], Any]:
    return lambda value: list(map(change, value)) if isinstance(value, list) else change(value)


def _sender_name(header: str) -> str:
    return header.rpartition("<")[0].strip(' "') or spotting.in_header(header)


def _field(rows: Sequence[Mapping[str, Any]], name: str) -> list[Any]:
    return [row[name] for row in as_list(rows) if name in row]


FILTERS: dict[str, Callable[..., Any]] = {
    "count": lambda value, noun=None: (
        count(len(as_list(value)), noun) if noun else len(as_list(value))
    ),
    "first": lambda value: next(iter(as_list(value)), None),
    "take": lambda value, most: as_list(value)[: int(most)],
    "field": _field,
    "join": lambda value, between=", ": between[:100].join(map(as_text, as_list(value))),
    "only": lambda value, patterns: [each for each in as_list(value) if _like(each, patterns)],
    "like": _like,
    "has": _has,
    "lower": lambda value: as_text(value).lower(),
    "line": lambda value, width=200: one_line(as_text(value), width),
    "date": _date,
    "time": _time,
    "plus_days": _plus_days,
    "address": _each(spotting.in_header),
    "person": _each(_sender_name),
    "domain": _each(lambda header: spotting.in_header(header).rpartition("@")[2]),
    "name": _each(lambda path: PurePosixPath(path).name),
    "folder": _each(lambda path: str(PurePosixPath(path).parent)),
    "file_name": _file_name,
    "is_plain": lambda value: inert_name(as_text(value)) == value,
}
