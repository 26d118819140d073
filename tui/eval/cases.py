"""What a task is, and how files of them are read."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from capabilities.errors import EquerryError
from capabilities.records import Record, explain
from tui.demo import world

Kind = Literal["one_tool", "several_tools", "no_tool", "unanswerable"]
KINDS: tuple[Kind, ...] = get_args(Kind)
HALVES = {half: Path(__file__).parent / f"cases/{half}.toml" for half in ("tuning", "held_out")}

What = Literal[
    "file added",
    "file changed",
    "file removed",
    "folder added",
    "folder removed",
    "mail sent",
    "mail added",
    "mail moved",
    "mail marked",
    "mail removed",
    "mailbox added",
    "event added",
    "event changed",
    "event removed",
    "todo added",
    "todo changed",
    "todo removed",
    "other",
]


def _compiles(pattern: str) -> str:
    try:
        re.compile(world.dated(pattern, datetime.now(UTC)))
    except (re.error, OverflowError) as error:
        raise ValueError(f"{pattern[:60]!r} is no regular expression ({error})") from None
    return pattern


def _inside(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
        raise ValueError("a document's name must be a path inside the folder, like home/car.md")
    return name


def _moment(text: str) -> str:
    try:
        datetime.fromisoformat(world.dated(text, datetime.now(UTC)))
    except (ValueError, OverflowError):
        raise ValueError("write a time like {date +1} 09:30") from None
    return text


Patterns = Annotated[
    tuple[Annotated[str, AfterValidator(_compiles)], ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]
_Moment = Annotated[str, AfterValidator(_moment)]
_Header = Annotated[str, Field(pattern=r"^[^\r\n\x0b\x0c\x1c-\x1e\x85\u2028\u2029]*$")]


class Wanted(Record):
    """One difference that the job must make. Every other name is a field of that difference."""

    model_config = ConfigDict(frozen=True, extra="allow")
    __pydantic_extra__: dict[str, Patterns] = Field(init=False)

    what: What


class Mail(Record):
    sender: _Header = Field(alias="from")
    subject: _Header
    body: str = ""
    hours_ago: int = Field(default=1, ge=0, le=500_000)


class Event(Record):
    title: str
    start: _Moment
    end: _Moment
    location: str = ""


class Case(Record):
    id: str = Field(pattern=r"^[\w.-]{1,60}$")
    kind: Kind = "one_tool"
    ask: str = Field(pattern=r"\S", max_length=100_000)
    says: Patterns = ()
    never: Patterns = ()
    # How far into the answer a fact may be. Without it, a list of everything would always pass.
    within: int = Field(default=400, ge=1)
    changes: tuple[Wanted, ...] = ()
    # What the world holds besides, for this task only.
    documents: dict[Annotated[str, AfterValidator(_inside)], str] = {}
    mail: tuple[Mail, ...] = ()
    events: tuple[Event, ...] = ()
    local_only: bool = False

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not (self.says or self.changes or self.kind in ("unanswerable", "no_tool")):
            raise ValueError("give `says` or `changes`, or any answer would pass")
        return self


class _File(Record):
    case: tuple[Case, ...] = Field(min_length=1)


def read(path: Path) -> tuple[Case, ...]:
    try:
        return _File.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig"))).case
    except OSError as error:
        cause = str(error.strerror)
    except ValidationError as error:
        cause = explain(error)
    except UnicodeDecodeError:
        cause = "it is not saved as UTF-8"
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        cause = str(error)
    raise EquerryError(
        "invalid_argument",
        f"Cannot read tasks from {path}: {cause}. See docs/eval.md for the form.",
    )


def gather(paths: Iterable[Path], only: Iterable[str]) -> list[Case]:
    """The tasks in these files or folders. `only` has ids and kinds; none stands for all."""
    files = [
        f for path in paths for f in (sorted(path.glob("*.toml")) if path.is_dir() else [path])
    ]
    cases = [case for file in dict.fromkeys(files) for case in read(file)]
    if not cases:
        raise EquerryError("not_found", "That folder has no .toml file of tasks. Name another.")
    if twice := [id for id, count in Counter(case.id for case in cases).items() if count > 1]:
        raise EquerryError("invalid_argument", f"Two tasks have the id {twice[0]}. Rename one.")
    wanted = set(only)
    if unknown := wanted - {name for case in cases for name in (case.id, case.kind)}:
        raise EquerryError(
            "not_found", f"No task has the id or kind {min(unknown)}. See `equerry eval --list`."
        )
    return [case for case in cases if not wanted or {case.id, case.kind} & wanted]
