"""Reads a routine from its text. Each fault names its line or its key."""

import json
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from assistant.prompts.front_matter import MAX_FILE_BYTES
from assistant.routines import templates
from assistant.routines.routine import Routine
from assistant.routines.steps import Step
from assistant.schedules import reading as times
from assistant.triggers.trigger import FIELDS
from capabilities.errors import EquerryError
from capabilities.records import explain
from capabilities.text import size, some

MAX_DEPTH = 16

_Known = Mapping[str, Collection[str] | None]
_SETTING = re.compile(r"settings\.(\w+)")
# Stands in for a required setting that is still empty, so that the rest can be checked.
_UNSET = "…"


class Broken(EquerryError):
    def __init__(self, cause: str) -> None:
        super().__init__("invalid_argument", cause.rstrip("."))


def tidied(text: str) -> str:
    """Without what comes along from a chat or a web page: a code fence, and spaces that are not
    plain ones before or after a key. The lines keep their numbers."""
    text = re.sub(r"\A(\s*)```\w*(\n.*\n)```\s*\Z", r"\1\2", text, flags=re.DOTALL)
    return re.sub(r"(?m)^[\w .\xa0\t-]*=[ \xa0]*", lambda key: key[0].replace("\xa0", " "), text)


@lru_cache(128)
def read(text: str) -> Routine:
    if len(text.encode(errors="replace")) > MAX_FILE_BYTES:
        raise Broken(f"it is larger than {size(MAX_FILE_BYTES)}")
    try:
        # TOML has dates, which JSON and so the journal have not.
        given = json.loads(json.dumps(tomllib.loads(text), default=lambda day: day.isoformat()))
        if _depth(given) > MAX_DEPTH:
            raise RecursionError
    except tomllib.TOMLDecodeError as error:
        quotes = " Use straight quotes" * bool(re.search("= *[“”‘’„]", text))
        raise Broken(f"{error}.{quotes}") from None
    except (RecursionError, ValueError):
        raise Broken(f"it nests over {MAX_DEPTH} deep, or has an endless number") from None
    settings, required = given.get("settings", {}), given.get("required", [])
    if not isinstance(settings, dict) or not isinstance(required, list):
        raise Broken("settings must be a [table], and required a list of its names")
    if unknown := [str(name) for name in required if str(name) not in settings]:
        raise Broken(f"required: there is no setting {some(unknown)}")
    assumed = {key: _UNSET for key in required if settings[key] == ""}
    try:
        routine = Routine.model_validate(_settled(given, settings | assumed))
    except ValidationError as error:
        misplaced = any(
            fault["type"] == "extra_forbidden" and fault["loc"][-1] in Routine.model_fields
            for fault in error.errors()
        )
        advice = ". Such a key goes above the first [table]" * misplaced
        raise Broken(_counted_from_one(explain(error)) + advice) from None
    if routine.trigger and routine.trigger.schedule is not None:
        _check_schedule(routine.trigger.schedule)
    fields = FIELDS[routine.trigger.kind] if routine.trigger else None
    known = {"settings": settings.keys(), **dict.fromkeys(("items", "today", "now", "late"))}
    _check(routine.steps, known, fields, "step ")
    return routine


def unset(routine: Routine) -> list[str]:
    return [name for name in routine.required if routine.settings[name] in ("", [], {})]


def _check_schedule(when: str) -> None:
    """As of long ago, so that a file does not break when its one time has passed."""
    try:
        if when != _UNSET:
            times.read(when, datetime(2000, 1, 1, tzinfo=UTC))
    except EquerryError as error:
        raise Broken(f"trigger.schedule: {error.message.rstrip('.')}") from None


def _depth(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, inner), default=0)


def _counted_from_one(faults: str) -> str:
    def counted(path: re.Match[str]) -> str:
        numbers = (str(int(number) + 1) for number in re.findall(r"\d+", path[1]))
        return f"step {'.'.join(numbers)}" + ", " * bool(path[2])

    return re.sub(r"(steps\.\d+(?:\.steps\.\d+)*)(\.)?", counted, faults)


@contextmanager
def _at(key: str) -> Iterator[None]:
    try:
        yield
    except templates.Fault as fault:
        raise Broken(f"{key}: {fault.message}") from None


def _settled(given: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """All but the steps can know only the settings, and so is filled in at once."""
    kept = {key: given[key] for key in given.keys() & {"settings", "description", "required"}}
    for key in (key for key in given if key not in kept and key != "steps"):
        with _at(key):
            for source in templates.holes(given[key]):
                templates.check(source, {"settings": settings.keys()})
            kept |= templates.filled({key: given[key]}, {"settings": settings})
    if isinstance(given.get("grants"), dict):
        for server, reach in given["grants"].items():
            # An account that is left empty means any. A folder must never do so.
            if isinstance(reach, dict) and server in ("mail", "calendar", "message"):
                kept["grants"][server] = {access: [] for access in reach} | kept["grants"][server]
    return kept | {"steps": _with_settings(given.get("steps", []), settings)}


def _with_settings(value: Any, settings: Mapping[str, Any]) -> Any:
    def setting(each: Any) -> str | None:
        found = _SETTING.fullmatch(templates.sole(each) or "")
        return found[1] if found and found[1] in settings else None

    if isinstance(value, dict):
        kept = (key for key, each in value.items() if settings.get(setting(each) or "") != "")
        return {key: _with_settings(value[key], settings) for key in kept}
    if isinstance(value, list):
        return [_with_settings(each, settings) for each in value]
    return settings[name] if (name := setting(value)) else value


def _check(steps: Sequence[Step], known: _Known, fields: Sequence[str] | None, at: str) -> None:
    for number, step in enumerate(steps, 1):
        inside = dict(known)
        if isinstance(step.for_each, str):
            with _at(f"{at}{number}, for_each"):
                templates.check(step.for_each, known)
        if step.for_each is not None:
            inside[step.each] = fields if step.for_each == "items" else None
        when = {"when": f"{{{{{step.when}}}}}"} if isinstance(step.when, str) else {}
        for key, template in {**when, "once": step.once, **step.templates()}.items():
            with _at(f"{at}{number}, {key}"):
                for source in templates.holes(template):
                    templates.check(source, inside)
        _check(step.inner, inside, fields, f"{at}{number}.")
        known = {**known, step.name: None} if step.name else known
