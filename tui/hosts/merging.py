"""Finds, adds and replaces the server entries in a host's config."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from capabilities.errors import EquerryError
from tui.hosts import json_text
from tui.hosts.config_file import ConfigFile
from tui.hosts.known import Entry, Host
from tui.hosts.launch import VARIABLES

# The last is VS Code's, from when servers were kept in settings.json.
_SECTIONS = (("mcpServers",), ("servers",), ("mcp", "servers"))
# These get a first value, and are then the owner's to tune.
_TUNED = ("description", "timeout")


class _Syntax(Protocol):
    def load(self, text: str) -> Any: ...
    def dump(self, value: Any) -> str: ...
    def put(self, text: str, route: Sequence[str], value: Any, newline: str) -> str: ...


@dataclass(frozen=True)
class Merge:
    """What adding an entry would do. Nothing is written before `apply`."""

    file: ConfigFile
    text: str
    old: Any
    new: Entry
    warnings: tuple[str, ...]

    @property
    def needed(self) -> bool:
        return self.text != self.file.text

    def apply(self) -> Path | None:
        """Returns the backup, if one was made."""
        return self.file.save(self.text) if self.needed else None


def snippet(host: Host, name: str, entry: Any) -> str:
    return _syntax(host).dump({host.section: {name: entry}})


def plan(host: Host, path: Path, name: str, entry: Entry) -> Merge:
    draft = _Draft(ConfigFile.read(path), _syntax(host))
    servers = draft.values.get(host.section)
    if not isinstance(servers, dict | None):
        raise draft.broken(f"its {host.section} should hold servers by name")
    old = (servers or {}).get(name)
    if not servers and (servers is None or host.syntax == "yaml"):
        draft.put((host.section,), {name: entry})
    elif isinstance(old, dict) and old.keys() & {"command", "cmd"}:
        for key, value in _updates(old, entry).items():
            draft.put((host.section, name, key), value)
    else:
        draft.put((host.section, name), entry)
    warnings = []
    if host.syntax == "json" and not json_text.is_strict(draft.text):
        warnings.append(
            f"{path} has comments or trailing commas, which {host.title} may refuse. Remove them."
        )
    return Merge(draft.file, draft.text, old, draft.values[host.section][name], tuple(warnings))


def servers_in(path: Path) -> dict[str, Entry]:
    """The servers of a JSON config, by name. Whatever is no object is left out."""
    return {route[-1]: entry for route, entry in _entries(_existing(path).values)}


def replace_servers(path: Path, replacements: Mapping[str, Entry]) -> Path:
    """Put each in the place of the whole entry of that name. Returns the backup."""
    draft = _existing(path)
    entries = _entries(draft.values)
    if gone := replacements.keys() - {route[-1] for route, _ in entries}:
        raise EquerryError(
            "not_found", f"{path} has no server {min(gone)} now, so it was left alone. Try again."
        )
    for route, old in entries:
        if route[-1] in replacements:
            transport = {"type": "stdio"} if "type" in old else {}
            draft.put(route, transport | replacements[route[-1]])
    backup = draft.file.save(draft.text)
    assert backup
    return backup


class _Draft:
    """A config's text and its values, edited side by side so that each checks the other."""

    def __init__(self, file: ConfigFile, syntax: _Syntax) -> None:
        self.file, self.text, self._syntax = file, file.text, syntax
        try:
            values = syntax.load(self.text)
        except ValueError as error:
            raise self.broken(str(error)) from None
        except RecursionError:
            raise self.broken("it is nested too deeply") from None
        if not isinstance(values, dict | None):
            raise self.broken("it should hold settings by name")
        self.values: dict[str, Any] = values or {}

    def put(self, route: Sequence[str], value: Any) -> None:
        wanted = _with(self.values, route, value)
        with suppress(ValueError, LookupError, RecursionError):
            text = self._syntax.put(self.text, route, value, self.file.newline)
            if self._syntax.load(text) == wanted:
                self.text, self.values = text, wanted
                return
        raise EquerryError(
            "invalid_state",
            f"{self.file.path} is laid out in a way that Equerry cannot edit safely, so it was "
            "left alone. Add by hand what `equerry connect` prints.",
        )

    def broken(self, cause: str) -> EquerryError:
        return EquerryError(
            "invalid_argument",
            f"Cannot make sense of {self.file.path}: {cause}. It is unchanged. Correct it, and "
            "try again.",
        )


def _syntax(host: Host) -> _Syntax:
    if host.syntax != "yaml":
        return json_text
    from tui.hosts import yaml_text

    return yaml_text


def _existing(path: Path) -> _Draft:
    file = ConfigFile.read(path)
    if file.content is None:
        raise EquerryError("not_found", f"There is no file {path}. Name the client's config file.")
    return _Draft(file, json_text)


def _entries(values: dict[str, Any]) -> list[tuple[tuple[str, ...], Entry]]:
    found = []
    for section in _SECTIONS:
        servers = values
        for key in section:
            servers = servers[key] if isinstance(servers.get(key), dict) else {}
        found += [((*section, n), entry) for n, entry in servers.items() if isinstance(entry, dict)]
    return found


def _updates(old: Entry, entry: Entry) -> Entry:
    """What must change in an earlier entry. The owner's own keys and variables stay."""
    new = {key: value for key, value in entry.items() if not (key in _TUNED and key in old)}
    env = "envs" if "envs" in entry else "env"
    if isinstance(old.get(env), dict):
        own = {name: value for name, value in old[env].items() if name not in VARIABLES}
        new[env] = own | entry.get(env, {})
    return {key: value for key, value in new.items() if old.get(key) != value}


def _with(values: dict[str, Any], route: Sequence[str], value: Any) -> dict[str, Any]:
    key, *rest = route
    return {**values, key: _with(values[key], rest, value) if rest else value}
