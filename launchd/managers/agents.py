"""launchd agents for the daemon and the menu bar."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from capabilities.errors import EquerryError
from launchd.managers.base import STOP_SECONDS, Manager

# `bootout` returns before launchd has let go of a label, and `bootstrap` fails until it has.
_RELEASE_SECONDS = 15


class Launchd(Manager):
    name = "launchd"
    _command = ("launchctl",)

    @property
    def path(self) -> Path:
        return self._user / "Library/LaunchAgents" / f"local.equerry{self._suffix}.plist"

    @property
    def tray_path(self) -> Path:
        return self.path.with_suffix(".tray.plist")

    @property
    def program(self) -> str:
        import plistlib
        from xml.parsers.expat import ExpatError

        with suppress(OSError, ValueError, LookupError, TypeError, ExpatError):
            return str(plistlib.loads(self.path.read_bytes())["ProgramArguments"][0])
        return ""

    def text(self) -> str:
        return self._plist(
            self.path,
            self._line("assistant", "--service=launchd"),
            # launchd never gives up. The daemon counts its crashes, and ends with 0 to stay down.
            KeepAlive={"SuccessfulExit": False},
            ThrottleInterval=10,
            ExitTimeOut=STOP_SECONDS,
            # For whatever Python says before the log is set up.
            StandardErrorPath=str(self._home.log),
        )

    def tray_text(self) -> str:
        return self._plist(self.tray_path, self._line("tui", "tray"), LimitLoadToSessionType="Aqua")

    def _plist(self, path: Path, line: list[str], **more: Any) -> str:
        import plistlib

        agent = {
            "Label": path.stem,
            "ProgramArguments": line,
            "EnvironmentVariables": self._variables(),
            "WorkingDirectory": "/",
            "RunAtLoad": True,
            # Any other kind has its processor time and its I/O throttled.
            "ProcessType": "Interactive",
        }
        return plistlib.dumps(agent | more, sort_keys=False).decode()

    def reach(self) -> None:
        self._order("print", _domain())

    def enable(self) -> None:
        self._order("enable", _target(self.path))

    def disable(self) -> None:
        """Removing the file does that. `launchctl disable` would outlast it."""

    def forget(self) -> None:
        """`stop` has unloaded it."""

    def start(self) -> None:
        self._start(self.path)

    def stop(self) -> None:
        self._unload(self.path)

    def start_tray(self) -> None:
        self._order("enable", _target(self.tray_path))
        self._start(self.tray_path)

    def stop_tray(self) -> None:
        self._unload(self.tray_path)

    def _start(self, path: Path) -> None:
        if self._is_loaded(path):
            self._order("kickstart", _target(path))
        else:
            self._order("bootstrap", _domain(), str(path))

    def _unload(self, path: Path) -> None:
        if not self._is_loaded(path):
            return
        # It fails with "in progress" if the process takes its time.
        with suppress(EquerryError):
            self._order("bootout", _target(path))
        deadline = time.monotonic() + STOP_SECONDS + _RELEASE_SECONDS
        while self._is_loaded(path):
            if time.monotonic() > deadline:
                raise EquerryError("unavailable", f"launchd does not unload {path}. Log out once.")
            time.sleep(0.2)

    def _is_loaded(self, path: Path) -> bool:
        try:
            self._order("print", _target(path))
        except EquerryError:
            return False
        return True


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _target(path: Path) -> str:
    return f"{_domain()}/{path.stem}"
