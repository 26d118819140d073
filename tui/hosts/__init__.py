"""The programs that launch MCP servers, and how to edit their config files without loss."""

from tui.hosts.known import HOSTS, Host, default_path, installed
from tui.hosts.launch import launch_entry
from tui.hosts.merging import Merge, plan, replace_servers, servers_in, snippet

__all__ = [
    "HOSTS",
    "Host",
    "Merge",
    "default_path",
    "installed",
    "launch_entry",
    "plan",
    "replace_servers",
    "servers_in",
    "snippet",
]
