"""Writes a backup while the daemon goes on working."""

import asyncio
import gzip
import io
import json
import os
import sqlite3
import stat
import tarfile
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from assistant.backup.contents import (
    CONFIG,
    JOURNAL,
    JOURNAL_COPY,
    MANIFEST,
    MEMORIES,
    UNDO_STORE,
    Manifest,
)
from assistant.backup.sealing import Sealer
from assistant.client import Home
from assistant.journal import Journal
from assistant.passphrase import SHORTEST
from capabilities.errors import EquerryError
from mcp_servers.kit import room
from vault import Vault

# A change that takes longer is in the backup as begun.
_CHANGE_SECONDS = 10


@dataclass
class Made:
    path: str
    made: str
    bytes: int = 0
    files: int = 0
    # What could not be read.
    left_out: list[str] = field(default_factory=list)


async def make(
    home: Home, journal: Journal, vault: Vault, path: Path, passphrase: str, replace: bool
) -> Made:
    if len(passphrase) < SHORTEST:
        advice = f"Give the backup a passphrase of {SHORTEST} characters or more."
        raise EquerryError("invalid_argument", advice)
    # It also keeps `forget` from erasing what the snapshot names, and a second backup waiting.
    async with journal.reading:
        _require_place(home, path, replace)
        with suppress(TimeoutError):
            async with asyncio.timeout(_CHANGE_SECONDS):
                while journal.changes.with_status("started"):
                    await asyncio.sleep(0.05)
        with _explained(path):
            writer = _Writer(home, journal.path, vault)
            try:
                return await asyncio.to_thread(writer.write, path, passphrase)
            finally:
                writer.abandoned.set()


class _Writer:
    def __init__(self, home: Home, journal: Path, vault: Vault) -> None:
        """Takes the journal, the vault, the config and the memories as they are at this moment."""
        self._home = home
        self.abandoned = threading.Event()
        manifest = Manifest(
            made=datetime.now(UTC),
            user_home=str(Path.home().resolve()),
            vault=json.loads(vault.export()),
        )
        self._made = Made("", manifest.made.isoformat(timespec="seconds"))
        self._small = {MANIFEST: manifest.model_dump_json().encode()}
        files = {"config/config.toml": home.config, MEMORIES: home.data.parent / MEMORIES}
        for name, file in files.items():
            with suppress(FileNotFoundError):
                self._small[name] = file.read_bytes()
        self._db = sqlite3.connect(journal, isolation_level=None, check_same_thread=False)
        self._db.execute("BEGIN")
        self._db.execute("SELECT 1 FROM events LIMIT 1").fetchall()

    def write(self, path: Path, passphrase: str) -> Made:
        with closing(self._db), _drafted(path) as file:
            sealer = Sealer(file, passphrase)
            with (
                gzip.GzipFile(fileobj=sealer, mode="wb", compresslevel=1) as packed,
                tarfile.open(fileobj=packed, mode="w|", bufsize=1 << 16) as self._tar,
            ):
                self._fill()
            sealer.finish()
            self._made.path, self._made.bytes = str(path), file.tell()
        return self._made

    def _fill(self) -> None:
        for name, content in self._small.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o600
            member.mtime = int(datetime.now(UTC).timestamp())
            self._tar.addfile(member, io.BytesIO(content))
        copy = self._home.data / JOURNAL_COPY
        try:
            with room.explained(copy), closing(sqlite3.connect(copy)) as target:
                target.execute("PRAGMA journal_mode = OFF")
                self._db.backup(target)
            self._db.close()
            self._add(copy, JOURNAL, os.stat(copy))
        finally:
            copy.unlink(missing_ok=True)
        # These may be links into a dotfiles folder, which the new machine lacks.
        for name in CONFIG[1:]:
            self._add_tree(self._home.config.with_name(name), f"config/{name}", follow=True)
        for name in UNDO_STORE:
            self._add_tree(self._home.data / name, f"data/{name}", follow=False)

    def _add_tree(self, top: Path, name: str, *, follow: bool) -> None:
        waiting: list[tuple[Path, str, tuple[tuple[int, int], ...]]] = [(top, name, ())]
        while waiting:
            if self.abandoned.is_set():
                raise EquerryError("unavailable", "The daemon stopped. Make the backup again.")
            path, name, above = waiting.pop()
            try:
                facts = os.stat(path, follow_symlinks=follow or not above)
                if (place := (facts.st_dev, facts.st_ino)) in above:
                    continue
                inside = os.listdir(path) if stat.S_ISDIR(facts.st_mode) else []
                content = path.open("rb") if stat.S_ISREG(facts.st_mode) else None
            except FileNotFoundError:
                # It has been pruned, or an undo has taken it.
                continue
            except OSError:
                self._made.left_out.append(str(path))
                continue
            self._add(path, name, facts, content)
            waiting += ((path / each, f"{name}/{each}", (*above, place)) for each in inside)

    def _add(
        self, path: Path, name: str, facts: os.stat_result, content: BinaryIO | None = None
    ) -> None:
        member = tarfile.TarInfo(name)
        member.mode, member.mtime = stat.S_IMODE(facts.st_mode), int(facts.st_mtime)
        if stat.S_ISREG(facts.st_mode):
            with content or path.open("rb") as content:
                member.size = os.fstat(content.fileno()).st_size
                self._tar.addfile(member, content)
            self._made.files += 1
        elif stat.S_ISLNK(facts.st_mode):
            member.type, member.linkname = tarfile.SYMTYPE, os.readlink(path)
            self._tar.addfile(member)
        elif stat.S_ISDIR(facts.st_mode):
            member.type = tarfile.DIRTYPE
            self._tar.addfile(member)
        else:
            self._made.left_out.append(str(path))


def _require_place(home: Home, path: Path, replace: bool) -> None:
    ours = (home.data, home.run, *map(home.config.with_name, CONFIG), home.key_file)
    if not path.is_absolute() or any(path.resolve().is_relative_to(each) for each in ours):
        cause = "A backup needs a whole path, outside Equerry's own folders."
        raise EquerryError("invalid_argument", f"{cause} Choose another place.")
    if os.path.lexists(path) and not path.is_file():
        raise EquerryError("invalid_argument", f"{path} is not a file. Give a file's name.")
    if path.exists() and not replace:
        advice = "Choose another name, or pass --force."
        raise EquerryError("already_done", f"{path} exists already. {advice}")


@contextmanager
def _drafted(path: Path) -> Iterator[Any]:
    """An earlier backup of that name stays until the new one is whole."""
    descriptor, draft = tempfile.mkstemp(".part", ".equerry-", path.parent)
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        with room.explained(path):
            yield
    except OSError as error:
        cause = f"The backup could not be written to {path}: {error.strerror or error}."
        raise EquerryError("unavailable", f"{cause} Check that folder, and try again.") from None
