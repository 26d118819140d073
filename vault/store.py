"""The vault file: a line of header, then AES-256-GCM ciphertext that authenticates the header."""

import hmac
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import Field, ValidationError

from capabilities.clients import OutsideClient
from capabilities.errors import EquerryError
from capabilities.grants import Grant
from capabilities.pins import Pins
from capabilities.records import Record
from capabilities.standing import Standing
from vault import keys

_NONCE = 12


class _Header(Record):
    format: Literal[1] = 1
    unlock: Literal["keyring", "passphrase"]
    # Names the keyring entry, or salts the passphrase.
    salt: str = Field(pattern="^[0-9a-f]{32}$")


class _Contents(Record):
    # Other keys derive from this, not from the file's key, so they outlive a new passphrase.
    root: str
    secrets: dict[str, str] = {}
    grants: tuple[Grant, ...] = ()
    standing: tuple[Standing, ...] = ()
    clients: dict[str, OutsideClient] = {}
    pins: dict[str, Pins] = {}
    # The approval passphrase's salt and hash.
    passphrase: str | None = None


def _read(plain: bytes) -> _Contents:
    try:
        return _Contents.model_validate_json(plain)
    except ValidationError:
        raise EquerryError(
            "invalid_state", "A newer Equerry has written to this vault. Upgrade this one."
        ) from None


class Vault:
    """Every edit is on disk before it returns. One process at a time may have it open."""

    def __init__(self, path: Path, header: _Header, key: bytes, contents: _Contents) -> None:
        self._path = path
        self._header = header
        self._cipher = AESGCM(key)
        self._contents = contents

    @classmethod
    def open(
        cls, path: Path, passphrase_file: Path | None = None, fetch: keys.Fetch | None = None
    ) -> "Vault":
        """Unlock the vault, or create it: under the passphrase if given, else in the keyring."""
        if not path.exists():
            return cls._create(path, passphrase_file, _Contents(root=os.urandom(32).hex()))
        line, _, sealed = path.read_bytes().partition(b"\n")
        damaged = (
            f"{path} is damaged. Restore it from a backup, or move it away and add your "
            "sources again."
        )
        try:
            header = _Header.model_validate_json(line)
        except ValidationError:
            raise EquerryError("invalid_state", damaged) from None
        if header.unlock == "keyring":
            key = (fetch or keys.from_keyring)(header.salt, path)
        elif passphrase_file:
            key = keys.from_passphrase(passphrase_file, bytes.fromhex(header.salt))
            damaged = (
                f"The passphrase in {passphrase_file} does not open the vault. Check "
                f"EQUERRY_PASSPHRASE_FILE. If it is right, {damaged}"
            )
        else:
            raise EquerryError(
                "denied",
                "The vault is locked with a passphrase. Set EQUERRY_PASSPHRASE_FILE to the file "
                "that holds it.",
            )
        try:
            plain = AESGCM(key).decrypt(sealed[:_NONCE], sealed[_NONCE:], line)
        except (InvalidTag, ValueError):
            raise EquerryError("denied", damaged) from None
        return cls(path, header, key, _read(plain))

    @classmethod
    def adopt(cls, path: Path, passphrase_file: Path | None, exported: bytes) -> "Vault":
        """A vault with another's contents, under a new key of this machine."""
        return cls._create(path, passphrase_file, _read(exported))

    def export(self) -> bytes:
        """All that it holds, in the clear."""
        return self._contents.model_dump_json().encode()

    @classmethod
    def _create(cls, path: Path, passphrase_file: Path | None, contents: _Contents) -> "Vault":
        salt = os.urandom(16)
        if passphrase_file:
            header = _Header(unlock="passphrase", salt=salt.hex())
            key = keys.from_passphrase(passphrase_file, salt)
        else:
            header = _Header(unlock="keyring", salt=salt.hex())
            key = keys.create_in_keyring(header.salt)
        vault = cls(path, header, key, contents)
        vault._save()
        return vault

    @property
    def unlock(self) -> str:
        return self._header.unlock

    @property
    def grants(self) -> tuple[Grant, ...]:
        return self._contents.grants

    @property
    def standing(self) -> tuple[Standing, ...]:
        return self._contents.standing

    @property
    def clients(self) -> Mapping[str, OutsideClient]:
        return self._contents.clients

    @property
    def pins(self) -> Mapping[str, Pins]:
        return self._contents.pins

    @property
    def passphrase(self) -> str | None:
        return self._contents.passphrase

    def secret(self, name: str) -> str | None:
        return self._contents.secrets.get(name)

    def secrets(self) -> list[str]:
        return list(self._contents.secrets.values())

    def key_for(self, purpose: str) -> bytes:
        return hmac.digest(bytes.fromhex(self._contents.root), purpose.encode(), "sha256")

    def put(self, name: str, secret: str | None, grants: Iterable[Grant] = ()) -> None:
        """Replace the secret of a source or model, and every grant over it."""
        secrets = {key: value for key, value in self._contents.secrets.items() if key != name}
        if secret:
            secrets[name] = secret
        kept = (grant for grant in self.grants if grant.source != name)
        self._save(secrets=secrets, grants=(*kept, *grants))

    def regrant(self, grants: Iterable[Grant]) -> None:
        """Replace all the grants."""
        self._save(grants=tuple(grants))

    def renew(self, name: str, secret: str) -> None:
        """Replace a secret, and leave the grants."""
        self._save(secrets={**self._contents.secrets, name: secret})

    def set_standing(self, rules: Iterable[Standing]) -> None:
        self._save(standing=tuple(rules))

    def set_clients(self, clients: Mapping[str, OutsideClient]) -> None:
        self._save(clients=dict(clients))

    def set_pins(self, server: str, pins: Pins | None) -> None:
        self._save(pins={name: each for name, each in {**self.pins, server: pins}.items() if each})

    def set_passphrase(self, hashed: str | None) -> None:
        self._save(passphrase=hashed)

    def forget(self, name: str) -> None:
        self.set_standing(rule for rule in self.standing if name not in dict(rule.extent.sources))
        self.put(name, None)

    def _save(self, **edits: object) -> None:
        contents = self._contents.model_copy(update=edits)
        line = self._header.model_dump_json().encode()
        nonce = os.urandom(_NONCE)
        sealed = self._cipher.encrypt(nonce, contents.model_dump_json().encode(), line)
        draft = self._path.with_suffix(".new")
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(line + b"\n" + nonce + sealed)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path)
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        self._contents = contents
