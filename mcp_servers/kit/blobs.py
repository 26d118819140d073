"""Bytes frozen by hash: what a preview showed is what gets written or sent."""

import hashlib
import io
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from capabilities.errors import EquerryError
from mcp_servers.kit import room


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Blobs:
    """Storing or opening a blob renews its age, by which the undo store is pruned."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)

    def put(self, data: bytes) -> str:
        """Store `data` durably and return its name. What is there already needs no room."""
        with suppress(EquerryError), self.open(name := digest(data)) as stored:
            os.fsync(stored.fileno())
            self._flush()
            return name
        return self.put_file(io.BytesIO(data))

    def put_file(self, file: BinaryIO, *, durable: bool = True) -> str:
        """Unless it is `durable`, a power cut can damage it, which is noticed on opening."""
        with room.explained(self._folder):
            return self._store(file, durable)

    def _store(self, file: BinaryIO, durable: bool) -> str:
        hashed = hashlib.sha256()
        descriptor, draft = tempfile.mkstemp(dir=self._folder)
        try:
            with open(descriptor, "wb") as copy:
                while chunk := file.read(1 << 20):
                    hashed.update(chunk)
                    copy.write(chunk)
                copy.flush()
                # What stands under this name may be the only copy of an old file, so it stays.
                with suppress(EquerryError):
                    if not durable:
                        self.open(hashed.hexdigest()).close()
                        return hashed.hexdigest()
                    os.fsync(descriptor)
            os.replace(draft, self._folder / hashed.hexdigest())
        finally:
            Path(draft).unlink(missing_ok=True)
        if durable:
            self._flush()
        return hashed.hexdigest()

    def _flush(self) -> None:
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def get(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def open(self, name: str) -> BinaryIO:
        path = self._folder / name
        if re.fullmatch("[0-9a-f]{64}", name) and path.exists():
            file = path.open("rb")
            if hashlib.file_digest(file, "sha256").hexdigest() == name:
                os.utime(path)
                file.seek(0)
                return file
            file.close()
        raise EquerryError(
            "not_found",
            "The content stored for this change is damaged, or has left the undo store, which has "
            "limits on age and size. Make a new change, or restore it from a backup.",
        )
