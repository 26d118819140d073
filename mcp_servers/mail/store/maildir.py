"""A Maildir on this machine. A key is a file's path in its folder, so it changes with the flags.

Both usual layouts are read: Maildir++ (`.Work.Taxes`), and nested folders (`Work/Taxes`).
"""

import os
import re
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from imapclient import imap_utf7

from capabilities.errors import EquerryError
from mcp_servers.kit import room
from mcp_servers.mail.store import base, roles
from mcp_servers.mail.store.base import Fetched, Listed, Listing, Refused, Store
from mcp_servers.mail.store.roles import Folder

_LETTERS = {base.SEEN: "S", base.FLAGGED: "F", base.ANSWERED: "R", base.DRAFT: "D"}
_NAME = re.compile(r"(.*?)(?:([:;!])2,([A-Za-z]*))?", re.DOTALL)
_DELIVERED = re.compile(r"\d{9,10}(?!\d)")
_HEAD_BYTES = 256_000
_BOXES = ("cur", "new", "tmp")
# A folder changed this recently could change again without its time showing it.
_SETTLED_NANOSECONDS = 2_000_000_000


class Maildir(Store):
    def __init__(self, root: str) -> None:
        self._root = Path(root)
        self._paths: dict[str, Path] = {}

    def folders(self) -> list[Folder]:
        with self._explained():
            found = dict(self._find(self._root, 0)) if self._root.is_dir() else {}
        if not found:
            raise EquerryError(
                "not_found",
                f"{self._root} is not a Maildir: neither it nor a folder in it has `cur` or `new`. "
                "Check the path, and that its disk is there.",
            )
        self._paths = found
        return roles.assigned(dict.fromkeys(sorted(found)))

    def stamps(self) -> list[list[int]]:
        """Differs once any known folder has changed. Another thread may ask."""
        return [_stamp(path) for path in self._paths.values()]

    def listing(self, folder: str, state: str | None, *, thorough: bool) -> Listing | None:
        stamp = _stamp(path := self._path(folder))
        if str(stamp) == state:
            return None
        settled = time.time_ns() - max(stamp) > _SETTLED_NANOSECONDS
        return Listing(str(stamp) if settled else "", self._listed(path), whole=True)

    def fetch(self, folder: str, keys: Sequence[str]) -> Iterator[Fetched]:
        for key in keys:
            with self._explained(), suppress(FileNotFoundError):
                arrived = datetime.fromtimestamp(self._file(folder, key).stat().st_mtime, UTC)
                if (content := self.whole(folder, key)) is not None:
                    yield Fetched(key, content, arrived)

    def whole(self, folder: str, key: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError):
            if self._file(folder, key).stat().st_size > base.MAX_MESSAGE_BYTES:
                raise base.too_large()
            return self._file(folder, key).read_bytes()
        return None

    def heads(self, folder: str, keys: Sequence[str]) -> dict[str, bytes]:
        found = {}
        for key in keys:
            with self._explained(), suppress(FileNotFoundError):
                with self._file(folder, key).open("rb") as file:
                    start = file.read(_HEAD_BYTES)
                blank = re.search(rb"\S\r?\n\r?\n", start)
                found[key] = start[: blank.end()] if blank else start
        return found

    def move(self, folder: str, keys: Sequence[str], to: str) -> dict[str, str]:
        with self._explained():
            moved = {k: self._file(folder, k).rename(self._new_file(to, k)) for k in keys}
        return {key: f"{file.parent.name}/{file.name}" for key, file in moved.items()}

    def copy(self, folder: str, keys: Sequence[str], to: str) -> None:
        with self._explained():
            for key in keys:
                self._deliver(self._file(folder, key).read_bytes(), self._new_file(to, key))

    def remove(self, folder: str, keys: Sequence[str]) -> None:
        with self._explained():
            for key in keys:
                self._file(folder, key).unlink()

    def mark(self, folder: str, keys: Sequence[str], flag: int, on: bool) -> None:
        with self._explained():
            for key in keys:
                file = self._file(folder, key)
                unique, separator, letters = _split(file.name)
                wanted = set(letters) - {_LETTERS[flag]} | set(_LETTERS[flag] * on)
                (cur := self._path(folder) / "cur").mkdir(exist_ok=True)
                file.rename(cur / f"{unique}{separator}2,{''.join(sorted(wanted))}")

    def append(self, folder: str, message: bytes, flags: int) -> None:
        letters = "".join(sorted(letter for bit, letter in _LETTERS.items() if flags & bit))
        with self._explained():
            file = self._new_file(folder, f"cur/{int(time.time())}:2,{letters}")
            self._deliver(message.replace(b"\r\n", b"\n"), file)

    def spelt(self, path: str) -> str:
        levels = path.split("/")
        if any(level in _BOXES or level.startswith(".") for level in levels) or (
            self._dotted() and "." in path
        ):
            raise EquerryError(
                "invalid_argument",
                "In this Maildir a folder's name cannot have that dot, or be cur, new or tmp. "
                "Choose another.",
            )
        return path

    def create(self, folder: str) -> None:
        with self._explained():
            self._furnish(self._new_path(folder))
        self.folders()

    def tidy(self, folder: str) -> None:
        if path := self._paths.get(folder):
            with suppress(OSError):
                self._furnish(path)
                for draft in (path / "tmp").glob("*.equerry*"):
                    draft.unlink()
        else:
            _clear(self._new_path(folder))

    def delete_if_empty(self, folder: str) -> None:
        path = self._path(folder)
        with self._explained():
            boxes = [path / box for box in _BOXES if (path / box).exists()]
            if any(map(os.listdir, boxes)) or any(n.startswith(f"{folder}/") for n in self._paths):
                return
            for box in boxes:
                box.rmdir()
        _clear(path)

    def _new_path(self, folder: str) -> Path:
        dotted = "." + imap_utf7.encode(folder.replace("/", ".")).decode()
        return self._root / (dotted if self._dotted() else self.spelt(folder))

    def _furnish(self, path: Path) -> None:
        for box in _BOXES:
            (path / box).mkdir(0o700, parents=True, exist_ok=True)
        if self._dotted() and path != self._root:
            (path / "maildirfolder").touch()

    def _find(self, path: Path, depth: int) -> Iterator[tuple[str, Path]]:
        if (path / "cur").is_dir() or (path / "new").is_dir():
            yield self._name(path), path
        for entry in os.scandir(path) if depth < 20 else ():
            if entry.name not in (*_BOXES, ".git") and entry.is_dir(follow_symlinks=False):
                with suppress(PermissionError):
                    yield from self._find(Path(entry.path), depth + 1)

    def _name(self, path: Path) -> str:
        name = os.fsencode(path.relative_to(self._root)).decode(errors="replace")
        if name == ".":
            return "INBOX"
        if name.startswith("."):
            name = name[1:].replace(".", "/")
        if re.search("&[A-Za-z0-9+,]*-", name) and name.isascii():
            with suppress(UnicodeError):
                name = imap_utf7.decode(name.encode())
        taken = name == "INBOX" and (self._root / "cur").is_dir()
        return f"{name}/" if taken else name

    def _dotted(self) -> bool:
        others = [path for path in self._paths.values() if path != self._root]
        return all(path.name.startswith(".") for path in others)

    def _listed(self, path: Path) -> Iterator[Listed]:
        # A file that goes from `new` to `cur` meanwhile is then seen twice, not never.
        for box in ("new", "cur"):
            with self._explained(), suppress(FileNotFoundError), os.scandir(path / box) as entries:
                for entry in entries:
                    letters = _split(entry.name)[2]
                    if entry.name[0] != "." and "T" not in letters and entry.is_file():
                        delivered = _DELIVERED.match(entry.name)
                        yield Listed(
                            f"{box}/{os.fsencode(entry.name).decode('latin-1')}",
                            int(delivered[0]) if delivered else 0,
                            sum(bit for bit, letter in _LETTERS.items() if letter in letters),
                        )

    def _path(self, folder: str) -> Path:
        if folder not in self._paths:
            raise Refused(f"{self._root} has no folder {folder} any more. Choose another.")
        return self._paths[folder]

    def _file(self, folder: str, key: str) -> Path:
        return self._path(folder) / os.fsdecode(key.encode("latin-1"))

    def _new_file(self, folder: str, like: str) -> Path:
        """A fresh name with the same flags. The old may hold a UID, which mbsync would trust."""
        box, _, name = like.partition("/")
        unique = _split(name)[0]
        (self._path(folder) / box).mkdir(exist_ok=True)
        delivered = _DELIVERED.match(unique)
        start = f"{delivered[0] if delivered else int(time.time())}.R{uuid.uuid4().hex}.equerry"
        return self._path(folder) / box / (start + name[len(unique) :])

    def _deliver(self, message: bytes, file: Path) -> None:
        draft = file.parents[1] / "tmp" / file.name
        draft.parent.mkdir(exist_ok=True)
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as written:
                written.write(message)
                written.flush()
                os.fsync(written.fileno())
            draft.rename(file)
        except OSError:
            draft.unlink(missing_ok=True)
            raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if room.is_full(error):
                raise Refused(room.DiskFull.at(self._root).message) from None
            raise Refused(
                f"{self._root} cannot be used ({error.strerror}). Check its permissions and disk."
            ) from None


def _clear(path: Path) -> None:
    """Another program's own files may remain, and with no `cur` they make no folder."""
    with suppress(OSError):
        (path / "tmp").rmdir()
    with suppress(OSError):
        (path / "maildirfolder").unlink(missing_ok=True)
        path.rmdir()


def _split(name: str) -> tuple[str, str, str]:
    """A file's unique name, what separates its flags from that, and their letters."""
    found = _NAME.fullmatch(name)
    assert found
    return found[1], found[2] or ":", found[3] or ""


def _stamp(path: Path) -> list[int]:
    stamps = [0]
    for box in ("cur", "new"):
        with suppress(OSError):
            stamps.append((path / box).stat().st_ctime_ns)
    return stamps
