"""How a branch stands, and what each lane may send to the remote."""

import re
from typing import Literal

from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.sources import CHECKS
from capabilities.text import count, some
from mcp_servers.git.project import Project
from mcp_servers.git.work import Outcome, Work

_NO_TESTS = "the repo has no test command (`equerry add repo PATH --test COMMAND`)"
_TESTS = re.compile(r"(?i)(?:^|[/_.-])(?:tests?|specs?|conftest)(?:[/_.-]|$)")
_AUTOMATION = re.compile(r"\.github/|\.gitlab-ci|\.circleci/|\.buildkite/|\.husky/|Jenkinsfile")
_SETTINGS = re.compile(
    r"(?:^|/)(?:Makefile|package\.json|pyproject\.toml|conftest\.py|(?:pytest|tox)\.ini|"
    r"setup\.cfg|\.?ruff\.toml|\.flake8|\.?eslint[^/]*)$"
)


class Standing(Record):
    """A branch, measured against the default branch."""

    branch: str
    tree: str
    # None while patches wait to be committed.
    commit: str | None = None
    files: int
    added: int
    removed: int
    # For each of the repo's commands that has run on this tree, and any other that must.
    checks: dict[str, Literal["passed", "failed", "not run"]]
    # What keeps it from being a pull request that is ready for review.
    unmet: list[str]

    @property
    def size(self) -> str:
        return f"{count(self.files, 'file')}, +{self.added:,} -{self.removed:,}"

    def words(self) -> str:
        checks = "".join(f"; {name} {state}" for name, state in self.checks.items())
        return f"{self.branch}: {self.size}{checks}."


def outcomes(project: Project, work: Work) -> dict[str, Outcome]:
    """Those on exactly these files, with the command that the repo has now."""
    return {
        name: each
        for name in CHECKS
        if (each := work.outcomes.get(name))
        and (each.tree, each.command) == (work.tree, getattr(project.source, name))
    }


def standing(project: Project, work: Work) -> Standing:
    source, changed, ran = project.source, _changed(project, work), outcomes(project, work)
    added, removed = (sum(each[side] for each in changed.values()) for side in (0, 1))
    checks: dict[str, Literal["passed", "failed", "not run"]] = {
        name: "not run" for name in ("test", "lint") if getattr(source, name)
    }
    checks |= {name: "passed" if each.passed else "failed" for name, each in ran.items()}
    unmet = [_NO_TESTS] * (not source.test) + [
        f"{name} {'has not run' if state == 'not run' else state} on this commit"
        for name, state in checks.items()
        if state != "passed" and name in ("test", "lint")
    ]
    sizes = ("files", len(changed), source.max_files), ("lines", added + removed, source.max_lines)
    unmet += [
        f"it changes {n:,} {what}, over the cap of {cap:,}" for what, n, cap in sizes if n > cap
    ]
    return Standing(
        branch=work.branch,
        tree=work.tree,
        commit=work.commit if work.is_committed(project) else None,
        files=len(changed),
        added=added,
        removed=removed,
        checks=checks,
        unmet=unmet,
    )


def require_allowed(state: Standing, lane: str | None, *, is_draft_with_note: bool) -> None:
    """The owner's own call has no lane, and gets warnings instead."""
    if not state.unmet or lane is None or (lane == "genius" and is_draft_with_note):
        return
    other = (
        "call git_pull_request with draft=true and a design_note"
        if lane == "genius"
        else "end with what you found, and the owner is asked to review it"
    )
    raise EquerryError(
        "denied", f"Nothing was sent: {'; '.join(state.unmet)}. Put that right, or {other}."
    )


def warnings(project: Project, work: Work, state: Standing) -> list[str]:
    changed = _changed(project, work)
    doubts = {
        "It alters or removes tests, in {}.": [
            name for name, (_, removed) in changed.items() if removed and _TESTS.search(name)
        ],
        "It changes {}, which may decide what the checks do.": [*filter(_SETTINGS.search, changed)],
        "It changes {}, which may run with the repo's secrets.": [
            *filter(_AUTOMATION.match, changed)
        ],
    }
    return [
        *(f"{text[0].upper()}{text[1:]}." for text in state.unmet),
        *(text.format(some(names, 3)) for text, names in doubts.items() if names),
    ]


def _changed(project: Project, work: Work) -> dict[str, tuple[int, int]]:
    """The lines added and removed in each file."""
    said = work.diff(project, "--numstat", "--no-renames", "-z")
    counted = re.findall(r"([-\d]+)\t([-\d]+)\t([^\0]+)", said)
    found = {}
    for added, removed, name in counted:
        if added == "-":
            # git counts no lines in what has a zero byte.
            lines = work.diff(project, "--unified=0", path=f":(literal){name}").partition("\n@@")[2]
            added, removed = lines.count("\n+"), lines.count("\n-")
        found[name] = int(added), int(removed)
    return found
