"""The little of the config that the tray needs even while the daemon is stopped."""

import tomllib
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from assistant.client import Home
from capabilities import hours


class Settings(NamedTuple):
    terminal: str | list[str] = ""
    quiet_hours: str = ""
    timezone: str = ""

    def quiet(self) -> bool:
        with suppress(ValueError, KeyError, OSError):
            now = datetime.now(UTC).astimezone(ZoneInfo(self.timezone) if self.timezone else None)
            return hours.quiet_until(self.quiet_hours, now) is not None
        return False


def read(home: Home) -> Settings:
    """A broken file gives the defaults: the terminal that opens will say what is wrong with it."""
    try:
        config = tomllib.loads(home.config.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError):
        return Settings()
    desktop: Any = config.get("desktop")
    if not isinstance(desktop, dict):
        desktop = {}
    terminal = desktop.get("terminal", "")
    return Settings(
        list(map(str, terminal)) if isinstance(terminal, list) else str(terminal),
        str(desktop.get("quiet_hours", "")),
        str(config.get("timezone", "")),
    )
