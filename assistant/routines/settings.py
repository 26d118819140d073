"""Lists and fills in a routine's `[settings]`, leaving the rest of its file as it is."""

import re
from collections.abc import Mapping
from typing import Any

from assistant.routines.reading import read
from capabilities.errors import EquerryError
from capabilities.text import some

_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def explained(text: str) -> dict[str, str]:
    """The comment above each setting."""
    table = re.search(r"(?ms)^\[settings\](.*?)(?=^\[|\Z)", text)
    found = re.findall(r"(?m)((?:^#.*\n)+)(\w+) *=", table[1]) if table else []
    return {name: " ".join(re.sub("(?m)^#", "", said).split()) for said, name in found}


def with_settings(text: str, given: Mapping[str, Any]) -> str:
    import tomlkit

    known, document = read(text).settings, tomlkit.parse(text)
    table: Any = document.get("settings")
    for name, value in given.items():
        if name not in known:
            others = f"Use {some(list(known), 20)}." if known else "It has none; edit its file."
            raise EquerryError("not_found", f"The routine has no setting {name[:60]!r}. {others}")
        table[name] = _like(known[name], name, value)
    return tomlkit.dumps(document)


def _like(old: Any, name: str, value: Any) -> Any:
    """Typed text takes the type that the setting has."""
    if value is None or (isinstance(old, dict) and not isinstance(value, dict)):
        raise EquerryError("invalid_argument", f"{name} cannot be set so. Edit it in the file.")
    if not isinstance(value, str) or isinstance(old, str):
        return value
    if isinstance(old, list):
        return [each.strip() for each in value.split(",") if each.strip()]
    try:
        if isinstance(old, bool):
            return _SWITCHES[value.strip().lower()]
        return int(value) if value.strip().lstrip("-").isdigit() else float(value)
    except (KeyError, ValueError):
        kind = "yes or no" if isinstance(old, bool) else "a number"
        raise EquerryError("invalid_argument", f"{name} must be {kind}. Set it so.") from None
