"""The route that starts a fix."""

from typing import Any

from pydantic import Field
from starlette.requests import Request

from assistant.api import views
from assistant.api.routes.table import body, route
from assistant.config import LaneName
from assistant.daemon import Daemon
from assistant.jobs import fixing
from capabilities import privacy
from capabilities.errors import EquerryError
from capabilities.grants import Caller, require
from capabilities.records import Record
from capabilities.sources import Repo
from capabilities.text import one_line, some


class NewFix(Record):
    # Its name, or a path in it. The first that fits counts.
    repos: list[str] = Field(min_length=1)
    text: str = Field(pattern=r"\S", max_length=90_000)
    lane: LaneName = "mechanic"
    model: str | None = None
    background: bool = False


@route("POST", "/fixes", anyone=True)
async def add_fix(daemon: Daemon, request: Request) -> Any:
    """All that would stop it at its last step is found out before any model is paid for."""
    new, config = await body(request, NewFix), daemon.config.current
    name, repo = _meant(new.repos, {n: s for n, s in config.sources.items() if isinstance(s, Repo)})
    fix, goal = fixing.asked(name, repo, new.text)
    if config.models[
        config.model_for(new.lane, new.model)
    ].is_remote and daemon.scopes.is_local_only(name):
        raise EquerryError("denied", f"{name} is local-only. Name a local model with --model.")
    require(daemon.scopes.of(Caller(), "git"), "git", "change", [name])
    if not (repo.remote and repo.github and daemon.vault.secret(name)):
        raise EquerryError(
            "invalid_state",
            f"A pull request needs a remote, the repo's name on GitHub and a token. Run `equerry "
            f"add repo {repo.path} --token-stdin`, with --remote and --github if it finds none.",
        )
    if fix.issue:
        await daemon.gate.glance("git_issue", number=fix.issue, repo=name)
    with daemon.journal.transaction():
        job = daemon.queue.submit(goal, new.lane, new.model, None, background=new.background)
        daemon.journal.events.record("fix_started", fix.model_dump(), job=job.id)
    return views.job_brief(daemon, job) | {"paused": daemon.journal.paused}


def _meant(names: list[str], repos: dict[str, Repo]) -> tuple[str, Repo]:
    innermost_first = sorted(repos.items(), key=lambda each: -len(each[1].path))
    for given in names:
        for name, repo in innermost_first:
            if given in (name, repo.github) or privacy.inside(given, repo.path):
                return name, repo
    known = f"Use {some([*repos])}, or add" if repos else "Add"
    raise EquerryError(
        "not_found",
        f"{one_line(names[0], 200)} is no repo here. {known} it with `equerry add repo PATH`.",
    )
