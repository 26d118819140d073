"""What the daemon says of itself in a file, for the times when it cannot be asked."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from assistant.client.home import Home

ROOT = str(Path(__file__).parents[2])
_PACKAGES = ("assistant", "capabilities", "mcp_servers", "vault")


class Condition(NamedTuple):
    """Only `failed` means anything once its process has gone."""

    state: Literal["starting", "waiting", "running", "failed"]
    pid: int
    # Where its code was loaded from, and that folder's `stamp` at the time.
    root: str
    stamp: str
    # The service manager that started it.
    manager: str | None = None
    # Why it waits or has failed: an error's JSON.
    error: dict[str, str] | None = None
    # The desktop may be showing the keyring's prompt.
    asking: bool = False
    # How often it has been told to look at the keyring again.
    looks: int = 0

    @classmethod
    def read(cls, home: Home) -> "Condition | None":
        with suppress(OSError, ValueError, TypeError, KeyError):
            said = json.loads(home.condition.read_bytes())
            return cls(**{name: said[name] for name in cls._fields if name in said})
        return None

    @property
    def trouble(self) -> str | None:
        """Why the daemon waits, or why the service has given up."""
        with suppress(OSError):
            if self.state != "failed":
                os.kill(self.pid, 0)
            return self.error["message"] if self.error else None
        return None

    def write(self, home: Home) -> None:
        # A full disk must not keep the daemon from starting.
        with suppress(OSError):
            draft = home.condition.with_suffix(".new")
            draft.write_text(json.dumps(self._asdict()))
            draft.replace(home.condition)


def stamp(root: str = ROOT) -> str:
    """Changes whenever the daemon's code in `root` is installed anew, edited or removed."""
    files = size = written = 0
    folders = [os.path.join(root, package) for package in _PACKAGES]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.name.endswith((".py", ".toml")) and entry.name[0] != ".":
                    facts = entry.stat()
                    files, size = files + 1, size + facts.st_size
                    written += facts.st_mtime_ns
                elif entry.name != "__pycache__" and entry.is_dir():
                    folders.append(entry.path)
    return f"{files}-{size}-{written}"
