"""Puts the servers of another client's config behind the gate, and points that client at them."""

import os
import re
import unicodedata
from pathlib import Path
from typing import Any

from assistant.client import Client
from capabilities.errors import EquerryError
from capabilities.servers import RESERVED
from capabilities.text import count, one_line, some
from capabilities.trace import Line
from launchd.ondemand import connect
from tui import hosts
from tui.cli import launching, output

_CLIENT = "claude-desktop"
# An imported server must not displace one of these unasked.
_TAKEN = (*RESERVED, "memory", "schedule")


def run(file: str, only: str | None, common: dict[str, Any], *, keep: bool, yes: bool) -> None:
    path = Path(file).expanduser().absolute() if file else hosts.default_path(_CLIENT)
    entries = {
        name: entry
        for name, entry in hosts.servers_in(path).items()
        if only in (None, name) and not _is_relay(entry)
    }
    if not entries:
        what = f"no server {only}" if only else "no server to import"
        raise EquerryError("not_found", f"{path} has {what}. Name another file, or add it by hand.")
    client, names = connect(), _names(entries)
    results = [_add(client, old, names[old], entry, common) for old, entry in entries.items()]
    done = {each["from"]: each["name"] for each in results if each["ok"]}
    backup = None
    if done and not keep and (yes or _agreed(path, len(done))):
        for name in done.values():
            if not any(each["local_only"] for each in results if each["name"] == name):
                client.post("grants", client=_CLIENT, server=name, write=True)
        relays = {old: hosts.launch_entry(name, _CLIENT) for old, name in done.items()}
        backup = str(hosts.replace_servers(path, relays))
    said = f"{path} is unchanged, and so still holds its secrets. Pass --yes to replace them."
    if backup:
        said = (
            f"{path} now goes through Equerry. Restart its program. The old file, secrets and "
            f"all, is {backup}: delete that once all works."
        )
    value = {"file": str(path), "servers": results, "backup": backup}
    output.answer(value, *[Line(one_line(said), "heed")] * bool(done and not keep))
    if failed := [each for each in results if not each["ok"]]:
        left = some([each["from"] for each in failed])
        raise EquerryError("invalid_state", f"Not imported: {left}. {failed[0]['text']}")


def _add(
    client: Client, old: str, name: str, entry: dict[str, Any], common: dict[str, Any]
) -> dict[str, Any]:
    result = {"from": old, "name": name, "ok": False, "local_only": False}
    try:
        view = client.post("servers", name=name, source=_source(entry) | common)
    except EquerryError as error:
        output.say(Line(one_line(f"✗ {old}: {error.message}"), "bad"))
        return result | {"text": error.message}
    text = view["found"] + ", with its secrets in the vault" * view["secrets"]
    output.say(one_line(f"✓ {name}: {text}"))
    return result | {"ok": True, "text": text, "local_only": view["local_only"]}


def _source(entry: dict[str, Any]) -> dict[str, Any]:
    def strings(key: str) -> dict[str, str]:
        if not isinstance(given := entry.get(key) or {}, dict):
            raise EquerryError("invalid_argument", f"Its {key} is no object. Correct the file.")
        return {name: _text(value) for name, value in given.items() if value is not None}

    if url := entry.get("url") or entry.get("serverUrl"):
        return {"url": url, "headers": strings("headers"), "sse": entry.get("type") == "sse"}
    command, arguments = entry.get("command"), entry.get("args") or []
    if not (command and isinstance(command, str) and isinstance(arguments, list)):
        raise EquerryError("invalid_argument", "It needs a command and args, or a url. Correct it.")
    cwd = os.path.expanduser(str(entry.get("cwd") or "~"))
    return launching.by_command([command, *map(_text, arguments)], strings("env"), cwd)


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _is_relay(entry: dict[str, Any]) -> bool:
    match entry.get("args"):
        case [*_, "mcp", _, "--client", _] as arguments:
            return "tui" in arguments or Path(str(entry.get("command"))).name == "equerry"
    return False


def _names(entries: dict[str, Any]) -> dict[str, str]:
    """A name goes before each tool's, where model providers allow few characters."""
    names: dict[str, str] = {}
    for old in entries:
        letters = unicodedata.normalize("NFKD", old).encode("ascii", "ignore").decode().lower()
        name = plain = re.sub(r"[^a-z0-9]+", "-", letters).strip("-")[:28] or "server"
        number = 1
        while name in (*_TAKEN, *names.values()):
            name = f"{plain}-{(number := number + 1)}"
        names[old] = name
    return names


def _agreed(path: Path, servers: int) -> bool:
    question = (
        f"Replace {count(servers, 'server')} in {path} with Equerry's relay, and let {_CLIENT} use "
        "them behind the gate? A backup is kept. [y/N]"
    )
    return output.interactive() and (output.ask(question) or "").lower() in ("y", "yes")
