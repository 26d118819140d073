"""The commands that make a backup and restore one."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from assistant.client import Home
from capabilities.errors import EquerryError
from capabilities.text import count, one_line, size, some
from capabilities.trace import Line
from launchd import ondemand
from tui.cli import output

_WHAT = "The backup's passphrase"
_FILE = click.Path(path_type=Path)
_from_stdin = click.option("--passphrase-stdin", is_flag=True, help="Read it from standard input.")


@click.command()
@click.argument("file", type=_FILE)
@_from_stdin
@click.option("--force", is_flag=True, help="Replace FILE, once the new backup is whole.")
@output.json_option
def backup(file: Path, passphrase_stdin: bool, force: bool) -> None:
    """Write config, vault, journal, memory and undo store to one encrypted file.

    The passphrase is asked for. With no terminal it is read from standard input, or else from
    EQUERRY_PASSPHRASE_FILE.
    """
    path = file.expanduser().absolute()
    if path.exists() and not force and path.is_file():
        raise EquerryError("already_done", f"{path} exists. Choose another name, or pass --force.")
    passphrase, whose = _passphrase(passphrase_stdin, twice=True)
    client = ondemand.connect()
    made = client.post("backup", path=str(path), passphrase=passphrase, replace=force)
    lines = [
        Line(f"Wrote {made['path']} ({size(made['bytes'])}).", "good"),
        Line(f"It holds your passwords, and only {whose} opens it. Keep a copy of that elsewhere."),
    ]
    if made["left_out"]:
        lines.append(Line(f"Left out, as it cannot be read: {some(made['left_out'])}", "heed"))
    output.answer(made, *lines)


@click.command()
@click.argument("file", type=_FILE)
@_from_stdin
@click.option("--yes", is_flag=True, help="Do not ask before replacing what is here.")
@output.json_option
def restore(file: Path, passphrase_stdin: bool, yes: bool) -> None:
    """Bring a backup back, here or on a new machine. What it replaces is kept.

    Whatever was waiting or under way in it is called off, and its standing approvals end, so that
    nothing happens twice.
    """
    home, path = Home.find(), file.expanduser().absolute()
    if not path.is_file():
        raise EquerryError("not_found", f"There is no file {path}. Check its name.")
    passphrase, _ = _passphrase(passphrase_stdin, twice=False)
    if (home.data / "vault").exists():
        _require_consent(home, yes)
    ready = _staged(path, passphrase)
    try:
        ondemand.stop_between_changes(home)
    except BaseException:
        # Or the next start, whenever that is, would carry it out.
        with suppress(OSError):
            shutil.rmtree(ready.rename(ready.with_suffix(".done")))
        raise
    try:
        done = ondemand.connect().get("restore")
    except EquerryError as error:
        cause = "The backup is restored as soon as the daemon can start."
        raise EquerryError(error.code, f"{cause} {error.message}") from None
    output.answer(done, *_told(done))


def _passphrase(from_stdin: bool, *, twice: bool) -> tuple[str, str]:
    """Also says which it is."""
    if sys.stdin.isatty():
        typed = click.prompt(_WHAT, hide_input=True, confirmation_prompt=twice, err=True)
        return str(typed), "its passphrase"
    if from_stdin or not (file := os.environ.get("EQUERRY_PASSPHRASE_FILE")):
        return output.secret(_WHAT, True, "--passphrase-stdin"), "its passphrase"
    try:
        text = Path(file).expanduser().read_bytes().decode("utf-8-sig", "replace")
    except OSError as error:
        cause = f"Cannot read the passphrase file {file}: {error.strerror}."
        raise EquerryError("unavailable", f"{cause} Pass --passphrase-stdin.") from None
    return text.rstrip("\r\n"), f"the passphrase in {file}"


def _require_consent(home: Home, yes: bool) -> None:
    if not yes:
        question = "This replaces the config, vault and history here, which are kept aside."
        answer = output.ask(f"{question} Go on? [y/N]") if sys.stdin.isatty() else None
        if (answer or "").lower() not in ("y", "yes"):
            raise EquerryError("denied", f"Nothing was restored. {question} Pass --yes to agree.")
    try:
        client = ondemand.connect()
    except EquerryError:
        # That may be the very reason for the restore.
        return
    # An old backup brings back old grants, and perhaps no approval passphrase.
    client.post("passphrase", "check")


def _staged(path: Path, passphrase: str) -> Path:
    done = subprocess.run(
        [sys.executable, "-P", "-m", "assistant.backup"],
        input=json.dumps({"path": str(path), "passphrase": passphrase}),
        stdout=subprocess.PIPE,
        text=True,
    )
    if done.returncode:
        raise EquerryError("unavailable", "Nothing was restored, as that was cut short. Try again.")
    if "error" in (said := json.loads(done.stdout)):
        raise EquerryError.from_json(said["error"])
    return Path(said["ready"])


def _told(done: dict[str, Any]) -> list[Line]:
    made = datetime.fromisoformat(done["made"]).astimezone()
    lines = [Line(f"Restored the backup of {made:%Y-%m-%d %H:%M}.", "good")]
    if move := done["move"]:
        lines.append(Line(f"What was under {move['old']} is now looked for under {move['new']}."))
    for key, noun, fate in (
        ("cancelled", "waiting change", "Cancelled"),
        ("aborted", "unfinished job", "Stopped"),
    ):
        if ids := done[key]:
            said = f"{fate} {count(len(ids), noun)}, which the old daemon may have seen to"
            lines.append(Line(f"{said}: {some(ids)}.", "heed"))
    for id in done["unknown"]:
        lines.append(Line(f"Change {id} was under way. See `equerry settle {id}`.", "heed"))
    for key, heading in (
        ("standing", "These standing approvals have ended:"),
        ("skipped", "These scheduled jobs fell due since, and are not made up for:"),
    ):
        if done[key]:
            lines += [Line(heading, "heed"), *(Line(f"  {one_line(each)}") for each in done[key])]
    if done["missing"]:
        lines.append(Line(f"Not on this machine yet: {some(done['missing'])}.", "heed"))
    if done["kept"]:
        lines.append(Line(f"What was here is in {done['kept']}. Delete that when you are content."))
    return [*lines, Line("Check `equerry grants` and `equerry doctor`, and stop any other copy.")]


COMMANDS = (backup, restore)
