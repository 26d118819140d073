"""Installs the daemon as a service of its user, and the tray as a login item.

Each function blocks, and raises EquerryError with the cause and the next step.
"""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from assistant.client import Home
from capabilities.errors import EquerryError
from launchd import lock, managers, ondemand
from launchd.managers import Manager

# In a folder with this name, uv and pipx keep environments that they delete when they please.
_CACHES = ("archive-v0", ".cache")


@dataclass(frozen=True)
class Status:
    manager: str
    # Whether the manager answers. In a container it does not.
    available: bool
    installed: bool
    # The manager runs the daemon. One that a command started does not count.
    running: bool
    pid: int | None
    path: str
    tray: bool
    # Why the daemon waits, or did not start.
    trouble: str | None
    notes: tuple[str, ...]


def text(format: str | None = None, env: Mapping[str, str] = os.environ) -> str:
    """The unit or the plist that `install` would write."""
    return managers.of(Home.find(env), env, format).text()


def status(env: Mapping[str, str] = os.environ) -> Status:
    """This starts nothing."""
    manager = managers.of(home := Home.find(env), env)
    said, pid, unreachable = lock.condition(home), lock.holder(home), _unreachable(manager)
    running = bool(said and said.manager and pid)
    notes = [unreachable] if unreachable else []
    if manager.installed:
        if not os.path.exists(manager.program):
            notes.append("Its program is gone. Run `equerry service install` again.")
        elif not manager.is_ours:
            notes.append(f"It runs another installation of Equerry, by {manager.program}.")
        if pid and not running:
            notes.append("A daemon runs outside it. Run `equerry daemon stop`, and then `start`.")
        notes += manager.advice()
    return Status(
        manager=manager.name,
        available=not unreachable,
        installed=manager.installed,
        running=running,
        pid=pid if running else None,
        path=str(manager.path),
        tray=manager.tray_path.exists(),
        trouble=said.trouble if said else None,
        notes=tuple(notes),
    )


def install(env: Mapping[str, str] = os.environ, *, tray: bool = True) -> Status:
    """Also starts it, in place of any daemon that runs. Doing it again renews the files."""
    manager = managers.of(home := Home.find(env), env)
    if unreachable := _unreachable(manager):
        raise EquerryError("unavailable", unreachable)
    if any(cache in Path(sys.prefix).parts for cache in _CACHES):
        raise EquerryError(
            "invalid_state",
            f"Equerry runs from a cache ({sys.prefix}), which a service cannot rely on. Install it "
            "with `pipx install` or `uv tool install` first.",
        )
    unit, item, was_installed = manager.text(), manager.tray_text(), manager.installed
    home.create()
    ondemand.stop_between_changes(home, env)
    try:
        _write(manager.path, unit)
        manager.enable()
        ondemand.order_start(home, manager)
    except EquerryError as error:
        if not was_installed:
            _remove(manager)
        advice = "Mend that, and run `equerry service install` again."
        raise EquerryError(error.code, f"{error.message} {advice}") from None
    _remove_tray(manager)
    if tray:
        _write(manager.tray_path, item)
    notes = [f"{name} may hold a password, so the service lacks it." for name in manager.withheld]
    try:
        ondemand.connect(env, ordered=True)
    except EquerryError as error:
        if not ((said := lock.condition(home)) and said.state == "waiting"):
            cause = f"The service is installed, but does not start. {error.message}"
            raise EquerryError(error.code, cause) from None
    if tray:
        try:
            manager.start_tray()
        except EquerryError as error:
            notes.append(f"The tray starts at the next login. {error.message}")
    found = status(env)
    return replace(found, notes=(*found.notes, *notes))


def uninstall(env: Mapping[str, str] = os.environ) -> Status:
    """Stops its daemon, and leaves all data. The next command starts one as before."""
    manager = managers.of(home := Home.find(env), env)
    if manager.installed:
        ondemand.stop_between_changes(home, env)
        _remove(manager)
    _remove_tray(manager)
    return status(env)


def _unreachable(manager: Manager) -> str | None:
    try:
        manager.reach()
    except EquerryError as error:
        return (
            f"There is no {manager.name} session for this user here: {error.message} Log in at the "
            "desktop, or have another supervisor run `equerry daemon run`."
        )
    return None


def _write(path: Path, content: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.new")
        draft.write_text(content, "utf-8")
        # launchd refuses a file that others can write to.
        draft.chmod(0o644)
        draft.replace(path)
    except OSError as error:
        raise _unwritable(path, error) from None


def _remove(manager: Manager) -> None:
    # With the manager out of reach, removing the file is enough for the next login.
    with suppress(EquerryError):
        manager.disable()
    _unlink(manager.path)
    manager.forget()


def _remove_tray(manager: Manager) -> None:
    if manager.tray_path.exists():
        with suppress(EquerryError):
            manager.stop_tray()
        _unlink(manager.tray_path)


def _unlink(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: Path, error: OSError) -> EquerryError:
    return EquerryError("unavailable", f"Cannot change {path}: {error.strerror}. Check its folder.")
