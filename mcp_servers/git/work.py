"""One conversation's branch in the scratch clone. It has no files that a command could alter:
only a patch makes a new tree."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.text import one_line
from mcp_servers.git import remote
from mcp_servers.git.project import Project
from mcp_servers.git.running import PLAIN_DIFF

PREFIX = "equerry/"
_SHARED = ("main", "master", "trunk", "develop", "head")


class Outcome(Record):
    """Of one of the repo's commands, on one tree."""

    tree: str
    command: str
    exit_code: int
    passed: bool
    seconds: float
    # The last lines that it printed.
    ending: str


class Work(Record):
    space: str
    branch: str
    # The default branch, and its commit when this began.
    default: str
    base: str
    tree: str
    # What is not pushed yet is always one commit, so that a review shows all that would leave.
    commit: str
    pushed: str | None = None
    # The analysis and the plan themselves are in the journal.
    planned: bool = False
    outcomes: dict[str, Outcome] = {}
    # A hash of the latest patch, by which a call that is repeated after a crash is known.
    patch: str = ""

    @property
    def parent(self) -> str:
        return self.pushed or self.base

    def saved(self, project: Project, **update: Any) -> Self:
        new, file = self.model_copy(update=update), _file(project, self.space)
        (draft := file.with_suffix(".draft")).write_text(new.model_dump_json(), "utf-8")
        draft.replace(file)
        return new

    def diff(self, project: Project, *options: str, since: str = "", path: str = "") -> str:
        sides = since or self.base, self.tree, "--", *[path] * bool(path)
        return project.in_clone("diff", "--text", *PLAIN_DIFF, *options, *sides).checked()

    def is_committed(self, project: Project) -> bool:
        return tree_of(project, self.commit) == self.tree

    def committed(self, project: Project, message: str) -> Self:
        if tree_of(project, self.parent) == self.tree:
            raise EquerryError("invalid_state", "There is nothing to commit. Call git_patch first.")
        return self.saved(project, commit=self.as_commit(project, message))

    def as_commit(self, project: Project, message: str) -> str:
        text = f"{message.strip()}\n".encode(errors="replace")
        line = "commit-tree", self.tree, "-p", self.parent
        return project.in_clone(*line, given=text, env=project.author()).checked()


def find(project: Project, space: str) -> Work | None:
    with suppress(OSError, ValueError):
        return Work.model_validate_json(_file(project, space).read_bytes())
    return None


def begin(project: Project, space: str, name: str) -> Work:
    """From the newest commit of the remote's default branch."""
    default, base = remote.newest(project)
    branch, tree = branch_for(name, default), tree_of(project, base)
    work = Work(space=space, branch=branch, default=default, base=base, tree=tree, commit=base)
    return work.saved(project)


def branch_for(name: str, default: str) -> str:
    """Always under our own prefix, so that no branch of a person's is ever moved."""
    bare = re.sub(r"^(?:refs/)?(?:heads/|remotes/)?(?:origin/)?", "", name.strip())
    words = re.findall(r"[^\W_]+", bare.removeprefix(PREFIX).lower())
    branch = PREFIX + "-".join(words)[:60].rstrip("-")
    if bare.lower() in (*_SHARED, default.lower()) or branch == default:
        raise EquerryError(
            "denied",
            f"Work never goes onto {one_line(bare, 60)}, or any default branch. Name a new one.",
        )
    if not words:
        raise EquerryError("invalid_argument", "A branch needs a name. Give one like fix-dates.")
    return branch


def tree_of(project: Project, commit: str) -> str:
    return project.in_clone("rev-parse", f"{commit}^{{tree}}").checked()


def _file(project: Project, space: str) -> Path:
    return project.folder / f"{space}.json"
