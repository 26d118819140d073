"""Whether this is a first run, and a way to open the vault on a machine with no keyring."""

import os
import secrets
from contextlib import suppress
from typing import Any

from assistant.client import Home
from capabilities.errors import EquerryError

_SEEN = "setup-seen"


def is_due(home: Home, status: dict[str, Any]) -> bool:
    """Once only, so that an owner who skipped everything is not asked at every start."""
    return not (status["sources"] or status["model"] or (home.data / _SEEN).exists())


def note_seen(home: Home) -> None:
    with suppress(OSError):
        (home.data / _SEEN).touch()


def can_take_key_file(home: Home) -> bool:
    """A vault that exists has its key already, and a new one would not open it."""
    chosen = os.environ.get("EQUERRY_PASSPHRASE_FILE") or home.key_file.exists()
    return not (chosen or (home.data / "vault").exists())


def make_key_file(home: Home) -> None:
    home.create()
    draft = home.key_file.with_suffix(f".{os.getpid()}")
    try:
        with open(draft, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(secrets.token_urlsafe(32) + "\n")
            file.flush()
            os.fsync(file.fileno())
        # Unlike a rename, this cannot replace a key that a vault is locked with already.
        with suppress(FileExistsError):
            os.link(draft, home.key_file)
    except OSError as error:
        raise EquerryError(
            "unavailable", f"Cannot write {home.key_file}: {error.strerror}. Check its folder."
        ) from None
    finally:
        draft.unlink(missing_ok=True)
