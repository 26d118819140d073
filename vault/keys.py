"""Where the vault's key comes from: the OS keyring, or a passphrase."""

import base64
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from capabilities.errors import EquerryError

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

T = TypeVar("T")

# Given a keyring entry's name and the vault's path, gets the key.
Fetch = Callable[[str, Path], bytes]

SERVICE = "equerry"
# Long enough to answer a desktop's unlock prompt.
KEYRING_SECONDS = 20.0

PASSPHRASE_WAY = (
    "Unlock or install a keyring, or use a passphrase: put one in a file that only you can read, "
    "and set EQUERRY_PASSPHRASE_FILE to its path. `equerry setup --key-file` makes one for you."
)


class Shut(EquerryError):
    """The keyring is locked or, if `absent`, not there to be asked."""

    def __init__(self, cause: str, advice: str, absent: bool) -> None:
        super().__init__("unavailable", f"{cause}. {advice}")
        self.cause, self.absent = cause, absent


def from_passphrase(file: Path, salt: bytes) -> bytes:
    try:
        # An editor may add a byte order mark or a line end. Neither is part of the passphrase.
        passphrase = file.read_bytes().removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
    except OSError as error:
        raise EquerryError(
            "unavailable",
            f"Cannot read the passphrase file {file}: {error.strerror}. "
            "Point EQUERRY_PASSPHRASE_FILE at a readable file.",
        ) from None
    if not passphrase.strip():
        raise EquerryError(
            "invalid_argument", f"The passphrase file {file} is empty. Write a passphrase into it."
        )
    return Scrypt(salt=salt, length=32, n=2**16, r=8, p=1).derive(passphrase)


def create_in_keyring(entry: str) -> bytes:
    key = os.urandom(32)
    encoded = base64.b64encode(key).decode()

    def store(backend: "KeyringBackend") -> str | None:
        backend.set_password(SERVICE, entry, encoded)
        return backend.get_password(SERVICE, entry)

    if _answer(_in_thread(store), PASSPHRASE_WAY) != encoded:
        raise EquerryError(
            "unavailable", f"The keyring accepted the vault's key but lost it. {PASSPHRASE_WAY}"
        )
    return key


def from_keyring(entry: str, vault: Path) -> bytes:
    return decoded(request(entry), vault)


def request(entry: str) -> "Future[str | None]":
    """Ask for the key. If the keyring is locked, the desktop prompts for its password."""
    return _in_thread(lambda backend: backend.get_password(SERVICE, entry))


def decoded(requested: "Future[str | None]", vault: Path) -> bytes:
    advice = (
        "Unlock the keyring that holds the vault's key, and try again. To start afresh with a "
        f"passphrase, move {vault} away, set EQUERRY_PASSPHRASE_FILE and add your sources again."
    )
    if not (encoded := _answer(requested, advice)):
        raise EquerryError("unavailable", f"The keyring has no key for this vault. {advice}")
    return base64.b64decode(encoded)


def _in_thread(work: Callable[["KeyringBackend"], T]) -> "Future[T]":
    """Run `work` in a thread that can be abandoned, as a keyring may wait for ever."""
    import keyring

    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work(_protecting(keyring.get_keyring())))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


def _answer(result: "Future[T]", advice: str) -> T:
    from keyring.errors import KeyringLocked, NoKeyringError

    absent = False
    try:
        return result.result(KEYRING_SECONDS)
    except NoKeyringError:
        cause, absent = "This machine has no keyring that can protect the vault's key", True
    except KeyringLocked:
        cause = "The keyring is locked"
    except TimeoutError:
        cause = f"The keyring did not answer within {KEYRING_SECONDS:g} s; it may be locked"
    except Exception as error:
        cause, absent = f"The keyring failed ({error})", True
    raise Shut(cause, advice, absent)


def _protecting(chosen: "KeyringBackend") -> "KeyringBackend":
    """The chosen backend, passing over those of `keyrings.alt`, which keep a key in the clear."""
    from keyring.errors import NoKeyringError

    backends: list[KeyringBackend] = getattr(chosen, "backends", [chosen])
    for backend in backends:
        if not type(backend).__module__.startswith("keyrings.alt"):
            return backend
    raise NoKeyringError
