"""Draws a push, a pull request or a comment for the owner's review."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

from capabilities.changes import Change, Part
from capabilities.errors import EquerryError
from capabilities.facts import Facts
from capabilities.text import one_line, some
from capabilities.wire import Situation
from mcp_servers.git import remote, rules
from mcp_servers.git.project import Project
from mcp_servers.git.work import Work

MAX_DIFF_CHARACTERS = 2_000_000


def part(project: Project, action: str, target: str, version: str | None, **payload: Any) -> Part:
    """An undo can take each of these down again, but not keep anyone from having seen it."""
    return Part(
        server="git",
        action=action,
        sources=(project.name,),
        account=project.source.identity,
        target=f"{project.name} {target}",
        version=version,
        payload=payload,
        undoable=False,
    )


def pushing(project: Project, work: Work) -> list[Part]:
    """None if the remote has this commit already."""
    if not project.source.remote:
        raise EquerryError(
            "invalid_state",
            f"{project.name} has no remote. The owner can set one with `equerry add repo PATH "
            "--remote URL`.",
        )
    branches = remote.branches(project)
    tip = branches.tips.get(work.branch)
    if work.branch == branches.default:
        raise EquerryError("denied", f"{work.branch} is the default branch. Call git_branch.")
    if tip not in (None, work.pushed, work.commit):
        raise EquerryError(
            "invalid_state",
            f"The remote's {work.branch} has other commits, and nothing is ever forced. Give this "
            "work another name with git_branch.",
        )
    said = {"branch": work.branch, "commit": work.commit, "space": work.space}
    push = part(project, "push", f"branch {work.branch}", tip, **said)
    return [push] * (tip != work.commit)


def review(
    project: Project,
    work: Work,
    state: rules.Standing,
    situation: Situation,
    parts: Sequence[Part],
    heading: str,
    text: str = "",
) -> Change:
    """The words, the results and the diff, as one change."""
    adds = parts[0].action == "push" and parts[0].version
    diff = re.sub(r"(?m)^index .*\n", "", work.diff(project, since=adds or ""))
    if len(diff) > MAX_DIFF_CHARACTERS:
        raise EquerryError(
            "too_large", "The diff is over 2 MB, too much to review. Split the work."
        )
    lines = [f"{work.branch} → {work.default} at {project.source.remote}", f"Size: {state.size}"]
    ran = rules.outcomes(project, work)
    for name in dict.fromkeys(("test", "lint", *ran)):
        if each := ran.get(name):
            result = "passed" if each.passed else f"FAILED with {each.exit_code}"
            lines.append(
                f"{name.title()}: {result} in {each.seconds:g} s ({one_line(each.command)})"
            )
            lines += [_set_in(each.ending)] * bool(each.ending)
        else:
            lines.append(
                f"{name.title()}: {state.checks.get(name, 'the repo has no command for it')}"
            )
    message = project.in_clone("log", "-1", "--format=%B", work.commit).checked()
    lines += ["", "Pull request:", _set_in(text)] * bool(text)
    lines += ["", f"Commit {work.commit[:10]}:", _set_in(message)]
    back = "close it and " * bool(text) + "delete the branch"
    lines += [
        "",
        "Since the last push:" if adds else f"Others may see it at once. Undo can only {back}.",
    ]
    return Change(
        summary=heading,
        preview="\n".join([*lines, "", diff]),
        format="diff",
        parts=tuple(_with_record(each, state) for each in parts),
        warnings=(*rules.warnings(project, work, state), *exposure(project, situation)),
    )


def exposure(project: Project, situation: Situation) -> list[str]:
    other = [name for name in situation.exposed if name != project.name]
    return [f"The model wrote this after reading {some(other, 3)}."] * bool(other)


def _with_record(part: Part, state: rules.Standing) -> Part:
    payload = part.payload | {"shown": state.model_dump()}
    return part.model_copy(update={"payload": payload, "facts": Facts(earlier_work=state.tree)})


def _set_in(text: str) -> str:
    """So that none of its lines can pass for one of ours, or of the diff."""
    return textwrap.indent(text, "    ")
