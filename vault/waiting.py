"""Waits for a locked keyring. It prompts once, and after that only when it is told to."""

import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Literal

from capabilities.errors import EquerryError
from vault import keys

LOOK_SECONDS = 5.0
# An unlocked keyring answers in a tenth of this.
_PROMPTLY_SECONDS = 2.0

_WAITING = (
    "Equerry is waiting, and goes on by itself once the keyring is unlocked. To be asked for its "
    "password again, run `equerry daemon start`."
)


class Wait:
    def __init__(
        self,
        entry: str,
        vault: Path,
        tell: Callable[[EquerryError, bool, int], None],
        *,
        even_for_none: bool,
    ) -> None:
        """`tell` hears why it waits, whether a prompt may be open, and how many `look`s are done.

        Unless `even_for_none`, it raises if there is no keyring at all.
        """
        self._entry, self._vault, self._tell = entry, vault, tell
        self._even_for_none = even_for_none
        self._wakes: SimpleQueue[Literal["look", "prompt", "answer"]] = SimpleQueue()

    def look(self, *, prompt: bool) -> None:
        """Safe in a signal handler."""
        self._wakes.put("prompt" if prompt else "look")

    def key(self) -> bytes:
        request: Future[str | None] | None = self._request()
        cause, seen, looks, pause = "The keyring is locked", None, 0, _PROMPTLY_SECONDS
        while True:
            wake = None
            with suppress(Empty):
                wake = self._wakes.get(timeout=pause)
            if request and request.done():
                try:
                    return keys.decoded(request, self._vault)
                except keys.Shut as shut:
                    if shut.absent and not self._even_for_none:
                        raise
                    cause, request = shut.cause, None
            before, seen = seen, glance()
            # Once for each unlocking: on macOS an open keychain can prompt too, and be refused.
            opened = seen == "open" and before not in (None, "open")
            gone = seen == "absent" and before == "locked" and not self._even_for_none
            appeared = seen == "locked" and before == "absent" and not request
            # A keyring that cannot be glanced at is asked when somebody needs the daemon.
            wanted = wake == "prompt" or (wake == "look" and seen == "unknown")
            if opened or gone or appeared or (wanted and not request):
                request = self._request()
            looks, pause = looks + (wake in ("look", "prompt")), LOOK_SECONDS
            self._tell(EquerryError("unavailable", f"{cause}. {_WAITING}"), bool(request), looks)

    def _request(self) -> "Future[str | None]":
        request = keys.request(self._entry)
        request.add_done_callback(lambda _: self._wakes.put("answer"))
        return request


def glance() -> Literal["open", "locked", "absent", "unknown"]:
    """The state of the system's keyring. This never prompts."""
    import keyring
    from keyring.backends import fail

    chosen = keyring.get_keyring()
    names = {type(each).__module__ for each in getattr(chosen, "backends", [chosen])}
    if sys.platform == "darwin":
        return _keychain() if "keyring.backends.macOS" in names else "unknown"
    if not names & {"keyring.backends.SecretService", fail.__name__}:
        return "unknown"
    import secretstorage
    from keyring.backends import SecretService

    try:
        with closing(secretstorage.dbus_init()) as bus:
            locked = secretstorage.Collection(bus).is_locked()
    except Exception:
        return "absent"
    # The library chooses once, and may have done so before the service was there.
    if fail.__name__ in names:
        keyring.set_keyring(SecretService.Keyring())  # type: ignore[no-untyped-call]
    return "locked" if locked else "open"


def _keychain() -> Literal["open", "locked", "absent"]:
    import ctypes

    security = ctypes.CDLL("/System/Library/Frameworks/Security.framework/Security")
    status = ctypes.c_uint32()
    # NULL is the default keychain, and the lowest bit is kSecUnlockStateStatus.
    if security.SecKeychainGetStatus(None, ctypes.byref(status)):
        return "absent"
    return "open" if status.value & 1 else "locked"
