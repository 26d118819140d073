"""The desks' files, which are followed, so that an edit takes effect at once."""

import re
import tomllib
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from capabilities.errors import EquerryError
from capabilities.records import explain
from capabilities.text import size, some
from mcp_servers.kit import decoding, room

if TYPE_CHECKING:
    from assistant.desks.desk import Desk

MAX_BYTES = 200_000
_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,39}")


@lru_cache(32)
def read(data: bytes) -> "Desk":
    """However it was saved. Raises ValueError, with the cause."""
    from assistant.desks.desk import Desk

    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than {size(MAX_BYTES)}")
    if not (saved := decoding.read_saved(data)):
        raise ValueError("it is not text")
    try:
        return Desk.model_validate(tomllib.loads(saved.text, parse_float=Decimal))
    except ValidationError as error:
        raise ValueError(explain(error)) from None
    except RecursionError:
        raise ValueError("it nests too deeply") from None


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._good: dict[str, Desk] = {}

    @property
    def names(self) -> list[str]:
        found = (path.stem for path in self._folder.glob("*.toml"))
        return sorted(filter(_NAME.fullmatch, found))

    def path(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise EquerryError(
                "invalid_argument",
                f"{name[:50]!r} cannot name a desk. Use up to 40 small letters, digits and dashes.",
            )
        return self._folder / f"{name}.toml"

    def get(self, name: str) -> "Desk":
        try:
            with (path := self.path(name)).open("rb") as file:
                self._good[name] = read(file.read(MAX_BYTES + 1))
        except FileNotFoundError:
            self._good.pop(name, None)
            advice = f"Use one of: {some(self.names)}." if self.names else "See `equerry desk add`."
            raise EquerryError("not_found", f"There is no desk {name}. {advice}") from None
        except (OSError, ValueError) as error:
            raise EquerryError("invalid_state", f"{path} is broken: {error}. Correct it.") from None
        return self._good[name]

    def last_good(self, name: str) -> "Desk | None":
        """A slip in an edit does not leave callers unanswered."""
        with suppress(EquerryError):
            self.get(name)
        return self._good.get(name)

    def put(self, name: str, data: bytes) -> None:
        path = self.path(name)
        try:
            read(data)
        except ValueError as error:
            raise EquerryError(
                "invalid_argument", f"That is no desk: {error}. Correct it."
            ) from None
        with room.explained(self._folder):
            self._folder.mkdir(exist_ok=True, mode=0o700)
            (draft := path.with_suffix(".draft")).write_bytes(data)
            draft.replace(path)
