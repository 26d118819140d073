"""What passes between the scratch clone and the remote."""

import base64
import os
import re
import shlex
from typing import NamedTuple
from urllib.parse import urlsplit

from capabilities.errors import EquerryError
from capabilities.hosts import is_loopback
from mcp_servers.git import running
from mcp_servers.git.project import Project
from mcp_servers.git.running import GIT, UNCONFIGURED, Done
from mcp_servers.kit.sandbox.view import View

SECONDS = 600
_ADVICE = "Check the connection, and that `git fetch` works in the checkout."


class Branches(NamedTuple):
    default: str
    # The commit of each, by its name.
    tips: dict[str, str]


def branches(project: Project) -> Branches:
    said = _talk(project, "ls-remote", ["--symref"], ["HEAD", "refs/heads/*"]).checked(_ADVICE)
    tips = {name: commit for commit, name in re.findall(r"(?m)^(\w+)\trefs/heads/(.+)$", said)}
    # A bare repository's HEAD often names a branch that was never pushed.
    named = re.findall(r"(?m)^ref: refs/heads/(.+)\tHEAD$", said)
    for name in (*named, "main", "master", *(tips if len(tips) == 1 else ())):
        if name in tips:
            return Branches(name, tips)
    raise EquerryError("invalid_state", f"{project.name} has no default branch. Push one first.")


def newest(project: Project) -> tuple[str, str]:
    """Fetches the default branch, and gives its name and its commit."""
    default = branches(project).default
    project.folder.mkdir(exist_ok=True, mode=0o700)
    project.in_clone("init", "--quiet", "--bare", "--template=").checked()
    options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow"]
    _talk(project, "fetch", options, [f"+refs/heads/{default}:refs/upstream"]).checked(_ADVICE)
    return default, project.in_clone("rev-parse", "refs/upstream").checked()


def push(project: Project, commit: str, branch: str) -> Done:
    """With no plus and no option to force, the remote takes only a fast-forward."""
    options = ["--quiet", "--no-follow-tags", "--no-recurse-submodules"]
    return _talk(project, "push", options, [f"{commit}:refs/heads/{branch}"])


def delete(project: Project, commit: str, branch: str) -> Done:
    """For an undo. The lease makes it fail unless the branch is still at our commit."""
    lease = f"--force-with-lease=refs/heads/{branch}:{commit}"
    return _talk(project, "push", ["--quiet", lease], [f":refs/heads/{branch}"])


def _talk(project: Project, verb: str, options: list[str], names: list[str]) -> Done:
    url = project.source.remote or project.source.path
    start = [*GIT, *["--git-dir", project.clone] * (verb != "ls-remote"), verb, *options]
    if not url.startswith("/"):
        # The owner's global config stays, as it has their credentials.
        env = {**os.environ, "GIT_ALLOW_PROTOCOL": "https:http:ssh", **_signing(project, url)}
        return running.run([*start, "--", url, *names], env, seconds=SECONDS)
    # The other end of a local remote has hooks and a config too, so that runs in the sandbox.
    places = (url,) if project.source.remote else project.places
    writable = places * (verb == "push")
    view = View("/", "", readable=places, writable=writable, hidden=project.setup.protected)
    with running.confined(view, project.setup.zone) as box:
        end = "receive-pack" if verb == "push" else "upload-pack"
        variables = [f"{name}={value}" for name, value in box.env.items()]
        inside = ["env", "-i", *variables, *box.line, "git", "-c", "safe.directory=*", end]
        return running.run(
            [*start, f"--{end}={shlex.join(inside)}", "--", url, *names],
            {**os.environ, **UNCONFIGURED, "GIT_ALLOW_PROTOCOL": "file"},
            seconds=SECONDS,
            inherited=box.inherited,
        )


def _signing(project: Project, url: str) -> dict[str, str]:
    """The token goes only to the GitHub that it is for."""
    remote, api = urlsplit(url), urlsplit(project.source.api)
    env = {"GIT_SSL_CAINFO": ca_file} if (ca_file := project.source.ca_file) else {}
    safe = remote.scheme == "https" or (remote.scheme == "http" and is_loopback(remote.hostname))
    if (
        project.token
        and safe
        and remote.netloc.rpartition("@")[2] == api.netloc.removeprefix("api.")
    ):
        basic = base64.b64encode(f"x-access-token:{project.token}".encode()).decode()
        settings = {"extraHeader": f"Authorization: Basic {basic}", "followRedirects": "false"}
        for number, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": f"http.{key}", f"GIT_CONFIG_VALUE_{number}": value}
        env["GIT_CONFIG_COUNT"] = str(len(settings))
    return env
