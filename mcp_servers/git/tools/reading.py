"""The tools that read: the conversation's branch if it has one, and else the owner's checkout."""

import re
from collections.abc import Callable
from typing import Annotated, NamedTuple

from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.text import one_line
from mcp_servers.git import rules
from mcp_servers.git.github import GitHub
from mcp_servers.git.project import Project
from mcp_servers.git.running import PLAIN_DIFF, Done
from mcp_servers.git.server import GitServer
from mcp_servers.git.tools import Name, Number, traits
from mcp_servers.git.work import Work
from mcp_servers.kit import decoding
from mcp_servers.kit.tools import Answer, Call, Toolbox, about

MAX_CHARACTERS = 60_000
_MAX_LINE_CHARACTERS = 300
_FINE = ("success", "neutral", "skipped")
_GOING = ("pending", "queued", "in_progress", "waiting", "requested")

toolbox = Toolbox()

Within = Annotated[str, about("A file or folder in the repo", max_length=1000)]
Checkout = Annotated[bool, about("Look at the owner's checkout, not at your branch")]


class Text(Answer):
    text: str
    work: rules.Standing | None = None

    def words(self) -> str:
        return f"{self.work.words()}\n{self.text}".strip() if self.work else self.text or "Nothing."


class Comment(Record):
    author: str
    text: str


class Issue(Answer):
    number: int
    title: str
    state: str
    url: str
    author: str
    labels: list[str]
    text: str
    comments: list[Comment]

    def words(self) -> str:
        head = f"#{self.number} {self.title} ({self.state}, by {self.author})\n{self.text}"
        return "\n\n".join([head, *(f"{each.author}: {each.text}" for each in self.comments)])


class Run(Record):
    name: str
    state: str
    summary: str


class Ci(Answer):
    commit: str
    state: str
    runs: list[Run]

    def words(self) -> str:
        runs = (f"{each.name}: {each.state} {each.summary}".strip() for each in self.runs)
        return "\n".join([f"CI of {self.commit[:10]}: {self.state}", *runs])


class _Place(NamedTuple):
    project: Project
    work: Work | None

    @property
    def git(self) -> Callable[..., Done]:
        return self.project.in_clone if self.work else self.project.in_checkout


def _place(git: GitServer, call: Call, repo: str | None, checkout: bool) -> _Place:
    project = git.project(call, repo)
    return _Place(project, None if checkout else git.work(call, project))


def _text(text: str, more: str, work: rules.Standing | None = None) -> Text:
    note = f"Cut at {MAX_CHARACTERS:,} characters. {more}" if text[MAX_CHARACTERS:] else None
    return Text(text=text[:MAX_CHARACTERS], note=note, work=work)


def _within(path: str) -> list[str]:
    path = path.removeprefix("./").strip("/")
    if ".." in path.split("/") or path.startswith(":"):
        raise EquerryError("invalid_argument", "Give a path within the repo, like src/app.py.")
    return [path] * (path not in ("", "."))


@toolbox.tool("read", "Show a repo's status", **traits("uncommitted, branch", "text"))
def git_status(git: GitServer, call: Call, repo: Name = None, checkout: Checkout = False) -> Text:
    """The branch, and which files have changed."""
    project, work = _place(git, call, repo, checkout)
    if work:
        return _text(work.diff(project, "--name-status"), "", rules.standing(project, work))
    return _text(project.in_checkout("status", "--short", "--branch").checked(), "Use git_diff.")


@toolbox.tool("read", "List commits", **traits("commit, changelog, release notes", "text"))
def git_log(
    git: GitServer,
    call: Call,
    path: Within = "",
    limit: Annotated[int, about("At most this many", ge=1, le=500)] = 20,
    repo: Name = None,
    checkout: Checkout = False,
) -> Text:
    """The latest commits, each with its id, date, author and subject."""
    place = _place(git, call, repo, checkout)
    start = place.work.commit if place.work else "HEAD"
    said = place.git("log", f"-{limit}", "--format=%h %as %an: %s", start, "--", *_within(path))
    return _text(said.checked(), "Lower `limit`.")


@toolbox.tool("read", "Show a diff", **traits("diff, uncommitted, commit", "text"))
def git_diff(
    git: GitServer,
    call: Call,
    revision: Annotated[
        str, about("A commit, or A..B, in the checkout", pattern=r"^(\w[\w./~^@{}-]{0,200})?$")
    ] = "",
    path: Within = "",
    repo: Name = None,
    checkout: Checkout = False,
) -> Text:
    """What your branch changes. With no branch, what is not committed in the checkout."""
    project, work = _place(git, call, repo, checkout or bool(revision))
    if work:
        diff = work.diff(project, path="".join(_within(path)))
        return _text(diff, "Pass a `path`.", rules.standing(project, work))
    verb = "show" if revision and ".." not in revision else "diff"
    said = project.in_checkout(verb, *PLAIN_DIFF, revision or "HEAD", "--", *_within(path))
    return _text(said.checked(), "Pass a `path`.")


