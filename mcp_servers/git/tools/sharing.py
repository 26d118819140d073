"""The tools whose effect others see: a push, a pull request and a comment. Each asks."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.text import one_line
from capabilities.wire import EARLIER_WORK
from mcp_servers.git import proposals, rules
from mcp_servers.git.github import GitHub
from mcp_servers.git.server import GitServer
from mcp_servers.git.tools import Name, Number, traits
from mcp_servers.git.work import Work
from mcp_servers.kit.tools import Call, Toolbox, about

# GitHub takes 65,536 in all.
_MAX_TEXT = 30_000
_CLOCKS_APART = timedelta(hours=1)
_OUT = {"outward": True, "only_adds": True, "sends": (EARLIER_WORK,)}

toolbox = Toolbox()


@toolbox.tool("change", "Push the branch", **traits("push", **_OUT))
def git_push(git: GitServer, call: Call, repo: Name = None) -> Change:
    """Push your branch's commit, with no pull request."""
    project = git.project(call, repo, "change")
    work = git.begun(call, project)
    state = rules.standing(project, work)
    _require_changes(work, state)
    if not state.commit:
        raise EquerryError("invalid_state", "Some patches are not committed. Call git_commit.")
    rules.require_allowed(state, call.situation.lane, is_draft_with_note=False)
    if not (parts := proposals.pushing(project, work)):
        raise EquerryError("already_done", "That commit is pushed. Call git_pull_request.")
    heading = f"Push {work.branch} of {project.name} ({state.size})"
    return proposals.review(project, work, state, call.situation, parts, heading)


@toolbox.tool("change", "Open a pull request", **traits("pull request, pr , fix , bug", **_OUT))
def git_pull_request(
    git: GitServer,
    call: Call,
    title: Annotated[str, about("One line", pattern=r"\S", max_length=250)],
    body: Annotated[str, about("What was wrong, and what this does", max_length=_MAX_TEXT)] = "",
    draft: bool = False,
    design_note: Annotated[str, about("For a draft: the design", max_length=_MAX_TEXT)] = "",
    repo: Name = None,
) -> Change:
    """Commit what is left, push your branch and open a pull request. Run git_check first."""
    project, situation = git.project(call, repo, "change"), call.situation
    github, title, design_note = (
        GitHub(project, to_write=True),
        one_line(title),
        design_note.strip(),
    )
    with project.lock:
        work = git.begun(call, project)
        state = rules.standing(project, work)
        _require_changes(work, state)
        rules.require_allowed(state, situation.lane, is_draft_with_note=draft and bool(design_note))
        if not state.commit:
            work = work.committed(project, title)
            state = rules.standing(project, work)
    parts = proposals.pushing(project, work)
    if pull := github.open_pull(work.branch):
        if not parts:
            raise EquerryError("already_done", f"It is open as #{pull['number']}. Tell the owner.")
        # What only a draft may have must not get into one that is ready.
        rules.require_allowed(state, situation.lane, is_draft_with_note=bool(pull.get("draft")))
        heading = f"Add to pull request #{pull['number']} of {github.name} ({state.size})"
        return proposals.review(project, work, state, situation, parts, heading)
    issue = situation.fix.issue if situation.fix else None
    closes = issue and not re.search(rf"(?i)\b(?:fix|clos|resolv)\w* #{issue}\b", body)
    pieces = (
        body.strip(),
        design_note and f"## Design note\n\n{design_note}",
        closes and f"Fixes #{issue}",
    )
    text = "\n\n".join(each for each in pieces if each)
    request = {
        "title": title,
        "body": text,
        "head": work.branch,
        "base": work.default,
        "draft": draft,
    }
    target = f"pull request from {work.branch}"
    parts.append(proposals.part(project, "open", target, work.commit, request=request))
    heading = f"Open a {'draft ' * draft}pull request in {github.name}: {one_line(title, 80)}"
    return proposals.review(
        project, work, state, situation, parts, heading, f"{title}\n\n{text}".strip()
    )


@toolbox.tool("change", "Comment on GitHub", **traits("comment", **_OUT))
def git_comment(
    git: GitServer,
    call: Call,
    number: Number,
    body: Annotated[str, about("In Markdown", pattern=r"\S", max_length=2 * _MAX_TEXT)],
    repo: Name = None,
) -> Change:
    """Comment on an issue or a pull request."""
    project, body = git.project(call, repo, "change"), body.strip()
    github = GitHub(project, to_write=True)
    title = one_line(github.ask("GET", f"/issues/{number}")["title"], 80)
    # By these, a check after a crash tells this comment from an earlier one in the same words.
    since = f"{datetime.now(UTC) - _CLOCKS_APART:%Y-%m-%dT%H:%M:%SZ}"
    known = [each["id"] for each in github.every(f"/issues/{number}/comments", since=since)]
    said = {"number": number, "body": body, "since": since, "known": known}
    return Change(
        summary=f"Comment on #{number} of {github.name}",
        preview=f"On “{title}”. Others may see it at once. Undo can only delete it.\n\n{body}",
        parts=(proposals.part(project, "comment", f"comment on #{number}", None, **said),),
        warnings=tuple(proposals.exposure(project, call.situation)),
    )


def _require_changes(work: Work, state: rules.Standing) -> None:
    if not state.files:
        raise EquerryError("invalid_state", f"{work.branch} changes nothing. Call git_patch first.")
