"""Decrypts a backup into an empty folder."""

import gzip
import io
import os
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from pydantic import ValidationError

from assistant.backup.contents import CONFIG, JOURNAL, MANIFEST, MEMORIES, UNDO_STORE, Manifest
from assistant.backup.sealing import Opener, damaged

_PLACES = (
    *(f"config/{name}" for name in CONFIG),
    *(f"data/{name}" for name in UNDO_STORE),
    JOURNAL,
    MEMORIES,
)
_LONGEST_MANIFEST = 100_000_000


def unpack(file: BinaryIO, passphrase: str, folder: Path) -> Manifest:
    """Returns only if the whole file is authentic."""
    plain = io.BufferedReader(Opener(file, passphrase))
    try:
        with (
            gzip.GzipFile(fileobj=plain) as packed,
            tarfile.open(fileobj=packed, mode="r|", bufsize=1 << 16) as tar,
        ):
            manifest = _manifest(tar)
            _extract(tar, folder)
            while packed.read(1 << 16):
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValidationError):
        raise damaged() from None
    if not (folder / JOURNAL).is_file():
        raise damaged()
    return manifest


def _manifest(tar: tarfile.TarFile) -> Manifest:
    first = tar.next()
    if not (
        first and first.name == MANIFEST and first.isreg() and (text := tar.extractfile(first))
    ):
        raise damaged()
    return Manifest.model_validate_json(text.read(_LONGEST_MANIFEST))


def _extract(tar: tarfile.TarFile, folder: Path) -> None:
    """The trash holds links to anywhere and folders of any mode, which tarfile's filters refuse.

    So links are made last, and only in folders that are really here.
    """
    later: list[tuple[Path, tarfile.TarInfo]] = []
    while member := tar.next():
        name = PurePosixPath(member.name)
        if ".." in name.parts or not any(map(name.is_relative_to, _PLACES)):
            raise damaged()
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if member.isreg() and (content := tar.extractfile(member)):
            with path.open("xb") as copy:
                shutil.copyfileobj(content, copy)
            _finish(path, member)
        elif member.isdir():
            path.mkdir(exist_ok=True)
            later.append((path, member))
        elif member.issym() and name.parent.is_relative_to(f"data/{UNDO_STORE[1]}"):
            later.append((path, member))
        else:
            raise damaged()
    for path, member in later:
        if member.issym():
            path.symlink_to(member.linkname)
    for path, member in reversed(later):
        if member.isdir():
            _finish(path, member)


def _finish(path: Path, member: tarfile.TarInfo) -> None:
    # The undo store is pruned by age.
    os.utime(path, (member.mtime, member.mtime))
    # What was linked from a read-only place has to be movable and editable here.
    path.chmod(member.mode & 0o777 | 0o600 * member.name.startswith("config/"))