@toolbox.tool("read", "Search the code", **traits("code , codebase, function, bug", "text"))
def git_search(
    git: GitServer,
    call: Call,
    query: Annotated[str, about("Exact text, in any case", min_length=1, max_length=1000)],
    path: Within = "",
    regex: Annotated[bool, about("It is an extended regular expression")] = False,
    repo: Name = None,
    checkout: Checkout = False,
) -> Text:
    """Find lines in the tracked files, each with its path and line number."""
    place = _place(git, call, repo, checkout)
    tree = [place.work.tree] if place.work else []
    how = "-E" if regex else "-F"
    said = place.git("grep", "-nIi", how, "-e", query, *tree, "--", *_within(path))
    found = "" if said.code == 1 else said.checked("Check the query.")
    lines = (line.removeprefix(f"{tree[0]}:" if tree else "") for line in found.split("\n"))
    return _text("\n".join(line[:_MAX_LINE_CHARACTERS] for line in lines), "Narrow it down.")


@toolbox.tool("read", "Read the code", **traits("code , codebase, function, bug", "text"))
def git_read(
    git: GitServer,
    call: Call,
    path: Within = "",
    start_line: Annotated[int, about("Counted from 1", ge=1)] = 1,
    end_line: Annotated[int | None, about("The last to give", ge=1)] = None,
    repo: Name = None,
    checkout: Checkout = False,
) -> Text:
    """Read a file as your branch or the last commit has it, or list the files in a folder."""
    place = _place(git, call, repo, checkout)
    tree, within = place.work.tree if place.work else "HEAD", _within(path)
    names = place.git("ls-tree", "-r", "-z", "--name-only", tree, "--", *within).checked()
    if within and not names:
        raise EquerryError("not_found", f"There is no {one_line(path, 200)}. Use git_search.")
    if names.split("\0")[:-1] != within:
        return _text(names.replace("\0", "\n"), "Pass a folder in it.")
    read = place.git("cat-file", "blob", f"{tree}:{within[0]}")
    if read.code or not (saved := decoding.read_saved(read.data)):
        raise EquerryError("invalid_argument", f"{within[0]} is no text file. Read another.")
    lines = re.findall(r".*\n|.+", saved.text)
    text = "".join(lines[start_line - 1 : end_line])
    reached = start_line + text[:MAX_CHARACTERS].count("\n")
    return _text(text, f"For more, pass start_line={reached}.")


@toolbox.tool(
    "read",
    "Read an issue",
    **traits("issue, pull request, bug", "title", "text", "author", "labels", "comments"),
)
def git_issue(git: GitServer, call: Call, number: Number, repo: Name = None) -> Issue:
    """An issue or a pull request on GitHub, with its comments."""
    github = GitHub(git.project(call, repo))
    said = github.ask("GET", f"/issues/{number}")
    every = list(github.every(f"/issues/{number}/comments")) if said.get("comments") else []
    kept, room = list[Comment](), MAX_CHARACTERS
    for each in reversed(every):
        if (room := room - len(each["body"] or "") - 100) < 0:
            break
        kept.insert(0, Comment(author=_login(each), text=each["body"] or ""))
    return Issue(
        number=number,
        title=said["title"],
        state=said["state"],
        url=said["html_url"],
        author=_login(said),
        labels=[each if isinstance(each, str) else each["name"] for each in said["labels"]],
        text=said.get("body") or "",
        comments=kept,
        note=f"Only {len(kept)} late comments fit. See its page."
        if len(kept) < len(every)
        else None,
    )


@toolbox.tool("read", "Show the CI status", **traits("ci , pipeline, checks, build", "runs"))
def git_ci(
    git: GitServer,
    call: Call,
    pull_request: Number | None = None,
    revision: Annotated[str, about("A branch or commit", pattern=r"^(\w[\w./~^-]{0,200})?$")] = "",
    repo: Name = None,
) -> Ci:
    """How the checks on GitHub stand. By default, for what you pushed, or else the checkout."""
    project, work = _place(git, call, repo, bool(revision or pull_request))
    github = GitHub(project)
    if pull_request:
        commit = github.ask("GET", f"/pulls/{pull_request}")["head"]["sha"]
    else:
        # Only an id goes out, and none of the caller's words.
        named = f"{revision or 'HEAD'}^{{commit}}"
        commit = (
            work.parent if work else project.in_checkout("rev-parse", "--verify", named).checked()
        )
    runs = [
        (
            each["name"],
            each["conclusion"] or each["status"],
            (each.get("output") or {}).get("title"),
        )
        for each in github.every(f"/commits/{commit}/check-runs", "check_runs")
    ] + [
        (each["context"], each["state"], each.get("description"))
        for each in github.every(f"/commits/{commit}/status", "statuses")
    ]
    states = {state for _, state, _ in runs} - set(_FINE)
    overall = "failure" if states - set(_GOING) else "pending" if states else "success"
    shown = [Run(name=n, state=s, summary=one_line(said or "", 200)) for n, s, said in runs]
    return Ci(commit=commit, state=overall if runs else "none", runs=shown)


def _login(item: dict[str, object]) -> str:
    user = item.get("user")
    return str(user["login"]) if isinstance(user, dict) else "ghost"
