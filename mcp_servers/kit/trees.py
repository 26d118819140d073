"""A folder with all that is in it: gone through, weighed or erased. No link is followed."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def below(path: Path | str) -> Iterator[os.DirEntry[str]]:
    """Everything in a folder, however deep, each folder before what it holds."""
    waiting = [str(path)] if stat.S_ISDIR(os.lstat(path).st_mode) else []
    while waiting:
        for entry in list(os.scandir(waiting.pop())):
            yield entry
            if entry.is_dir(follow_symlinks=False):
                waiting.append(entry.path)


def bulk(path: Path) -> int:
    """The bytes of a file, or of all that can be seen in a folder."""
    total = 0 if path.is_dir() else path.lstat().st_size
    with suppress(OSError):
        for entry in below(path):
            total += entry.is_file(follow_symlinks=False) and entry.stat().st_size
    return total


def erase(path: Path) -> None:
    """Delete something in Equerry's own folders for good, whatever modes it came with."""
    if not stat.S_ISDIR(os.lstat(path).st_mode):
        path.unlink()
        return
    path.chmod(0o700)
    waiting = [str(path)]
    while waiting:
        for entry in list(os.scandir(folder := waiting.pop())):
            if entry.is_dir(follow_symlinks=False):
                os.chmod(entry.path, 0o700)
                # Each folder is lifted to the top, as a tree can be deeper than a path is long.
                waiting.append(str(path / uuid.uuid4().hex))
                os.rename(entry.path, waiting[-1])
            else:
                os.unlink(entry.path)
        if folder != str(path):
            os.rmdir(folder)
    path.rmdir()
