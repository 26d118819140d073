"""Makes a backup ready to take over a home, and touches nothing that is there."""

import fcntl
import json
import os
import re
import sqlite3
import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import tomlkit

from assistant.backup import swapping
from assistant.backup.contents import JOURNAL, MEMORIES, Arrival
from assistant.backup.unpacking import unpack
from assistant.client import Home
from assistant.journal.schema import open_database
from capabilities.errors import EquerryError
from capabilities.moves import Move
from mcp_servers.kit import disk, room, trees
from vault import Vault


def stage(home: Home, file: Path, passphrase: str) -> Path:
    """Gives the folder that the daemon takes over when it next starts."""
    with _explained(home), file.open("rb") as sealed, _folder(home) as folder:
        manifest = unpack(sealed, passphrase, folder)
        try:
            open_database(folder / JOURNAL).close()
        except EquerryError as error:
            advice = "Nothing was restored. A newer Equerry may have made this backup."
            raise EquerryError(error.code, f"{advice} {error.message}") from None
        held, move = manifest.vault, _move(manifest.user_home)
        if move:
            held = held | {"grants": move.within(held.get("grants", []))}
            _repoint(folder / "config/config.toml", move)
            _relabel(folder, move)
        key_file = os.environ.get("EQUERRY_PASSPHRASE_FILE")
        exported = json.dumps(held).encode()
        Vault.adopt(folder / "data/vault", Path(key_file) if key_file else None, exported)
        kept = home.data / swapping.KEPT / f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%f}"
        arrival = Arrival(made=manifest.made, move=move, kept=str(kept))
        (folder / "data" / swapping.ARRIVAL).write_text(arrival.model_dump_json())
        disk.flush_disk(folder)
        if (ready := home.data / swapping.READY).exists():
            trees.erase(ready)
        return folder.rename(ready)


def _move(old: str) -> Move | None:
    """If the old home folder is here too, its files may well be the ones that are meant."""
    new = str(Path.home().resolve())
    return None if "/" in (old, new) or os.path.exists(old) else Move(old=old, new=new)


def _repoint(config: Path, move: Move) -> None:
    """The text is edited, so that comments stay. A broken file is the daemon's to report."""
    with suppress(FileNotFoundError, ValueError):
        text = config.read_bytes().decode("utf-8-sig")
        # TOML would have to escape these.
        if re.search(r"""["'\\]""", move.old + move.new):
            config.write_bytes(tomlkit.dumps(move.within(tomllib.loads(text))).encode())
        else:
            config.write_bytes(move.in_text(text).encode())


def _relabel(folder: Path, move: Move) -> None:
    """Grants and local-only marks reach a conversation or a memory by the paths that it drew on."""
    with closing(sqlite3.connect(folder / JOURNAL)) as db, db:
        db.create_function("moved", 1, move.within)
        db.execute("UPDATE OR IGNORE labels SET source = moved(source)")
        db.execute("UPDATE OR IGNORE local_sources SET name = moved(name)")
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        kept = json.loads((folder / MEMORIES).read_bytes())
        for memory in kept["memories"]:
            memory["origin"]["sources"] = move.within(memory["origin"]["sources"])
        (folder / MEMORIES).write_text(json.dumps(kept))


@contextmanager
def _folder(home: Home) -> Iterator[Path]:
    (folder := home.data / swapping.STAGING).mkdir(exist_ok=True, mode=0o700)
    held = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise EquerryError("already_done", "Another restore is at work. Let it end.") from None
        try:
            for left in folder.iterdir():
                trees.erase(left)
            yield folder
        except BaseException:
            trees.erase(folder)
            raise
    finally:
        os.close(held)


@contextmanager
def _explained(home: Home) -> Iterator[None]:
    try:
        with room.explained(home.data):
            yield
    except OSError as error:
        cause = f"{error.filename or 'The backup'}: {error.strerror}"
        raise EquerryError("unavailable", f"Nothing was restored. {cause}. Check that.") from None
