"""A systemd user unit for the daemon, and an XDG autostart entry for the tray."""

import getpass
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from capabilities.errors import EquerryError
from launchd.managers.base import STOP_SECONDS, Manager
from launchd.tray import instance

# For a program whose path cannot come first in a line.
_BY_SHELL = ("/bin/sh", "-c", 'exec "$0" "$@"')
_PROGRAM = "# Program: "

_UNIT = """\
# Written by `equerry service install`. For changes, use `systemctl --user edit`.
{program}

[Unit]
Description=Equerry, a personal assistant
# The daemon gives up sooner by itself. This is for when it cannot even be loaded.
StartLimitIntervalSec=3600
StartLimitBurst=10

[Service]
Type=exec
ExecStart={line}
WorkingDirectory=/
{variables}
Restart=on-failure
RestartSec=5
# The status with which it says that another try would not help.
RestartPreventExitStatus=78
# Only the daemon is told to stop, so that its servers can finish a change.
KillMode=mixed
TimeoutStopSec={stop}
# A command or a model that runs out of memory must not take the daemon with it.
OOMPolicy=continue
SyslogIdentifier=equerry

[Install]
WantedBy=default.target
"""

_ENTRY = """\
[Desktop Entry]
Type=Application
Name=Equerry
Comment=Shows Equerry's state and approvals in the tray
Exec={line}
Terminal=false
StartupNotify=false
"""


class Systemd(Manager):
    name = "systemd"
    _command = ("systemctl", "--user")

    @property
    def path(self) -> Path:
        return self._config / "systemd/user" / f"equerry{self._suffix}.service"

    @property
    def tray_path(self) -> Path:
        return self._config / "autostart" / f"equerry{self._suffix}-tray.desktop"

    @property
    def _config(self) -> Path:
        return Path(self._env.get("XDG_CONFIG_HOME") or self._user / ".config").absolute()

    @property
    def program(self) -> str:
        with suppress(OSError, ValueError):
            if found := re.search(f"^{_PROGRAM}(.+)$", self.path.read_text("utf-8"), re.MULTILINE):
                return found[1]
        return ""

    def text(self) -> str:
        line = self._line("assistant", "--service=systemd")
        program = line[0]
        if re.search(r"""["'\\]""", program):
            line = [*_BY_SHELL, *line]
        # The colon turns off the expansion of variables.
        line[0] = f":{line[0]}"
        variables = (f"Environment={_quoted(f'{k}={v}')}" for k, v in self._variables().items())
        return _UNIT.format(
            program=_PROGRAM + program,
            line=" ".join(map(_quoted, line)),
            variables="\n".join(variables),
            stop=STOP_SECONDS,
        )

    def tray_text(self) -> str:
        line = self._line("tui", "tray")
        line = [*_BY_SHELL, *line] if "=" in line[0] else line
        variables = [f"{name}={value}" for name, value in self._variables().items()]
        return _ENTRY.format(line=" ".join(map(_desktop_quoted, ["env", *variables, *line])))

    def reach(self) -> None:
        self._order("show", "--property=Version")

    def enable(self) -> None:
        self._order("daemon-reload")
        # By its path, as the manager may not have been told of this shell's XDG_CONFIG_HOME.
        self._order("enable", str(self.path))

    def disable(self) -> None:
        self._order("disable", self.path.name)

    def forget(self) -> None:
        (self.path.parent / "default.target.wants" / self.path.name).unlink(missing_ok=True)
        with suppress(EquerryError):
            self._order("daemon-reload")
            self._order("reset-failed", self.path.name)

    def start(self) -> None:
        # Starts that were asked for count towards the limit too.
        with suppress(EquerryError):
            self._order("reset-failed", self.path.name)
        self._order("start", self.path.name)

    def stop(self) -> None:
        self._order("stop", self.path.name)

    def start_tray(self) -> None:
        if self._env.get("DISPLAY") or self._env.get("WAYLAND_DISPLAY"):
            subprocess.Popen(
                self._line("tui", "tray"),
                env={**self._env, **self._variables()},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def stop_tray(self) -> None:
        instance.stop(self._home)

    def advice(self) -> list[str]:
        with suppress(EquerryError, KeyError, OSError):
            asked = "loginctl", "show-user", getpass.getuser(), "--property=Linger", "--value"
            if self._run(*asked).strip() == "no":
                return ["It stops when you log out. On a server, run `loginctl enable-linger`."]
        return []


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w/=:.+-]+", word, re.ASCII):
        return word
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%") + '"'


def _desktop_quoted(word: str) -> str:
    """An argument is quoted, and then the whole value has its backslashes doubled."""
    if re.fullmatch(r"[\w/=:.+-]+", word, re.ASCII):
        return word
    quoted = re.sub(r'["`$\\]', r"\\\g<0>", word)
    return '"' + quoted.replace("\\", "\\\\").replace("%", "%%") + '"'
