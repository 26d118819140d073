"""Reads and edits config.toml."""

import asyncio
import os
import tempfile
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from assistant.config.settings import Config
from capabilities.errors import EquerryError
from capabilities.records import explain
from mcp_servers.kit import room


class ConfigFile:
    """Follows the file, so that an edit by hand takes effect at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._loaded: tuple[bytes, Config] | None = None
        self._fresh = False

    @property
    def current(self) -> Config:
        if self._loaded and self._fresh:
            return self._loaded[1]
        data = self._bytes()
        if self._loaded is None or self._loaded[0] != data:
            self._loaded = data, self._parse(data)
        # A step asks dozens of times. Whatever follows an edit comes in a later round of the loop.
        with suppress(RuntimeError):
            asyncio.get_running_loop().call_soon(self._age)
            self._fresh = True
        return self._loaded[1]

    def _age(self) -> None:
        self._fresh = False

    @property
    def last_good(self) -> Config:
        """For what must work even now that the file is broken, such as stopping a held mail."""
        try:
            return self.current
        except EquerryError:
            if self._loaded is None:
                raise
            return self._loaded[1]

    def edit(self, change: Callable[[Any], None]) -> None:
        """Let `change` edit the TOML document. The owner's comments and layout stay."""
        import tomlkit

        self._age()
        _ = self.current
        document = tomlkit.parse(self._bytes().decode("utf-8-sig"))
        change(document)
        data = tomlkit.dumps(document).encode()
        self._parse(data)
        # The file may be a link into a dotfiles folder.
        real = self.path.resolve()
        with room.explained(real):
            descriptor, draft = tempfile.mkstemp(dir=real.parent)
            try:
                with open(descriptor, "wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(descriptor)
                os.replace(draft, real)
                self._age()
            finally:
                Path(draft).unlink(missing_ok=True)

    def _bytes(self) -> bytes:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise self._broken(str(error.strerror)) from None

    def _parse(self, data: bytes) -> Config:
        try:
            return Config.model_validate(tomllib.loads(data.decode("utf-8-sig")))
        except ValidationError as error:
            raise self._broken(explain(error)) from None
        except UnicodeDecodeError:
            raise self._broken("it is not saved as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise self._broken(str(error)) from None

    def _broken(self, cause: str) -> EquerryError:
        return EquerryError(
            "invalid_state",
            f"The config file {self.path} is broken: {cause}. Correct it, or move it away and add "
            "your sources and models again.",
        )
