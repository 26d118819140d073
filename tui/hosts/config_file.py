"""Reads another program's config file, and replaces it in one step after making a backup."""

import codecs
import itertools
import os
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from capabilities.errors import EquerryError


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    # As it was read, or None if there was no file.
    content: bytes | None

    @classmethod
    def read(cls, path: Path) -> "ConfigFile":
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise EquerryError("invalid_argument", f"{path} is no file. Name the config file.")
            return cls(path, path.read_bytes())
        except FileNotFoundError:
            return cls(path, None)
        except OSError as error:
            advice = "Check the path and its permissions."
            raise EquerryError(
                "unavailable", f"Cannot read {path}: {error.strerror}. {advice}"
            ) from None

    @property
    def text(self) -> str:
        try:
            return (self.content or b"").decode("utf-8-sig")
        except UnicodeDecodeError:
            raise EquerryError(
                "invalid_argument", f"{self.path} is not UTF-8. Save it as UTF-8, and try again."
            ) from None

    @property
    def newline(self) -> str:
        return "\r\n" if b"\r\n" in (self.content or b"") else "\n"

    def save(self, text: str) -> Path | None:
        """Returns the backup, if there was a file. A failure leaves everything as it was."""
        marked = (self.content or b"").startswith(codecs.BOM_UTF8)
        real = Path(os.path.realpath(self.path))
        try:
            return self._replace(real, text.encode("utf-8-sig" if marked else "utf-8"))
        except OSError as error:
            raise self._unwritable(error.strerror) from None
        except UnicodeEncodeError:
            raise EquerryError(
                "invalid_argument",
                f"A path in the entry is not UTF-8, so {self.path} cannot hold it. Rename that "
                "folder.",
            ) from None

    def _replace(self, real: Path, content: bytes) -> Path | None:
        # A rename would succeed on a file that its owner has locked.
        if self.content is not None and not (
            os.access(real, os.W_OK) and real.stat().st_mode & 0o222
        ):
            raise self._unwritable("It is read-only")
        real.parent.mkdir(parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=real.parent, prefix=".equerry-")
        backup = None
        try:
            _fill(descriptor, content)
            if self.content is not None:
                old = real.stat()
                with suppress(PermissionError):
                    os.chown(draft, old.st_uid, old.st_gid)
                os.chmod(draft, stat.S_IMODE(old.st_mode))
                backup, descriptor = self._new_backup(old.st_mode & 0o600)
                _fill(descriptor, self.content)
            # A host that is running may write its config at any time.
            if ConfigFile.read(self.path) != self:
                raise EquerryError(
                    "invalid_state",
                    f"{self.path} changed meanwhile, so it was left alone. Quit its program, and "
                    "try again.",
                )
            os.replace(draft, real)
        except (OSError, EquerryError):
            if backup:
                backup.unlink()
            raise
        finally:
            Path(draft).unlink(missing_ok=True)
        return backup

    def _new_backup(self, mode: int) -> tuple[Path, int]:
        """Beside a link and not its target, which is often in a repository of dotfiles."""
        numbers = itertools.count(1)
        while True:
            backup = self.path.with_name(f"{self.path.name}.equerry-{next(numbers)}.bak")
            with suppress(FileExistsError):
                return backup, os.open(backup, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)

    def _unwritable(self, cause: str | None) -> EquerryError:
        return EquerryError(
            "unavailable",
            f"Cannot write {self.path}: {cause}. It is unchanged. Make it and its folder writable, "
            "or edit it by hand.",
        )


def _fill(descriptor: int, content: bytes) -> None:
    with open(descriptor, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(descriptor)
