"""Puts a staged backup in the place of what is there, which is kept.

The daemon does this as it starts, under its lock. Each step can be repeated, so a crash at any
point is finished by the next start.
"""

import errno
import fcntl
import os
import shutil
from contextlib import suppress
from pathlib import Path

from assistant.backup.contents import CONFIG, JOURNAL_COPY, Arrival
from assistant.client import Home
from capabilities.errors import EquerryError
from mcp_servers.kit import trees

# In the data folder, which no grant reaches. A restore's folder has these names in turn.
STAGING, READY, _BEGUN, _DONE = (f"restore.{s}" for s in ("staging", "ready", "begun", "done"))
KEPT = "replaced"
ARRIVAL = "restored.json"
_STAY = ("restore.", "daemon.log", KEPT, "models")


def finish(home: Home) -> None:
    begun = home.data / _BEGUN
    try:
        if (home.data / READY).exists() and not begun.exists():
            (home.data / READY).rename(begun)
        if begun.exists():
            _swap(home, begun)
            begun.rename(home.data / _DONE)
    except OSError as error:
        raise EquerryError(
            "unavailable",
            f"The restore is unfinished, and nothing is lost: {error.filename}: {error.strerror}. "
            "Mend that, and run `equerry daemon start`.",
        ) from None
    _clear_away(home)


def replaceable(home: Home) -> list[tuple[Path, str]]:
    """What a restore moves aside, each with its name in the kept folder."""
    config = [(home.config.with_name(name), f"config/{name}") for name in CONFIG]
    data = [(p, f"data/{p.name}") for p in home.data.iterdir() if not p.name.startswith(_STAY)]
    return [(path, name) for path, name in config + data if os.path.lexists(path)]


def _swap(home: Home, staged: Path) -> None:
    if not (cleared := staged / "cleared").exists():
        kept = Arrival.model_validate_json((staged / "data" / ARRIVAL).read_bytes()).kept
        for path, name in replaceable(home):
            _move(path, Path(kept, name))
        cleared.touch()
    for part, place in (("config", home.config.parent), ("data", home.data)):
        for path in list((staged / part).glob("*")):
            _move(path, place / path.name)


def _move(origin: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    # A copy to another disk gets its name only once it is whole.
    if not os.path.lexists(target):
        try:
            origin.rename(target)
            return
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
        if os.path.lexists(draft := target.with_name(f".{target.name}.part")):
            trees.erase(draft)
        if origin.is_dir() and not origin.is_symlink():
            shutil.copytree(origin, draft, symlinks=True)
        else:
            shutil.copy2(origin, draft, follow_symlinks=False)
        draft.rename(target)
    trees.erase(origin)


def _clear_away(home: Home) -> None:
    """Copies that a crash has left, where `forget` would not reach them."""
    for name in (_DONE, JOURNAL_COPY, STAGING):
        with suppress(OSError):
            held = os.open(home.data / name, os.O_RDONLY)
            try:
                # A restore that is at work has locked its folder.
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                trees.erase(home.data / name)
            finally:
                os.close(held)
