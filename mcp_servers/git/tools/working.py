"""The tools that work in the scratch clone. Nothing that they do leaves it, so none asks."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from capabilities.errors import EquerryError
from capabilities.text import one_line
from mcp_servers.git import checks, patching, rules
from mcp_servers.git import work as works
from mcp_servers.git.project import Project
from mcp_servers.git.server import GitServer
from mcp_servers.git.tools import Name, traits
from mcp_servers.git.work import Outcome, Work
from mcp_servers.kit.blobs import digest
from mcp_servers.kit.tools import Answer, Call, Strings, Toolbox, about

MAX_PATCH_CHARACTERS = 1_000_000
_CODING = "fix , bug, patch, refactor, implement"

toolbox = Toolbox()

Checks = Annotated[
    list[Literal["test", "lint", "build", "coverage"]],
    BeforeValidator(
        lambda v: v.replace("tests", "test").replace(",", " ").split() if isinstance(v, str) else v
    ),
]


class Progress(Answer):
    work: rules.Standing

    def words(self) -> str:
        return self.work.words()


class Planned(Answer):
    analysis: str
    plan: list[str]

    def words(self) -> str:
        return "The analysis and the plan are recorded. Go on with git_patch."


class Checked(Progress):
    # For each command: its exit code and its seconds.
    results: dict[str, dict[str, int | float]]
    output: str

    def words(self) -> str:
        return f"{self.output}\n{self.work.words()}"


def _progress(project: Project, work: Work, note: str | None = None) -> Progress:
    return Progress(work=rules.standing(project, work), note=note)


@toolbox.tool("change", "Start a branch", **traits(f"branch, {_CODING}"), only_adds=True)
def git_branch(
    git: GitServer,
    call: Call,
    name: Annotated[str, about("Like fix-dates", max_length=200)],
    fresh: Annotated[bool, about("Drop the patches so far, and start again")] = False,
    repo: Name = None,
) -> Progress:
    """Start a branch in a scratch clone, from the default branch; or rename the one you have."""
    project = git.project(call, repo, "change")
    with project.lock:
        work = works.find(project, call.situation.space)
        if fresh or not work:
            return _progress(project, works.begin(project, call.situation.space, name))
        return _progress(project, work.saved(project, branch=works.branch_for(name, work.default)))


@toolbox.tool("change", "Record an analysis", **traits(_CODING), only_adds=True)
def git_plan(
    git: GitServer,
    call: Call,
    analysis: Annotated[str, about("The cause", pattern=r"\S", max_length=20_000)],
    plan: Annotated[Strings, about("The steps", min_length=1, max_length=30)],
    repo: Name = None,
) -> Planned:
    """Record for the owner what is wrong, and how you will put it right."""
    project, steps = git.project(call, repo, "change"), [one_line(step, 500) for step in plan]
    with project.lock:
        git.begun(call, project).saved(project, planned=True)
    return Planned(analysis=analysis, plan=steps)


@toolbox.tool("change", "Apply a patch", **traits(_CODING))
def git_patch(
    git: GitServer,
    call: Call,
    patch: Annotated[
        str,
        about(
            "A unified diff: --- a/PATH, +++ b/PATH, and hunks after @@. /dev/null is no file",
            max_length=MAX_PATCH_CHARACTERS,
        ),
    ],
    repo: Name = None,
) -> Progress:
    """Change files on your branch. Nothing else can."""
    project, mark = git.project(call, repo, "change"), digest(patch.encode(errors="replace"))
    with project.lock:
        work = git.begun(call, project)
        if call.situation.fix and not work.planned:
            raise EquerryError("invalid_state", "Call git_plan first, then send the patch again.")
        if mark == work.patch:
            return _progress(project, work, "That patch was applied already.")
        tree = patching.patched(project, work.tree, patch)
        return _progress(project, work.saved(project, tree=tree, patch=mark))


@toolbox.tool(
    "change",
    "Run the repo's checks",
    **traits(f"test, lint, coverage, build, {_CODING}", "output", seconds=4 * 3700),
    only_adds=True,
)
def git_check(
    git: GitServer,
    call: Call,
    run: Annotated[Checks | None, about("By default, test and lint")] = None,
    repo: Name = None,
) -> Checked:
    """Run the repo's own tests, lint, build or coverage on your branch, in a sandbox."""
    project = git.project(call, repo, "change")
    usual = ["test", "lint"] if project.source.lint else ["test"]
    names: list[str] = [*dict.fromkeys(run)] if run else usual
    if missing := [name for name in names if not getattr(project.source, name)]:
        raise EquerryError(
            "not_found",
            f"{project.name} has no {missing[0]} command. The owner can set one with `equerry add "
            f"repo PATH --{missing[0]} COMMAND`.",
        )
    work, printed, outcomes = git.begun(call, project), [], dict[str, Outcome]()
    commit = work.commit if work.is_committed(project) else work.as_commit(project, "Uncommitted")
    for name in names:
        outcomes[name], output = checks.ran(project, call, commit, work.tree, name)
        printed.append(f"$ {outcomes[name].command}\n{output}".rstrip())
    with project.lock:
        work = git.begun(call, project)
        work = work.saved(project, outcomes=work.outcomes | outcomes)
    results = {n: each.model_dump(include={"exit_code", "seconds"}) for n, each in outcomes.items()}
    return Checked(work=rules.standing(project, work), results=results, output="\n".join(printed))


@toolbox.tool("change", "Commit", **traits(f"commit, {_CODING}"), only_adds=True)
def git_commit(
    git: GitServer,
    call: Call,
    message: Annotated[str, about("A subject, then why", pattern=r"\S", max_length=20_000)],
    repo: Name = None,
) -> Progress:
    """Commit your patches. It takes the place of an earlier commit that is not pushed."""
    project = git.project(call, repo, "change")
    with project.lock:
        return _progress(project, git.begun(call, project).committed(project, message))
