"""A source or a model, as `GET /sources` gives it, in a few words."""

import os
import shlex
from typing import Any

from capabilities.text import count

View = dict[str, Any]

UNITS = {"folder": "file", "mail": "message", "calendar": "event"}


def name(view: View) -> str:
    return short_path(view["name"])


def short_path(path: str) -> str:
    home = os.path.expanduser("~").rstrip("/")
    return "~" + path.removeprefix(home) if home and f"{path}/".startswith(f"{home}/") else path


def state(view: View) -> str:
    """What it is doing, or what it holds."""
    match view["state"]:
        case "trouble":
            return str(view["trouble"])
        case "review":
            return "changed, and waits for your review"
        case "syncing":
            return f"{view['done']:,} of {count(view['total'], UNITS[view['kind']])}"
        case "paused":
            return "paused"
    if view["kind"] == "model":
        return f"{view['settings']['model']}, {'remote' if view['remote'] else 'on this machine'}"
    if view["kind"] == "server":
        return count(view["tools"], "tool")
    # Of the others, the total is that of the latest round only.
    if view["kind"] == "mail":
        return count(view["total"], "message")
    return str(view.get("holds") or "ready")


def facts(view: View) -> list[tuple[str, str]]:
    """Its settings, each with a label."""
    given = view["settings"]
    if view["kind"] == "model":
        lanes = " and ".join(view["lanes"])
        found = [
            ("Provider", " at ".join(filter(None, (given["provider"], given.get("url"))))),
            (
                "Used for",
                f"the {lanes} lane{'s' * (' ' in lanes)}" if lanes else "jobs that name it",
            ),
            ("Privacy", "What it reads leaves this machine" if view["remote"] else ""),
        ]
    else:
        command = given.get("command", "")
        found = [
            ("Address", given.get("address") or given.get("number", "")),
            (
                "Reads from",
                next(
                    (given[k] for k in ("imap", "maildir", "url", "ics", "path") if k in given), ""
                ),
            ),
            ("Searches with", given.get("search", "")),
            ("Pushes to", given.get("remote", "")),
            ("Tests with", given.get("test", "")),
            ("Sends by", given.get("smtp", "")),
            ("Runs", command if isinstance(command, str) else shlex.join(command)),
            ("Access", _access(view)),
            ("Privacy", "Local-only: never shown to a remote model" if view["local_only"] else ""),
        ]
    return [(label, value) for label, value in found if value]


def _access(view: View) -> str:
    access = dict(view["access"])
    commands = view["kind"] == "folder" and access.pop("shell", None)
    may = "Read, and propose changes" if "change" in access.values() else "Read only"
    return (may + "; run commands" * bool(commands)) * bool(access)


def signs_in(view: View) -> bool:
    given = view["settings"]
    return view["kind"] in ("mail", "calendar") and bool(given.keys() & {"imap", "smtp", "url"})
