"""The command by which a host starts the relay, with no help from a shell or a PATH."""

import os
import re
import sys
from pathlib import Path

from tui.hosts.known import Entry

# Hosts strip their children's environment, and these select the daemon. All are paths.
_PATHS = (
    "EQUERRY_HOME",
    "EQUERRY_PASSPHRASE_FILE",
    "EQUERRY_MODELS",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
)
_BUS = "DBUS_SESSION_BUS_ADDRESS"
VARIABLES = (*_PATHS, _BUS)


def launch_entry(server: str, client: str) -> Entry:
    """`command`, `args` and, if any is needed, `env`. It holds no secret."""
    # A link stays a link: a virtual environment's Python knows its place by that.
    python = os.path.abspath(sys.executable)
    script = Path(python).with_name("equerry")
    installed = script.is_file() and os.access(script, os.X_OK)
    program, *start = [str(script)] if installed else [python, "-P", "-m", "tui"]
    entry: Entry = {"command": program, "args": [*start, "mcp", server, "--client", client]}
    if env := _environment():
        entry["env"] = env
    return entry


def _environment() -> dict[str, str]:
    env = {
        name: os.path.abspath(os.path.expanduser(given))
        for name in _PATHS
        if (given := os.environ.get(name))
    }
    # A daemon that the relay starts finds the Linux keyring through the session bus. Only the
    # per-user address outlasts this login; any other would override a good one tomorrow.
    lasting = re.match(r"unix:path=(/var)?/run/user/\d+/bus(?=[,;]|$)", os.environ.get(_BUS, ""))
    if lasting and "EQUERRY_PASSPHRASE_FILE" not in env:
        env[_BUS] = lasting[0]
    return env
