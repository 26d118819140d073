"""Where each host keeps its MCP servers, and what it expects of an entry."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Entry = dict[str, Any]


@dataclass(frozen=True)
class Host:
    title: str
    # The top-level key that holds the servers.
    section: str
    syntax: Literal["json", "jsonc", "yaml"]
    has_shell: bool = True
    names_transport: bool = True

    def entry(self, name: str, launch: Entry) -> Entry:
        if self.syntax != "yaml":
            return {"type": "stdio", **launch} if self.names_transport else launch
        return {
            "enabled": True,
            "type": "stdio",
            "name": name,
            "description": "Equerry's tools, behind its approval gate",
            "cmd": launch["command"],
            "args": launch["args"],
            "envs": launch.get("env", {}),
            "timeout": 300,
        }


HOSTS = {
    "claude-desktop": Host(
        "Claude Desktop", "mcpServers", "json", has_shell=False, names_transport=False
    ),
    "claude-code": Host("Claude Code", "mcpServers", "json"),
    "cursor": Host("Cursor", "mcpServers", "jsonc"),
    "vscode": Host("VS Code", "servers", "jsonc"),
    "goose": Host("goose", "extensions", "yaml"),
}


def default_path(host: str) -> Path:
    """The file that holds the user's own servers, as opposed to one project's."""
    user = Path.home()
    config = _folder("XDG_CONFIG_HOME") or user / ".config"
    apps = user / "Library/Application Support" if sys.platform == "darwin" else config
    goose = _folder("GOOSE_PATH_ROOT")
    return {
        "claude-desktop": apps / "Claude/claude_desktop_config.json",
        "claude-code": (_folder("CLAUDE_CONFIG_DIR") or user) / ".claude.json",
        "cursor": user / ".cursor/mcp.json",
        "vscode": apps / "Code/User/mcp.json",
        "goose": (goose / "config" if goose else config / "goose") / "config.yaml",
    }[host]


def installed() -> list[str]:
    """Those that have left their config, or its folder, on this machine."""
    paths = {host: default_path(host) for host in HOSTS}
    return [
        host
        for host, path in paths.items()
        if os.path.exists(path) or (path.parent != Path.home() and os.path.isdir(path.parent))
    ]


def _folder(variable: str) -> Path | None:
    given = os.environ.get(variable)
    return Path(os.path.abspath(os.path.expanduser(given))) if given else None
