"""Where one user's config, data and socket are."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from capabilities.errors import EquerryError

# The shortest limit on the path of a Unix socket, that of macOS.
_SOCKET_PATH_BYTES = 103


class Home(NamedTuple):
    config: Path
    data: Path
    run: Path
    # Converted models are large and hold nothing private, so all homes share them.
    models: Path

    @classmethod
    def find(cls, env: Mapping[str, str] = os.environ) -> "Home":
        def folder(variable: str, default: Path) -> Path:
            return Path(env.get(variable) or default).expanduser().resolve()

        user = folder("HOME", Path("~"))
        if sys.platform == "darwin":
            config = state = user / "Library/Application Support/Equerry"
            cache = user / "Library/Caches/Equerry"
        else:
            config = folder("XDG_CONFIG_HOME", user / ".config") / "equerry"
            state = folder("XDG_DATA_HOME", user / ".local/share") / "equerry"
            cache = folder("XDG_CACHE_HOME", user / ".cache") / "equerry"
        config, state = folder("EQUERRY_HOME", config), folder("EQUERRY_HOME", state)
        models = folder("EQUERRY_MODELS", cache / "models")
        return cls(config / "config.toml", state / "data", state / "run", models)

    @property
    def socket(self) -> Path:
        return self.run / "daemon.sock"

    @property
    def mcp_socket(self) -> Path:
        return self.run / "mcp.sock"

    @property
    def lock(self) -> Path:
        return self.run / "daemon.lock"

    @property
    def condition(self) -> Path:
        return self.run / "daemon.json"

    @property
    def crashes(self) -> Path:
        return self.run / "crashes"

    @property
    def log(self) -> Path:
        return self.data / "daemon.log"

    @property
    def key_file(self) -> Path:
        """The vault's passphrase, if the owner chose a file for it in the set-up."""
        return self.config.with_name("vault-passphrase")

    def adopt_key_file(self) -> None:
        """For a process that opens the vault. All else then goes by the variable."""
        if not os.environ.get("EQUERRY_PASSPHRASE_FILE") and self.key_file.exists():
            os.environ["EQUERRY_PASSPHRASE_FILE"] = str(self.key_file)

    def create(self) -> None:
        try:
            self.config.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            for private in (self.data, self.run):
                private.mkdir(parents=True, exist_ok=True, mode=0o700)
                private.chmod(0o700)
        except OSError as error:
            raise EquerryError(
                "unavailable",
                f"Cannot create {error.filename}: {error.strerror}. Set EQUERRY_HOME to a folder "
                "that you can write to.",
            ) from None

    @contextmanager
    def socket_address(self, socket: Path | None = None) -> Iterator[str]:
        """A name to bind or connect to. A home that is too deep is reached through a link."""
        socket = socket or self.socket
        if len(os.fsencode(socket)) <= _SOCKET_PATH_BYTES:
            yield str(socket)
            return
        import tempfile

        with tempfile.TemporaryDirectory(dir="/tmp") as short:
            os.symlink(self.run, f"{short}/run")
            yield f"{short}/run/{socket.name}"
