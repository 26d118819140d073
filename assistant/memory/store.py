"""What is remembered, in one file. Each write replaces it whole, so a deletion leaves no trace."""

import hashlib
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from capabilities import memory
from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.text import some
from mcp_servers.kit import disk

Kind = Literal["fact", "preference"]

MAX_MEMORIES = 2000
MAX_CHARACTERS = 1000


class Origin(Record):
    """How a memory came to be. Code writes this; no caller can."""

    # The owner typed the very words, or has vouched for them.
    own: bool = False
    job: str | None = None
    client: str | None = None
    # The outside text that its writer had read, by name. With any, it is untrusted.
    outside: tuple[str, ...] = ()
    # The addresses and links in it that the owner typed.
    typed: tuple[str, ...] = ()
    # The labels that its conversation had by then, and where the journal keeps those up to date.
    sources: dict[str, bool] = {}
    conversation: str = ""

    @property
    def words(self) -> str:
        if self.own:
            return "in your own words"
        if self.client:
            return f"saved by {self.client}"
        if self.outside:
            return f"saved after reading {some(self.outside, 3)}"
        return "saved from what you said"


class Memory(Record):
    id: str
    kind: Kind
    text: str
    saved: str
    origin: Origin
    # The owner's own mark. Its sources can make it local-only too.
    local_only: bool = False

    @property
    def trusted(self) -> bool:
        return not self.origin.outside

    @property
    def label(self) -> str:
        """Goes on each conversation that has seen it, so that a later mark reaches back."""
        return memory.PREFIX + self.id

    @property
    def version(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:32]


class _Contents(Record):
    format: Literal[1] = 1
    memories: tuple[Memory, ...] = ()


class Store:
    """Used from the daemon's event loop alone."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._memories: dict[str, Memory] | None = None

    @property
    def memories(self) -> Mapping[str, Memory]:
        """By id. The mapping is replaced, never changed, so a thread may keep it."""
        if self._memories is None:
            self._memories = {each.id: each for each in self._read().memories}
        return self._memories

    def newest_first(self) -> list[Memory]:
        return sorted(self.memories.values(), key=lambda each: each.saved, reverse=True)

    def get(self, id: str) -> Memory:
        if id not in self.memories:
            raise EquerryError(
                "not_found", f"There is no memory {id[:40]!r}. `equerry memory` lists them."
            )
        return self.memories[id]

    def new_id(self) -> str:
        return f"k{secrets.token_hex(4)}"

    def put(self, id: str, value: Memory | None) -> None:
        """None deletes it. What is read next comes from the disk."""
        kept = tuple(filter(None, {**self.memories, id: value}.values()))
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._memories = None
        disk.write(self.path, _Contents(memories=kept).model_dump_json().encode(), 0o600)

    def _read(self) -> _Contents:
        # A write that was cut short may have left text which has no yes any more.
        disk.discard_draft(self.path)
        try:
            return _Contents.model_validate_json(self.path.read_bytes())
        except FileNotFoundError:
            return _Contents()
        except (OSError, ValidationError):
            raise EquerryError(
                "invalid_state",
                f"The memories in {self.path} cannot be read. Restore that file from a backup, or "
                "move it away to start with none.",
            ) from None
