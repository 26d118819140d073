"""The routines' files: the owner's, beside the config, and those that come with Equerry."""

import os
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from assistant.prompts.front_matter import text_of
from assistant.routines import reading
from assistant.routines.routine import Routine
from capabilities.errors import EquerryError
from capabilities.text import some
from mcp_servers.kit import room

SHIPPED = Path(__file__).parent / "shipped"

_NAME = re.compile(r"\w[\w -]{0,63}")


@dataclass(frozen=True)
class Filed:
    name: str
    path: Path
    text: str = ""
    # None if it is broken.
    routine: Routine | None = None
    problem: str | None = None

    @property
    def sound(self) -> Routine:
        if not self.routine:
            raise EquerryError("invalid_argument", self.problem or "")
        return self.routine


class Shelf:
    """Follows the files, so that an edit takes effect at once. The owner's file hides a shipped
    one of the same name."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[str, tuple[object, Filed]] = {}
        self._last_good: dict[str, Routine] = {}

    @property
    def names(self) -> list[str]:
        found: set[str] = set()
        for folder in (self.folder, SHIPPED):
            with suppress(OSError):
                found |= {file.stem for file in folder.iterdir() if file.suffix == ".toml"}
        return sorted(filter(_NAME.fullmatch, found))

    def own_path(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise EquerryError(
                "invalid_argument",
                f"{name[:80]!r} cannot name a routine. Use up to 64 letters, digits and dashes.",
            )
        return self.folder / f"{name}.toml"

    def find(self, name: str) -> Filed | None:
        for path in (self.own_path(name), SHIPPED / f"{name}.toml"):
            try:
                facts = path.stat()
            except OSError:
                continue
            version = path, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
            if self._read.get(name, (None,))[0] != version:
                self._read[name] = version, self._load(name, path)
            return self._read[name][1]
        return None

    def get(self, name: str) -> Filed:
        if not (filed := self.find(name)):
            raise EquerryError(
                "not_found", f"No routine is named {name}. Use one of {some(self.names, 20)}."
            )
        return filed

    def last_good(self, name: str) -> Routine | None:
        """For a run that is under way while its file is being edited."""
        return self._last_good.get(name) if self.find(name) else None

    def write(self, name: str, text: str) -> Filed:
        # The file may be a link into a dotfiles folder.
        real = self.own_path(name).resolve()
        with room.explained(real):
            try:
                real.parent.mkdir(mode=0o700, exist_ok=True)
                descriptor, draft = tempfile.mkstemp(dir=real.parent)
            except (PermissionError, FileExistsError, FileNotFoundError) as error:
                raise EquerryError(
                    "unavailable", f"Cannot write to {real.parent}: {error.strerror}. Mend that."
                ) from None
            try:
                with open(descriptor, "w", encoding="utf-8") as file:
                    file.write(text)
                    file.flush()
                    os.fsync(descriptor)
                os.replace(draft, real)
            finally:
                Path(draft).unlink(missing_ok=True)
        return self.get(name)

    def _load(self, name: str, path: Path) -> Filed:
        text = ""
        try:
            routine = self._last_good[name] = reading.read(text := reading.tidied(text_of(path)))
        except (ValueError, reading.Broken) as error:
            advice = f"Correct it with `equerry routine edit {name}`."
            return Filed(name, path, text, problem=f"{path} is broken: {error}. {advice}")
        return Filed(name, path, text, routine)
