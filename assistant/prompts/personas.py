"""Personas: files beside the config that give a job a voice, guidance, tools and a checklist."""

import re
import sys
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import ValidationError, field_validator

from assistant.config import ConfigFile
from assistant.journal.jobs import Job
from assistant.prompts import front_matter
from assistant.prompts.paging import start_of, weight
from capabilities.errors import EquerryError
from capabilities.records import Record, explain
from capabilities.text import one_line, some

# Asks for no persona where the config names a default.
NONE = "none"
MAX_CHARACTERS = 8000
BRIEF_CHARACTERS = 400


class Traits(Record):
    """The front matter."""

    description: str = ""
    voice: str = ""
    # Names of tools or servers, or patterns. None is every tool that is granted.
    tools: tuple[str, ...] | None = None
    checklist: tuple[str, ...] = ()

    @field_validator("tools", mode="before")
    @classmethod
    def _on_one_line(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("tools")
    @classmethod
    def _names(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"[\w*-]+", name) for name in value):
            raise ValueError("each must be like mail_search, calendar or files_re*")
        return value

    @field_validator("checklist", mode="before")
    @classmethod
    def _sentences(cls, value: Any) -> Any:
        """YAML takes a line with a colon for a mapping."""
        if isinstance(value, str):
            return [line.strip() for line in value.splitlines() if line.strip()]
        if isinstance(value, list):
            return [": ".join(*item.items()) if _is_pair(item) else item for item in value]
        return value


def _is_pair(item: Any) -> bool:
    return isinstance(item, dict) and [type(value) for value in item.values()] == [str]


class Persona(Traits):
    name: str
    path: Path
    guidance: str

    def allows(self, tool: str) -> bool:
        """A job's own tools reach nothing by themselves, so a persona leaves them be."""
        if self.tools is None or tool.startswith("job_"):
            return True
        return any(matches(entry, tool) for entry in self.tools)

    def text(self, room: int = sys.maxsize) -> str:
        """In about `room` bytes. The end of the guidance gives way first."""
        checks = "".join(f"\n- {check}" for check in self.checklist)
        voice = self.voice and f"Your voice: {self.voice}"
        checks = checks and f"Before you answer, check:{checks}"
        guidance = start_of(self.guidance, room - weight(voice + checks)).strip()
        return start_of("\n".join(filter(None, (voice, guidance, checks))), room + 4)

    @property
    def brief(self) -> str:
        """For a model that only words answers and drafts, and pays for each token in seconds."""
        parts = filter(None, (self.voice, self.guidance, *self.checklist))
        return one_line(" ".join(p + "." * p[-1].isalnum() for p in parts), BRIEF_CHARACTERS)


def matches(entry: str, tool: str) -> bool:
    return fnmatchcase(tool, entry) or entry == tool.partition("_")[0]


class Personas:
    """Reads the file at each use, so that an edit takes effect at once."""

    def __init__(self, config: ConfigFile) -> None:
        self._config = config
        self.folder = config.path.parent / "personas"

    @property
    def names(self) -> list[str]:
        with suppress(OSError):
            files = (file for file in self.folder.iterdir() if file.name.isprintable())
            return sorted(f.stem for f in files if f.suffix == ".md" and f.name[0] != ".")
        return []

    def chosen(self, wanted: str | None, follows: Job | None) -> str | None:
        """The name of a new job's persona, if it is to have one. That one is there and sound."""
        usual = follows.persona if follows else self._config.current.default_persona
        name = usual if wanted is None else wanted
        return None if name is None or name == NONE else self.get(name).name

    def get(self, name: str) -> Persona:
        if name not in (names := self.names):
            others = f"Use {some(names, 10)}, or write" if names else "Write"
            file = f"{name}.md" if re.fullmatch(r"[\w -]{1,64}", name) else "NAME.md"
            default = " (`default_persona`)" * (name == self._config.current.default_persona)
            raise EquerryError(
                "not_found",
                f"No persona is named {name[:64]!r}{default}. {others} {self.folder / file}.",
            )
        path = self.folder / f"{name}.md"
        try:
            return _read(name, path)
        except ValueError as error:
            cause = explain(error) if isinstance(error, ValidationError) else error
            raise EquerryError(
                "invalid_argument",
                f"The persona {path} is broken: {cause}. Correct it; its front matter may have "
                "description, voice, tools and checklist.",
            ) from None


def _read(name: str, path: Path) -> Persona:
    if name == NONE:
        raise ValueError(f"the name {NONE} stands for no persona")
    fields, body = front_matter.split(front_matter.text_of(path))
    given = Traits.model_validate(fields).model_dump(exclude_none=True)
    persona = Persona(name=name, path=path, guidance=body, **given)
    if len(persona.text()) > MAX_CHARACTERS:
        raise ValueError(f"it has over {MAX_CHARACTERS:,} characters, so make a skill of some")
    if not persona.text() and persona.tools is None:
        raise ValueError("it says nothing")
    return persona
