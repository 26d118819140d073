"""What launchd and systemd have in common: a name, an environment, and a program to order."""

import os
import re
import subprocess
import sys
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from assistant.client import Home
from capabilities.errors import EquerryError
from capabilities.text import one_line

# A started change gets 10 s to end, and each server 6.
STOP_SECONDS = 30
_ORDER_SECONDS = STOP_SECONDS + 10

_PATHS = (
    *("EQUERRY_HOME", "EQUERRY_PASSPHRASE_FILE", "EQUERRY_MODELS"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "HF_HOME"),
)
_PLAIN = ("PATH", "PYTHONPATH", "PYTHON_KEYRING_BACKEND", "TZ", "LANG", "no_proxy", "NO_PROXY")
_ADDRESSES = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "HF_ENDPOINT")
# Control characters, and bytes that are not UTF-8.
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


class Manager(ABC):
    """The service of one home. Each method that gives an order raises EquerryError if it fails."""

    name: ClassVar[str]
    _command: ClassVar[tuple[str, ...]]

    def __init__(self, home: Home, env: Mapping[str, str]) -> None:
        self._home, self._env = home, env
        self._user = Path(env.get("HOME") or "~").expanduser()
        # A second home, such as the demo's, must not order the first one's service about.
        usual = Home.find({"HOME": str(self._user)}).run == home.run
        self._suffix = "" if usual else f"-{zlib.crc32(os.fsencode(home.run)):08x}"

    @property
    @abstractmethod
    def path(self) -> Path: ...

    @property
    @abstractmethod
    def tray_path(self) -> Path: ...

    @property
    @abstractmethod
    def program(self) -> str:
        """The Python that the installed service runs, or "" if that cannot be read."""

    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def tray_text(self) -> str: ...

    @abstractmethod
    def reach(self) -> None:
        """Raises unless this user's manager answers."""

    @abstractmethod
    def enable(self) -> None:
        """Make it start at login, once its file is written."""

    @abstractmethod
    def disable(self) -> None: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None:
        """Until the next login or `start`."""

    @abstractmethod
    def start_tray(self) -> None: ...

    @abstractmethod
    def stop_tray(self) -> None: ...

    @abstractmethod
    def forget(self) -> None:
        """After its file has been removed."""

    def advice(self) -> list[str]:
        """What else the owner should know of it."""
        return []

    @property
    def installed(self) -> bool:
        return os.path.isfile(self.path)

    @property
    def is_ours(self) -> bool:
        """Whether it runs this installation of Equerry."""
        return os.path.dirname(self.program) == os.path.dirname(os.path.abspath(sys.executable))

    @property
    def withheld(self) -> list[str]:
        """The variables that are left out, as they may hold a password or a token."""
        return [name for name in _ADDRESSES if re.search("[@?]", self._env.get(name, ""))]

    def _variables(self) -> dict[str, str]:
        names = (name for name in (*_PATHS, *_PLAIN, *_ADDRESSES) if name not in self.withheld)
        given = {name: self._env[name] for name in names if self._env.get(name)}
        for name in given.keys() & _PATHS:
            given[name] = os.path.abspath(os.path.expanduser(given[name]))
        # The service works from the root folder, where a relative entry would mean something else.
        for name in given.keys() & {"PATH", "PYTHONPATH"}:
            given[name] = ":".join(dict.fromkeys(filter(os.path.isabs, given[name].split(":"))))
        return {name: _writable(value, name) for name, value in given.items() if value}

    def _line(self, module: str, *arguments: str) -> list[str]:
        # The link in the environment outlasts an upgrade. What it leads to may not.
        python = _writable(os.path.abspath(sys.executable), "The path of Equerry's Python")
        return [python, "-P", "-m", module, *arguments]

    def _order(self, *arguments: str) -> str:
        return self._run(*self._command, *arguments)

    def _run(self, *line: str) -> str:
        try:
            done = subprocess.run(
                line,
                env=self._env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_ORDER_SECONDS,
            )
        except subprocess.TimeoutExpired:
            cause = "it did not answer"
        except OSError as error:
            cause = str(error.strerror)
        else:
            if not done.returncode:
                return done.stdout
            cause = one_line(done.stderr.strip())[:300].rstrip(".") or f"status {done.returncode}"
        raise EquerryError("unavailable", f"`{' '.join(line)}` failed: {cause}.")


def _writable(value: str, what: str) -> str:
    if _UNWRITABLE.search(value):
        raise EquerryError(
            "invalid_argument",
            f"{what} has a control character or is not UTF-8, so a service's file cannot hold it. "
            "Give it a plainer name.",
        )
    return value
