"""Skills: folders in the Agent Skills format. They are text for a model, and grant nothing."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from assistant.config import ConfigFile
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.prompts import front_matter, matching
from assistant.prompts.paging import start_of
from capabilities import privacy
from capabilities.errors import EquerryError
from capabilities.text import encodable, one_line, some

TOOL = "job_skill"
MAX_SKILLS = 200
MAX_FILES_NAMED = 30
MAIN = "SKILL.md"
_NAME = re.compile(r"[^\W_]+(-[^\W_]+)*")


@dataclass(frozen=True)
class Skill:
    name: str
    # With links followed.
    folder: Path
    description: str = ""
    body: str = ""
    # Why it cannot be used.
    problem: str | None = None
    local_only: bool = False

    def start(self, room: int) -> str:
        return start_of(self.body, room).strip()

    def shown(self, room: int) -> str:
        """For a prompt, in about `room` bytes."""
        start, files = self.start(room), self.files
        lines = [f"The owner's skill {self.name} may suit this request. If so, follow it:", start]
        lines += [f"[Call {TOOL} for the rest.]"] * (start != self.body)
        lines += [f"[{TOOL} can load its files: {some(files, 10)}]"] * bool(files)
        return "\n".join(lines)

    @property
    def files(self) -> list[str]:
        return list(islice(self._walk(), MAX_FILES_NAMED))

    def _walk(self) -> Iterator[str]:
        for parent, folders, files in os.walk(self.folder):
            folders[:] = sorted(name for name in folders if name[0] != ".")
            for name in sorted(files):
                relative = str(Path(parent, name).relative_to(self.folder))
                if relative != MAIN and _inside(self.folder, relative):
                    yield encodable(relative)

    def path_of(self, file: str) -> Path:
        if path := _inside(self.folder, file):
            return path
        files = self.files
        advice = f"It has {some(files, 20)}." if files else "It has no other file."
        raise EquerryError(
            "not_found", f"The skill {self.name} has no file {file[:100]!r}. {advice}"
        )


def _inside(folder: Path, file: str) -> Path | None:
    """The file, unless it is hidden, or a link or `..` leads out of the folder."""
    with suppress(OSError, ValueError):
        path = Path(os.path.realpath(folder / file))
        if not any(part[0] == "." for part in path.relative_to(folder).parts) and path.is_file():
            return path
    return None


class Skills:
    def __init__(self, config: ConfigFile) -> None:
        self._config = config
        self.folder = config.path.parent / "skills"

    def all(self) -> list[Skill]:
        """By name, with the broken ones."""
        found: list[Path] = []
        with suppress(OSError):
            visible = (entry for entry in self.folder.iterdir() if entry.name[0] != ".")
            found = sorted(entry for entry in visible if entry.is_symlink() or entry.is_dir())
        crowded = f"only the first {MAX_SKILLS} skills are used"
        return [
            *map(self._read, found[:MAX_SKILLS]),
            *(Skill(encodable(f.name), f, problem=crowded) for f in found[MAX_SKILLS:]),
        ]

    def usable(self, *, remote: bool) -> list[Skill]:
        return [s for s in self.all() if not s.problem and not (remote and s.local_only)]

    def is_local_only(self, path: Path) -> bool:
        return privacy.is_local_only(str(path), self._config.current.sources)

    def _read(self, given: Path) -> Skill:
        name = unicodedata.normalize("NFC", encodable(given.name))
        folder = Path(os.path.realpath(given))
        try:
            if not (main := _inside(folder, MAIN)):
                raise ValueError(f"the folder has no {MAIN} of its own")
            fields, body = front_matter.split(front_matter.text_of(main))
            if not (_NAME.fullmatch(name) and name == name.lower() and len(name) <= 64):
                raise ValueError("a name is up to 64 small letters, digits and single hyphens")
            if fields.get("name") != name:
                raise ValueError(f"its front matter must have `name: {name}`, as the folder is")
            description = fields.get("description")
            if not (isinstance(description, str) and 0 < len(description.strip()) <= 1024):
                raise ValueError(
                    "its front matter must have a description of 1 to 1,024 characters"
                )
        except ValueError as error:
            return Skill(name, folder, problem=str(error))
        return Skill(name, folder, one_line(description), body, None, self.is_local_only(main))


def label(journal: Journal, job: Job, path: Path, *, local_only: bool) -> None:
    """As for a source: should its folder be or become local-only, so is the conversation."""
    if str(path) not in journal.jobs.labels(job.conversation):
        with journal.transaction():
            journal.jobs.label(job.conversation, {str(path): local_only})


def listing(skills: Sequence[Skill], room: int) -> str:
    """Names and descriptions in about `room` bytes. The descriptions give way first."""
    if not skills:
        return ""
    for width in (1024, 300, 150, 60):
        lines = [f"- {skill.name}: {one_line(skill.description, width)}" for skill in skills]
        if len("\n".join(lines).encode()) <= room:
            break
    while len("\n".join(lines).encode()) > room:
        lines.pop()
    if left := len(skills) - len(lines):
        lines.append(f"Call job_skill with no name to see {left} more.")
    opening = "The owner's skills. If one suits the request, load it with job_skill and follow it."
    return "\n".join([opening, *lines])


def called_for(skills: Sequence[Skill], goal: str) -> Skill | None:
    """The closest, if the request has its whole name, or shares enough with its description."""

    def score(skill: Skill) -> int:
        name = matching.stems(skill.name)
        named = bool(name) and name <= matching.stems(goal)
        return matching.closeness(goal, skill.name, skill.description) + named

    best = max(skills, key=score, default=None)
    return best if best and score(best) >= 3 else None
