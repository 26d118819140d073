"""The approval passphrase, which keeps another program of the owner's from saying yes for them."""

import asyncio
import hashlib
import hmac
import os
import time
import unicodedata

from assistant.journal import Journal
from capabilities.errors import EquerryError
from vault import Vault

SHORTEST = 8
_GUESSES, _GUESS_SECONDS = 5, 60


class Missing(EquerryError):
    """A client that hears this may ask its owner, and send the request again."""

    def __init__(self, message: str) -> None:
        super().__init__("denied", message)


class Passphrase:
    def __init__(self, journal: Journal, vault: Vault) -> None:
        self._journal = journal
        self._vault = vault
        self._wrong: list[float] = []
        self._checking = asyncio.Lock()

    @property
    def is_set(self) -> bool:
        return self._vault.passphrase is not None

    async def set(self, text: str | None) -> None:
        if text is not None and len(text) < SHORTEST:
            raise EquerryError("invalid_argument", f"Choose one of {SHORTEST} characters or more.")
        salt = os.urandom(16).hex()
        self._vault.set_passphrase(None if text is None else f"{salt} {await _hashed(text, salt)}")
        self._journal.events.record("passphrase_set", {"on": self.is_set})

    async def require(self, given: str | None) -> None:
        if (stored := self._vault.passphrase) is None:
            return
        if given is None:
            raise Missing("This needs the owner's approval passphrase. The owner can type it.")
        salt, expected = stored.split()
        async with self._checking:
            self._wrong = [at for at in self._wrong if time.monotonic() < at + _GUESS_SECONDS]
            if len(self._wrong) >= _GUESSES:
                raise EquerryError("rate_limited", "Too many wrong passphrases. Wait a minute.")
            if not hmac.compare_digest(await _hashed(given, salt), expected):
                self._wrong.append(time.monotonic())
                self._journal.events.record("passphrase_wrong", {})
                raise Missing("That is not the approval passphrase. Try again.")


async def _hashed(text: str, salt: str) -> str:
    typed = unicodedata.normalize("NFC", text).encode(errors="replace")
    key = await asyncio.to_thread(
        hashlib.scrypt, typed, salt=bytes.fromhex(salt), n=2**15, r=8, p=1, maxmem=2**26
    )
    return key.hex()
