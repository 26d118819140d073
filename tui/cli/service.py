"""The commands that keep the daemon running from login on, and that show its log."""

import json
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from assistant.client import Home
from capabilities.errors import EquerryError
from capabilities.text import one_line
from capabilities.trace import Line
from launchd import managers
from launchd import service as system
from tui.cli import output

_LEVELS = ("info", "warning", "error", "critical")
_HEAD = ("time", "level", "source", "message", "traceback")
_FOLLOW_SECONDS = 0.5


@click.group()
def service() -> None:
    """Keep the daemon running from login on, with launchd or systemd."""


@service.command()
@click.option("--tray/--no-tray", default=True, help="Start the tray item at login too.")
@output.json_option
def install(tray: bool) -> None:
    """Install and start it. Run this again after changing EQUERRY_* or PATH."""
    _report(system.install(tray=tray))


@service.command()
@output.json_option
def uninstall() -> None:
    """Stop and remove it. Your data stays, and commands start the daemon as they need it."""
    had = system.status().installed
    said = "Removed. Nothing runs until a command needs it." if had else "It was not installed."
    output.answer(asdict(system.uninstall()), said)


@service.command()
@output.json_option
def status() -> None:
    """Say whether it is installed and running. This starts nothing."""
    _report(system.status())


@service.command("print")
@click.option("--format", type=click.Choice(list(managers.FORMATS)), help="Default: this system's.")
@output.json_option
def printed(format: str | None) -> None:
    """Write the plist or the unit to standard output."""
    manager = managers.of(Home.find(), name=format)
    if output.state.json:
        output.answer({"format": manager.name, "path": str(manager.path), "text": manager.text()})
    else:
        click.echo(manager.text(), nl=False)


def _report(found: system.Status) -> None:
    if not found.installed:
        lines = [Line("Not installed." + " `equerry service install` does that." * found.available)]
    else:
        state = f"Running, pid {found.pid}" if found.running else "Not running"
        lines = [
            Line(
                f"{state}. {found.manager} starts it at login"
                + ", with the tray" * found.tray
                + "."
            ),
            Line(found.path, "quiet"),
        ]
    lines += [Line(note, "heed") for note in (found.trouble, *found.notes) if note]
    output.answer(asdict(found), *lines)


@click.command()
@click.option("--limit", "-n", type=click.IntRange(1, 100_000), default=50, show_default=True)
@click.option("--level", type=click.Choice(_LEVELS[:3]), default="info", help="This and worse.")
@click.option("--follow", "-f", is_flag=True, help="Go on showing records until Ctrl-C.")
@output.json_option
def logs(limit: int, level: str, follow: bool) -> None:
    """Show the end of the daemon's log, oldest first. This starts nothing."""
    if follow and output.state.json:
        raise click.UsageError("--json prints one value, so it cannot follow. The file is JSON.")
    file, wanted = Home.find().log, _LEVELS[_LEVELS.index(level) :]
    older = sorted(file.parent.glob(f"{file.name}.[0-9]"), reverse=True)
    tail = _Tail(file)
    everything = (*(record for each in older for record in _Tail(each).read()), *tail.read())
    records = list(deque((each for each in everything if each["level"] in wanted), limit))
    lines = [line for record in records for line in _lines(record)]
    output.answer(records, *lines or [Line(f"Nothing like that is in {file}.", "quiet")])
    while follow:
        time.sleep(_FOLLOW_SECONDS)
        output.say(*(line for r in tail.read() if r["level"] in wanted for line in _lines(r)))


class _Tail:
    def __init__(self, file: Path) -> None:
        self._file, self._inode, self._offset = file, 0, 0

    def read(self) -> Iterator[dict[str, Any]]:
        """What has been added since the last time. A rotated file is begun again."""
        try:
            facts = self._file.stat()
            if facts.st_ino != self._inode or facts.st_size < self._offset:
                self._inode, self._offset = facts.st_ino, 0
            with self._file.open("rb") as file:
                file.seek(self._offset)
                lines, self._offset = file.read().splitlines(), file.tell()
        except FileNotFoundError:
            return
        except OSError as error:
            cause = f"Cannot read {self._file}: {error.strerror}."
            raise EquerryError("unavailable", f"{cause} Check its owner and mode.") from None
        yield from (_record(line.decode(errors="replace")) for line in lines if line.strip())


def _record(line: str) -> dict[str, Any]:
    """Python itself, and earlier versions, wrote plain lines."""
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line), dict) and record.keys() >= set(_HEAD[:4]):
            return record
    return {"time": None, "level": "error", "source": "stderr", "message": line}


def _lines(record: dict[str, Any]) -> Iterator[Line]:
    when = ""
    with suppress(TypeError, ValueError):
        when = f"{datetime.fromisoformat(record['time']).astimezone():%Y-%m-%d %H:%M:%S}"
    more = "".join(f" {name}={value}" for name, value in record.items() if name not in _HEAD)
    said = one_line(f"{record['source']}: {record['message']}{more}")
    yield Line(
        f"{when:19} {record['level']:8}{said}", "plain" if record["level"] == "info" else "bad"
    )
    for frame in str(record.get("traceback", "")).splitlines()[1:]:
        yield Line(f"{'':28}{frame}", "quiet")


COMMANDS = (service, logs)
