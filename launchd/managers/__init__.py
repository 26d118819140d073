"""The system's service managers, behind one interface."""

import os
import sys
from collections.abc import Mapping

from assistant.client import Home
from launchd.managers.agents import Launchd
from launchd.managers.base import Manager
from launchd.managers.systemd import Systemd

FORMATS: dict[str, type[Manager]] = {"launchd": Launchd, "systemd": Systemd}
NATIVE = "launchd" if sys.platform == "darwin" else "systemd"


def of(home: Home, env: Mapping[str, str] = os.environ, name: str | None = None) -> Manager:
    return FORMATS[name or NATIVE](home, env)


__all__ = ["FORMATS", "Manager", "of"]
