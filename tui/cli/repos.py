"""The commands that add a git repo, and fix something in it."""

import os
import re
from typing import Any

import click

from launchd.ondemand import connect
from tui import checkouts
from tui.cli import output, watch
from tui.cli.sources import (
    LANES,
    add,
    added,
    ca_file_option,
    given_only,
    local_only_option,
    resolved,
)


@add.command()
@click.argument("path")
@click.option("--name", help="Its name here, if not that of its folder.")
@click.option("--remote", metavar="NAME_OR_URL", help="Where branches go, if not to origin.")
@click.option("--github", metavar="OWNER/NAME", help="If the remote's address does not show it.")
@click.option("--api", metavar="URL", help="For GitHub Enterprise: https://HOST/api/v3.")
@click.option("--token-stdin", is_flag=True, help="Read a GitHub token from stdin.")
@click.option("--test", metavar="COMMAND", help="Runs its tests.")
@click.option("--lint", metavar="COMMAND", help="Lints it.")
@click.option("--build", metavar="COMMAND", help="Builds it.")
@click.option("--coverage", metavar="COMMAND", help="Measures its coverage.")
@click.option("--tools", metavar="PATH", multiple=True, help="A folder that those need to read.")
@click.option("--seconds", type=int, help="The time limit of each, if not 600.")
@click.option("--max-files", type=int, help="The mechanic lane's cap, if not 5.")
@click.option("--max-lines", type=int, help="The mechanic lane's cap, if not 200.")
@click.option("--read-only", is_flag=True, help="Let the assistant only read it.")
@ca_file_option
@local_only_option
@output.json_option
def repo(
    path: str,
    name: str | None,
    remote: str | None,
    token_stdin: bool,
    tools: tuple[str, ...],
    read_only: bool,
    **given: Any,
) -> None:
    """Grant a git checkout. Run again, it changes only what you give.

    The checkout is only read. Work happens in a scratch clone, and a push asks first.
    """
    root, client = checkouts.root_of(resolved(path)), connect()
    token = output.secret("The token", True, "--token-stdin").strip() if token_stdin else ""
    repos = {v["name"]: v["settings"] for v in client.get("sources") if v["kind"] == "repo"}
    same = [each for each, settings in repos.items() if settings["path"] == str(root)]
    if not name:
        name = same[0] if same else re.sub(r"[^\w.@+ -]", "-", root.name).lstrip(".@+ -")[:64]
    if name in repos and name not in same:
        raise click.UsageError(f"{name} is {repos[name]['path']}. Remove it, or pass --name.")
    source: dict[str, Any] = {"kind": "repo", "path": str(root)}
    if name not in same:
        source |= checkouts.commands(root) | {"tools": checkouts.tools(root)}
    if remote or name not in same:
        url, inside = checkouts.remote(root, remote)
        source |= given_only({"remote": url, "github": checkouts.on_github(url)})
        token = token or inside
    if tools:
        source["tools"] = list(dict.fromkeys([*map(resolved, tools), *checkouts.tools(root)]))
    source |= given_only(given)
    added(client.post("sources", name=name, source=source, secret=token, read_only=read_only))


@click.command()
@click.argument("repo")
@click.argument("what", metavar="ISSUE_OR_TEXT", nargs=-1, required=True)
@click.option("--lane", type=LANES, default="mechanic", help="Whose limits and model to use.")
@click.option("--model", help="A model's name, if not the lane's.")
@click.option("--detach", is_flag=True, help="Return at once. It gives way to other jobs.")
@output.json_option
def fix(repo: str, what: tuple[str, ...], detach: bool, **given: Any) -> None:
    """Fix a bug in a scratch clone, and end in one review of its pull request.

    REPO is a name or a path from `equerry add repo`. Give an issue's number or address, or say
    what is wrong.
    """
    client = connect()
    # A bare name that is mistyped must not mean the repo that one stands in.
    repos = [repo, *[resolved(repo)] * os.path.isdir(resolved(repo))]
    job = client.post("fixes", repos=repos, text=" ".join(what), background=detach, **given)
    watch.started(client, job, detach=detach)


COMMANDS = (fix,)
