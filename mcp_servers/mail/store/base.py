"""What the index and the effects need from a store of mail."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from capabilities.errors import EquerryError
from mcp_servers.kit.parts import Part
from mcp_servers.mail.store.roles import Folder

SEEN, FLAGGED, ANSWERED, DRAFT = 1, 2, 4, 8

MAX_MESSAGE_BYTES = 150_000_000


class Listed(NamedTuple):
    """One copy of a message. A key names it within its folder, and is never used again."""

    key: str
    # Greater for newer mail.
    rank: int
    # None if the copy has gone.
    flags: int | None


@dataclass(frozen=True)
class Listing:
    # Comes back with the next request, to tell whether anything has changed since.
    state: str
    copies: Iterable[Listed]
    # Whether these are all the copies, or only those that changed.
    whole: bool


class Fetched(NamedTuple):
    key: str
    # The whole message, or its tree without the attachments' content.
    content: bytes | Part
    arrived: datetime | None


class Refused(EquerryError):
    """The store is there, and said no to this one request."""

    def __init__(self, message: str) -> None:
        super().__init__("unavailable", message)


class Silent(EquerryError):
    """No answer came in time, so the request may yet be carried out."""


class Throttled(EquerryError):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__("rate_limited", message)
        self.seconds = seconds


class Store(ABC):
    """Used by one thread at a time. Nothing that reads marks a message as read."""

    # Folders are labels: one message shows in several, and taking it out of one loses nothing.
    labels = False

    def reach(self) -> None:  # noqa: B027 - only a server needs reaching
        """Make sure of a live connection."""

    def close(self) -> None:  # noqa: B027
        """Drop any connection. The next request makes a new one."""

    def tidy(self, folder: str) -> None:  # noqa: B027 - a server does nothing by halves
        """Clear away what an interrupted `append`, `create` or `delete_if_empty` has left."""

    def twins(self, folder: str, keys: Sequence[str]) -> dict[str, str]:
        """With `labels`, a name for each copy that the same message has under every label."""
        return {}

    @abstractmethod
    def folders(self) -> list[Folder]: ...

    @abstractmethod
    def listing(self, folder: str, state: str | None, *, thorough: bool) -> Listing | None:
        """None if nothing has changed. Unless `thorough`, a changed flag may go unnoticed."""

    @abstractmethod
    def fetch(self, folder: str, keys: Sequence[str]) -> Iterator[Fetched]:
        """The headers and text of those copies that are still there."""

    @abstractmethod
    def whole(self, folder: str, key: str) -> bytes | None: ...

    @abstractmethod
    def heads(self, folder: str, keys: Sequence[str]) -> dict[str, bytes]:
        """For each copy that is still there, at least its Message-ID header."""

    @abstractmethod
    def move(self, folder: str, keys: Sequence[str], to: str) -> dict[str, str]:
        """Gives each copy's new key, if the store tells."""

    @abstractmethod
    def copy(self, folder: str, keys: Sequence[str], to: str) -> None: ...

    @abstractmethod
    def remove(self, folder: str, keys: Sequence[str]) -> None:
        """Delete these copies for good, and no other."""

    @abstractmethod
    def mark(self, folder: str, keys: Sequence[str], flag: int, on: bool) -> None: ...

    @abstractmethod
    def append(self, folder: str, message: bytes, flags: int) -> None: ...

    @abstractmethod
    def spelt(self, path: str) -> str:
        """The name that a new folder gets, given with `/` between its levels."""

    @abstractmethod
    def create(self, folder: str) -> None: ...

    @abstractmethod
    def delete_if_empty(self, folder: str) -> None:
        """Leaves alone a folder that holds any message or folder."""


def too_large() -> EquerryError:
    return EquerryError(
        "too_large", "That mail is over the limit of 150 MB. Open it in a mail program."
    )
