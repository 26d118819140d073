"""Finds the owner's terminal emulator, and opens it on one of our commands."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence

from assistant.client import Home
from capabilities.errors import EquerryError
from launchd.tray import settings

# What goes before the command. Any other emulator takes -e, as xterm does.
_FLAGS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("xdg-terminal-exec", "kitty", "foot", "footclient"), ()),
    **dict.fromkeys(("gnome-terminal", "ptyxis", "kgx"), ("--",)),
    **dict.fromkeys(("xfce4-terminal", "mate-terminal", "terminator"), ("-x",)),
    "wezterm": ("start", "--"),
}
# These take the whole command as one argument.
_JOINING = ("lxterminal", "qterminal", "tilix")
_OF_DESKTOP = {
    "gnome": ("ptyxis", "gnome-terminal", "kgx"),
    "x-cinnamon": ("gnome-terminal",),
    "kde": ("konsole",),
    "xfce": ("xfce4-terminal",),
    "mate": ("mate-terminal",),
    "lxqt": ("qterminal",),
    "lxde": ("lxterminal",),
    "sway": ("foot",),
}
_OTHERS = (
    *("x-terminal-emulator", "ghostty", "kitty", "alacritty", "wezterm", "foot", "konsole"),
    *("ptyxis", "gnome-terminal", "kgx", "xfce4-terminal", "mate-terminal", "terminator"),
    *("tilix", "qterminal", "lxterminal", "urxvt", "st", "xterm"),
)
# A window may belong to a process that was there before, which has none of our environment.
_PASSED_ON = (
    *("EQUERRY_HOME", "EQUERRY_PASSPHRASE_FILE", "EQUERRY_MODELS"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"),
)
_SHELL = 'exec "${SHELL:-/bin/sh}"'
# An emulator that fails later than this did open.
_OPENING_SECONDS = 5


def open_on(home: Home, arguments: Sequence[str]) -> None:
    """Blocks for as long as the emulator's process lasts, which may be until its window closes."""
    chosen = settings.read(home).terminal
    instead = (
        f"Name one as `terminal` under [desktop] in {home.config}, or run "
        f"`{shlex.join(['equerry', *arguments])}` yourself."
    )
    try:
        if sys.platform == "darwin":
            line = _on_macos(chosen, _script(home, command_for(arguments, os.environ)))
        else:
            line = line_for(chosen, command_for(arguments, os.environ), os.environ)
        if not line:
            raise EquerryError("not_found", f"No terminal emulator was found. {instead}")
        folder = next(filter(os.path.isdir, (os.path.expanduser("~"), "/")))
        began, nowhere = time.monotonic(), subprocess.DEVNULL
        status = subprocess.call(
            line, stdin=nowhere, stdout=nowhere, stderr=nowhere, cwd=folder, start_new_session=True
        )
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        which = f" {shlex.join(chosen) if isinstance(chosen, list) else chosen}".rstrip()
        raise EquerryError(
            "unavailable", f"The terminal{which} cannot be started ({cause}). {instead}"
        ) from None
    if status and time.monotonic() - began < _OPENING_SECONDS:
        raise EquerryError("unavailable", f"{line[0]} failed with status {status}. {instead}")


def command_for(arguments: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """What only prints, or fails, leaves the owner in a shell, where it can be read."""
    passed = (n for n in _PASSED_ON if env.get(n))
    variables = (f"{n}={os.path.abspath(os.path.expanduser(env[n]))}" for n in passed)
    closes = not arguments or arguments[0] in ("review", "resume")
    script = f'"$@" {"||" if closes else ";"} {_SHELL}'
    equerry = (sys.executable, "-P", "-m", "tui", *arguments)
    return ["/usr/bin/env", *variables, "/bin/sh", "-c", script, "equerry", *equerry]


def line_for(
    chosen: str | list[str], command: list[str], env: Mapping[str, str]
) -> list[str] | None:
    """A choice with arguments is used as it stands. A name alone gets the flag that it needs."""
    words = _words(chosen) or next(_installed(env), [])
    if not words:
        return None
    if words[1:]:
        return [*words, *command]
    name = os.path.basename(words[0])
    whole = [shlex.join(command)] if name in _JOINING else command
    return [*words, *_FLAGS.get(name, ("-e",)), *whole]


def _words(chosen: str | list[str]) -> list[str]:
    words = shlex.split(chosen) if isinstance(chosen, str) else chosen
    return [*map(os.path.expanduser, words[:1]), *words[1:]]


def _installed(env: Mapping[str, str]) -> Iterator[list[str]]:
    desktops = env.get("XDG_CURRENT_DESKTOP", "").lower().split(":")
    own = (name for desktop in desktops for name in _OF_DESKTOP.get(desktop, ()))
    for name in (*env.get("TERMINAL", "").split()[:1], "xdg-terminal-exec", *own, *_OTHERS):
        if name == "foot" and not env.get("WAYLAND_DISPLAY"):
            continue
        if found := shutil.which(name, path=env.get("PATH", os.defpath)):
            yield [found]


def _on_macos(chosen: str | list[str], script: str) -> list[str]:
    """With no choice, the script opens in whichever application the owner has for its type."""
    if isinstance(chosen, list) and chosen:
        return [*_words(chosen), script]
    return ["/usr/bin/open", *(["-a", str(chosen)] if chosen else []), script]


def _script(home: Home, command: list[str]) -> str:
    """A file that Terminal runs, so that no AppleScript is needed. It removes itself."""
    descriptor, path = tempfile.mkstemp(".command", "equerry-", home.run)
    with open(descriptor, "w", encoding="utf-8", errors="surrogateescape") as file:
        file.write(f'#!/bin/sh\nrm -f -- "$0"\nexec {shlex.join(command)}\n')
        os.fchmod(descriptor, 0o700)
    return path
