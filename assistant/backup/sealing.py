"""A backup's encryption: a line of header, then a Cobblestone-256 stream that authenticates it."""

import io
import os
import unicodedata
from typing import Any, BinaryIO, Literal

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from pydantic import Field, ValidationError

from capabilities.errors import EquerryError
from capabilities.records import Record

# scrypt's N is 2 to this power, which takes 128 MB.
COST = 17

_START = b'{"equerry_backup":'
_LONGEST_HEADER = 1000
_PIECE = 1 << 18


class _Header(Record):
    equerry_backup: Literal[1] = 1
    # The limit keeps a forged file from asking for more than 1 GB.
    cost: int = Field(ge=1, le=20)
    salt: str = Field(pattern="^[0-9a-f]{32}$")

    def key(self, passphrase: str) -> bytes:
        # Keyboards and systems differ in how they compose an accented letter.
        typed = unicodedata.normalize("NFC", passphrase).encode(errors="replace")
        return Scrypt(bytes.fromhex(self.salt), 32, n=2**self.cost, r=8, p=1).derive(typed)


class Sealer(io.RawIOBase):
    """Encrypts what is written to it. Without `finish`, the file is one that has been cut short."""

    def __init__(self, file: BinaryIO, passphrase: str) -> None:
        header = _Header(cost=COST, salt=os.urandom(16).hex())
        line = header.model_dump_json().encode() + b"\n"
        self._file, self._cipher = file, Cobblestone256Encryptor(header.key(passphrase), line)
        file.write(line)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._file.write(self._cipher.update(data))
        return len(data)

    def finish(self) -> None:
        self._file.write(self._cipher.finalize())


class Opener(io.RawIOBase):
    """Gives only authentic bytes. That none are missing is known only at its end."""

    def __init__(self, file: BinaryIO, passphrase: str) -> None:
        line = file.readline(_LONGEST_HEADER)
        if not line.startswith(_START):
            raise _refused("This file is not a backup of Equerry's. Check its name.")
        try:
            header = _Header.model_validate_json(line)
        except ValidationError:
            raise _refused(
                "This backup is damaged, or a newer Equerry made it. Upgrade, or try another copy."
            ) from None
        self._file, self._cipher = file, Cobblestone256Decryptor(header.key(passphrase), line)
        self._ready, self._ended = memoryview(b""), False
        try:
            # The stream begins with a salt and a commitment to the key.
            self._cipher.update(file.read(56))
        except InvalidTag:
            cause = "The passphrase is wrong, or the backup's first bytes are damaged."
            raise _refused(f"{cause} Try again.", "denied") from None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (self._ready or self._ended):
            piece = self._file.read(_PIECE)
            try:
                plain = self._cipher.update(piece) if piece else self._cipher.finalize()
            except InvalidTag:
                raise damaged() from None
            self._ready, self._ended = memoryview(plain), not piece
        length = min(len(buffer), len(self._ready))
        buffer[:length], self._ready = self._ready[:length], self._ready[length:]
        return length


def damaged() -> EquerryError:
    return _refused("This backup is cut short, damaged or altered. Try another copy.")


def _refused(
    words: str, code: Literal["denied", "invalid_argument"] = "invalid_argument"
) -> EquerryError:
    return EquerryError(code, f"Nothing was restored. {words}")
