"""Carries out each kind of part, and reads back from the remote or GitHub what became of it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from capabilities.changes import Change, Part, Receipt
from capabilities.errors import EquerryError
from mcp_servers.git import proposals, remote, work
from mcp_servers.git.github import GitHub, Unanswered
from mcp_servers.git.project import Project


class Effect(NamedTuple):
    # Acts, or says why the part is stale. Gives any complaint that leaves the outcome open.
    act: Callable[[Project, Part], str | Receipt]
    # The receipt, if it has happened.
    look: Callable[[Project, Part], Receipt | None]


def apply(project: Project, part: Part) -> Receipt:
    try:
        said = _EFFECTS[part.action].act(project, part)
    except Unanswered as error:
        said = error.message
    if isinstance(said, Receipt):
        return said
    try:
        return check(project, part, said)
    except EquerryError as error:
        return Receipt(status="unknown", text=f"It could not be read back. {error.message}")


def check(project: Project, part: Part, cause: str = "It was interrupted.") -> Receipt:
    if receipt := _EFFECTS[part.action].look(project, part):
        return receipt
    if part.action == "comment":
        # It may yet arrive, and unlike the others it would then be there twice.
        return Receipt(status="unknown", text=f"GitHub does not show the comment. {cause}")
    return Receipt(status="failed", text=f"Not done: {part.action} {part.target}. {cause}")


def _done(text: str, back: Part | None = None, words: str = "", **output: Any) -> Receipt:
    inverse = Change(summary=words, preview=words, parts=(back,)) if back else None
    return Receipt(status="done", text=text, output=output, inverse=inverse)


def _stale(text: str) -> Receipt:
    return Receipt(status="stale", text=f"Not done: {text}")


def _push(project: Project, part: Part) -> str | Receipt:
    branch, branches = part.payload["branch"], remote.branches(project)
    if branch == branches.default or not branch.startswith(work.PREFIX):
        raise EquerryError("denied", f"{branch} is the default branch now. Use another.")
    if branches.tips.get(branch) != part.version:
        return _stale(f"the remote's {branch} has changed since the review. Ask again.")
    move = remote.push if part.action == "push" else remote.delete
    return f"git says: {move(project, part.payload['commit'], branch).complaint}"


def _pushed(project: Project, part: Part) -> Receipt | None:
    branch, commit = part.payload["branch"], part.payload["commit"]
    if remote.branches(project).tips.get(branch) != commit:
        return None
    with project.lock:
        if (ours := work.find(project, part.payload["space"])) and ours.branch == branch:
            ours.saved(project, pushed=commit, commit=commit)
    back = proposals.part(
        project, "delete", f"branch {branch}", commit, branch=branch, commit=commit
    )
    # Taking a commit off a branch that stays would need force.
    return _done(
        f"Pushed {commit[:10]} to {branch} of {project.name}.",
        None if part.version else back,
        f"Delete the branch {branch} from {project.source.remote}",
        branch=branch,
        commit=commit,
    )


def _deleted(project: Project, part: Part) -> Receipt | None:
    gone = (branch := part.payload["branch"]) not in remote.branches(project).tips
    return _done(f"Deleted the branch {branch} of {project.name}.") if gone else None


def _open(project: Project, part: Part) -> str | Receipt:
    request = part.payload["request"]
    if remote.branches(project).tips.get(request["head"]) != part.version:
        return _stale(f"the remote's {request['head']} is not what was reviewed. Ask again.")
    GitHub(project, to_write=True).ask("POST", "/pulls", request)
    return "GitHub accepted it, but does not list it."


def _opened(project: Project, part: Part) -> Receipt | None:
    github = GitHub(project)
    if not (pull := github.open_pull(part.payload["request"]["head"])):
        return None
    number, kind = pull["number"], "draft pull request" if pull.get("draft") else "pull request"
    return _done(
        f"Opened {kind} #{number}: {pull['html_url']}",
        proposals.part(project, "close", f"pull request {number}", None, number=number),
        f"Close {kind} #{number} of {github.name}",
        number=number,
        url=pull["html_url"],
    )


def _close(project: Project, part: Part) -> str | Receipt:
    github, path = GitHub(project, to_write=True), f"/pulls/{part.payload['number']}"
    if github.ask("GET", path).get("merged"):
        return _stale("it has been merged. Revert it on GitHub.")
    github.ask("PATCH", path, {"state": "closed"})
    return "GitHub still shows it as open."


def _closed(project: Project, part: Part) -> Receipt | None:
    pull = GitHub(project).ask("GET", f"/pulls/{part.payload['number']}")
    closed = pull["state"] == "closed" and not pull.get("merged")
    return _done(f"Closed pull request #{pull['number']}.") if closed else None


def _comment(project: Project, part: Part) -> str | Receipt:
    path = f"/issues/{part.payload['number']}/comments"
    made = GitHub(project, to_write=True).ask("POST", path, {"body": part.payload["body"]})
    return _of_comment(project, part, made)


def _commented(project: Project, part: Part) -> Receipt | None:
    said = part.payload
    for each in GitHub(project).every(f"/issues/{said['number']}/comments", since=said["since"]):
        if each["body"] == said["body"] and each["id"] not in said["known"]:
            return _of_comment(project, part, each)
    return None


def _of_comment(project: Project, part: Part, made: dict[str, Any]) -> Receipt:
    number, id = part.payload["number"], made["id"]
    back = proposals.part(project, "uncomment", f"comment {id}", None, id=id, body=made["body"])
    words = f"Delete the comment on #{number} of {project.source.github}"
    return _done(f"Commented on #{number}: {made['html_url']}", back, words, url=made["html_url"])


def _stored_comment(project: Project, part: Part) -> dict[str, Any] | None:
    try:
        return dict(GitHub(project).ask("GET", f"/issues/comments/{part.payload['id']}"))
    except EquerryError as error:
        if error.code == "not_found":
            return None
        raise


def _uncomment(project: Project, part: Part) -> str | Receipt:
    if stored := _stored_comment(project, part):
        if stored["body"] != part.payload["body"]:
            return _stale("the comment has been edited since. Delete it on GitHub.")
        GitHub(project, to_write=True).ask("DELETE", f"/issues/comments/{stored['id']}")
    return "GitHub still shows it."


def _uncommented(project: Project, part: Part) -> Receipt | None:
    return None if _stored_comment(project, part) else _done("Deleted the comment.")


_EFFECTS = {
    "push": Effect(_push, _pushed),
    "delete": Effect(_push, _deleted),
    "open": Effect(_open, _opened),
    "close": Effect(_close, _closed),
    "comment": Effect(_comment, _commented),
    "uncomment": Effect(_uncomment, _uncommented),
}
