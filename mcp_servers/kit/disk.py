"""Touches the disk without following links, so that a link swapped in later leads nowhere.

Every path given here is absolute and was resolved when it was checked against the scope.
"""

import ctypes
import errno
import hashlib
import io
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from capabilities.errors import EquerryError
from capabilities.text import inert_name, size
from mcp_servers.kit import paths, room

MAX_FILE_BYTES = 50_000_000
DRAFT_PREFIX = ".equerry-draft-"

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Passing through a folder needs no right to list it.
_PASSAGE = _FOLDER | getattr(os, "O_PATH", getattr(os, "O_SEARCH", 0))
# Opening a named pipe must not wait for a writer.
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


ACCESS_ADVICE = (
    "Check the permissions; on macOS, also System Settings > Privacy & Security > Files & Folders."
)


@contextmanager
def explained(path: Path | None = None) -> Iterator[None]:
    """Turn the system's refusals into messages."""
    try:
        yield
    except OSError as error:
        name = inert_name(path or error.filename or "A file")[:500]
        if isinstance(error, FileNotFoundError):
            raise EquerryError("not_found", f"{name} does not exist. List its folder.") from None
        if isinstance(error, PermissionError):
            denied = f"The system denies access to {name}. {ACCESS_ADVICE}"
            raise EquerryError("denied", denied) from None
        if room.is_full(error):
            raise room.DiskFull.at(name) from None
        cause = error.strerror or "it holds something that cannot be copied"
        raise EquerryError("unavailable", f"{name}: {cause}. Put that right, and retry.") from None


def in_cloud(facts: os.stat_result) -> bool:
    """Whether macOS would download this on opening it: SF_DATALESS, in chflags(2)."""
    return bool(getattr(facts, "st_flags", 0) & 0x40000000)


@contextmanager
def parent(path: Path, *, create: bool = False) -> Iterator[int]:
    folder = os.open("/", _PASSAGE)
    try:
        for step in path.parent.parts[1:]:
            try:
                inner = os.open(step, _PASSAGE, dir_fd=folder)
            except FileNotFoundError:
                if not create:
                    raise
                os.mkdir(step, dir_fd=folder)
                inner = os.open(step, _PASSAGE, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)


def opened(path: Path) -> io.BufferedReader:
    with parent(path) as folder:
        facts = os.lstat(path.name or ".", dir_fd=folder)
        if in_cloud(facts) or (path.name.startswith(".") and path.suffix == ".icloud"):
            raise EquerryError(
                "unavailable", f"{path} is only in the cloud. Open it once, to download it."
            )
        descriptor = os.open(path.name or ".", _FILE, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise EquerryError("invalid_argument", f"{path} is not a file. List it, or name a file.")
    return open(descriptor, "rb")


def read(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    with opened(path) as file:
        if (length := os.fstat(file.fileno()).st_size) > limit:
            raise EquerryError(
                "too_large", f"{path} is {size(length)}, over the limit of {size(limit)}. Split it."
            )
        return file.read()


def version(path: Path) -> str | None:
    """A hash of what is at `path`: a file's bytes, a link's text, a whole tree. None if absent."""
    try:
        with parent(path) as folder:
            return _version(folder, path.name)
    except FileNotFoundError:
        return None
    except OSError as error:
        if error.errno in (errno.ENOTDIR, errno.ELOOP):
            return "a link or a file stands where a folder was"
        raise


def _version(folder: int, name: str) -> str:
    facts = os.lstat(name, dir_fd=folder)
    mode = facts.st_mode
    if in_cloud(facts):
        return f"cloud:{facts.st_size}:{facts.st_mtime_ns}"
    if stat.S_ISLNK(mode):
        return "link:" + hashlib.sha256(os.fsencode(os.readlink(name, dir_fd=folder))).hexdigest()
    if stat.S_ISREG(mode):
        with open(os.open(name, _FILE, dir_fd=folder), "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    if not stat.S_ISDIR(mode):
        return "special"
    inner = os.open(name, _FOLDER, dir_fd=folder)
    try:
        listing = [(child, _version(inner, child)) for child in sorted(os.listdir(inner))]
    finally:
        os.close(inner)
    return "tree:" + hashlib.sha256(ascii(listing).encode()).hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[tuple[int, str]]:
    """Gives a folder and a name to create there, which then takes the path's place in one step."""
    draft = _draft(path)
    with parent(path, create=True) as folder:
        _remove(folder, draft)
        try:
            yield folder, draft
            os.rename(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            _remove(folder, draft)


def write(path: Path, data: bytes, mode: int | None = None) -> None:
    """Replace or create a file in one step, keeping its mode."""
    write_from(path, io.BytesIO(data), mode)
    with parent(path) as folder:
        flush(folder)


def write_from(
    path: Path,
    content: BinaryIO,
    mode: int | None,
    modified: int | None = None,
    *,
    durable: bool = True,
) -> None:
    """Like `write`, but the caller flushes the folder, and unless `durable` the file too."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with (
        replacing(path) as (folder, draft),
        open(os.open(draft, flags, 0o666, dir_fd=folder), "wb") as file,
    ):
        with suppress(FileNotFoundError):
            if stat.S_ISREG(os.lstat(path.name, dir_fd=folder).st_mode):
                _inherit(os.open(path.name, _FILE, dir_fd=folder), file.fileno())
        if mode is not None:
            os.fchmod(file.fileno(), mode)
        shutil.copyfileobj(content, file)
        file.flush()
        if modified is not None:
            os.utime(file.fileno(), ns=(modified, modified))
        if durable:
            os.fsync(file.fileno())


def set_mode(path: Path, mode: int) -> None:
    with parent(path) as folder:
        facts = os.lstat(path.name, dir_fd=folder)
        if stat.S_IMODE(facts.st_mode) != mode and not stat.S_ISLNK(facts.st_mode):
            os.chmod(path.name, mode, dir_fd=folder, follow_symlinks=False)


def _inherit(old: int, new: int) -> None:
    """Give a file the mode, owner, tags and access list of the one it replaces; close that one."""
    try:
        facts = os.fstat(old)
        with suppress(PermissionError):
            os.fchown(new, facts.st_uid, facts.st_gid)
        if sys.platform == "linux":
            with suppress(OSError):
                for name in os.listxattr(old):
                    with suppress(OSError):
                        os.setxattr(new, name, os.getxattr(old, name))
        elif sys.platform == "darwin":
            # copyfile(3): COPYFILE_ACL | COPYFILE_XATTR.
            ctypes.CDLL(None).fcopyfile(old, new, None, 1 | 4)
        os.fchmod(new, stat.S_IMODE(facts.st_mode))
    finally:
        os.close(old)


def require_usable(folder: Path) -> None:
    """Raises unless a granted folder or file is there to be read."""
    # It was resolved when it was added, so a link on its path came later.
    if not paths.is_resolved(folder):
        raise EquerryError(
            "denied", f"{folder} now leads elsewhere through a link. Remove it, or add it again."
        )
    with explained(folder):
        if not folder.exists():
            raise EquerryError("not_found", f"{folder} is missing. Connect its disk, or remove it.")
        if folder.is_dir():
            os.scandir(folder).close()


def move(origin: Path, destination: Path, *, durable: bool = True) -> None:
    """Move anything, across disks too. The caller has seen that the destination is free."""
    with parent(origin) as old, parent(destination, create=True) as new:
        try:
            os.rename(origin.name, destination.name, src_dir_fd=old, dst_dir_fd=new)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            draft, sign = _draft(destination), _sign(destination)
            try:
                _copy(origin, destination.with_name(draft))
                os.close(os.open(sign, os.O_CREAT | os.O_NOFOLLOW, 0o600, dir_fd=new))
                os.rename(draft, destination.name, src_dir_fd=new, dst_dir_fd=new)
            finally:
                _remove(new, draft)
            flush(new)
            _withdraw(old, origin)
            _remove(new, sign)
        if durable:
            flush(new)
            flush(old)


def abandon_move(origin: Path, destination: Path, content: str | None) -> None:
    """A move across disks that was cut short leaves `content` at both ends. Drop our copy."""
    with suppress(OSError), parent(destination) as folder:
        os.lstat(_sign(destination), dir_fd=folder)
        if version(origin) == version(destination) == content:
            _withdraw(folder, destination)


def _withdraw(folder: int, path: Path) -> None:
    """Delete a whole tree, so that no half of it is ever seen under its name."""
    _remove(folder, _draft(path))
    os.rename(path.name, _draft(path), src_dir_fd=folder, dst_dir_fd=folder)
    _remove(folder, _draft(path))


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError), parent(folder) as above:
        os.rmdir(folder.name, dir_fd=above)


def discard_draft(path: Path) -> None:
    with suppress(OSError), parent(path) as folder:
        _remove(folder, _sign(path))
        _remove(folder, _draft(path))


def _sign(path: Path) -> str:
    """While this stands beside a path, what is there is our copy, and not one the owner made."""
    return f"{_draft(path)}-copied"


def _draft(path: Path) -> str:
    """The same name each time, so that a crash's leftovers can be found."""
    return DRAFT_PREFIX + hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]


def _copy(origin: Path, destination: Path) -> None:
    """`copytree` would go on after a failure, and not tell its cause."""
    if stat.S_ISDIR(os.lstat(origin).st_mode):
        destination.mkdir()
        for name in os.listdir(origin):
            _copy(origin / name, destination / name)
        shutil.copystat(origin, destination)
        return
    shutil.copy2(origin, destination, follow_symlinks=False)
    if not os.path.islink(destination):
        with open(destination, "rb") as file:
            os.fsync(file.fileno())


def _remove(folder: int, name: str) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            shutil.rmtree(name, dir_fd=folder)
        else:
            os.unlink(name, dir_fd=folder)


def flush(folder: int) -> None:
    # Some network and removable disks cannot flush a folder; the change is made all the same.
    with suppress(OSError):
        readable = os.open(".", _FOLDER, dir_fd=folder)
        try:
            os.fsync(readable)
        finally:
            os.close(readable)


def flush_disk(folder: Path | str) -> None:
    """Flush a whole disk, which is far quicker than flushing thousands of files."""
    if sys.platform != "linux":
        os.sync()
        return
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            ctypes.CDLL(None).syncfs(descriptor)
        finally:
            os.close(descriptor)
