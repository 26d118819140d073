"""The commands that add third-party MCP servers, review them, and mark their reads."""

import difflib
import json
import os
import shlex
import sys
from typing import Any

import click

from assistant.client import Client
from capabilities.errors import EquerryError
from capabilities.text import count, one_line
from capabilities.trace import Line
from launchd.ondemand import connect
from tui.cli import launching, output, review, tables
from tui.cli.sources import add, added, given_only, local_only_option

View = dict[str, Any]


@add.command()
@click.argument("name", required=False)
@click.argument("command", metavar="[-- COMMAND…]", nargs=-1, type=click.UNPROCESSED)
@click.option("--url", help="A server on HTTP, in place of a command.")
@click.option("--sse", is_flag=True, help="With --url: it speaks the older SSE transport.")
@click.option("--env", multiple=True, metavar="NAME[=VALUE]", help="By default, with your value.")
@click.option("--header", multiple=True, metavar="'NAME: VALUE'", help="With --url.")
@click.option("--token-stdin", is_flag=True, help="With --url: read a bearer token from stdin.")
@click.option("--kit", is_flag=True, help="It is written on Equerry's kit, and you trust it.")
@click.option("--seconds", type=int, help="How long a call may take.  [default: 120]")
@click.option(
    "--import",
    "config",
    metavar="[FILE]",
    is_flag=False,
    flag_value="",
    help="Add the servers of a Claude Desktop config; with NAME, only that one.",
)
@click.option("--keep", is_flag=True, help="With --import: leave that file as it is.")
@review.yes_option
@local_only_option
@output.json_option
def server(name: str | None, config: str | None, keep: bool, yes: bool, **given: Any) -> None:
    """Put another MCP server behind the gate. Its secrets go into the vault.

    Each of its tools asks first, and cannot be undone, until you mark it as a read. The server
    itself runs as you, outside the sandbox.
    """
    command, url = given.pop("command"), given.pop("url")
    common = given_only({key: given[key] for key in ("seconds", "local_only")})
    if config is not None:
        if command or url:
            raise click.UsageError("--import takes no command and no --url.")
        from tui.cli import importing

        importing.run(config, name, common, keep=keep, yes=yes)
        return
    if not name or bool(command) == bool(url):
        raise click.UsageError("Give NAME, and then either `-- COMMAND` or --url.")
    if command and yes and "--" not in sys.argv:
        # As in `npx -y`, which would lose its flag to us.
        raise click.UsageError("Put `--` before the command, so that it keeps its options.")
    if url and (given["env"] or given["kit"]):
        raise click.UsageError("--env and --kit go with a command.")
    if command and (given["header"] or given["token_stdin"] or given["sse"]):
        raise click.UsageError("--header, --token-stdin and --sse go with --url.")
    if url:
        headers = dict(map(launching.header, given["header"]))
        if given["token_stdin"]:
            token = output.secret("The token", True, "--token-stdin")
            headers["Authorization"] = f"Bearer {token.strip()}"
        source = {"url": url, "headers": headers, "sse": given["sse"]}
    else:
        env = dict(map(launching.variable, given["env"]))
        source = launching.by_command(command, env, os.getcwd()) | {"kit": given["kit"]}
    view = connect().post("servers", name=name, source=source | common)
    added(view)
    if not output.state.json:
        output.say(*_tools(view), *_advice(view))


@click.group(invoke_without_command=True)
@output.json_option
@click.pass_context
def servers(context: click.Context) -> None:
    """List the third-party servers. `equerry add server` adds one."""
    if context.invoked_subcommand is None:
        views = connect().get("servers")
        rows = [
            view
            | {"count": count(len(view["tools"]), "tool") + ", to review" * view["needs_review"]}
            | {"how": _launch(view["launch"])}
            for view in views
        ]
        empty = "None has been added. See `equerry add server --help`."
        output.answer(views, *output.table(rows, ("server", "count", "how"), empty))


@servers.command()
@click.argument("name")
@output.json_option
def show(name: str) -> None:
    """List a server's tools, each with all that it tells a model."""
    view = connect().get("servers", name)
    lines: list[Line] = [Line(_launch(view["launch"]), "strong")]
    for heading, tool in zip(_tools(view), view["tools"], strict=True):
        lines += [heading, *_barred(tool["definition"].get("description", "").splitlines())]
    output.answer(view, *lines, *_advice(view))


@servers.command("review")
@click.argument("name")
@review.yes_option
@output.json_option
def review_changes(name: str, yes: bool) -> None:
    """Show what has changed in a server since your last yes, and enable it again."""
    client = connect()
    view = client.get("servers", name)
    if not view["needs_review"]:
        output.answer(view, "Nothing has changed.")
        return
    # The tools of a new launch command are known only once that may run.
    for _ in range(1 + bool(view["launch_was"])):
        view = _accept(client, view, yes) if view["needs_review"] else view
    if view["needs_review"]:
        raise EquerryError("invalid_state", f"{name} has changed again. Review it anew.")
    output.answer(view, *_tools(view))


@servers.command()
@click.argument("name")
@click.argument("tools", metavar="TOOL…", nargs=-1, required=True)
@click.option("--unmark", is_flag=True, help="Make them ask again.")
@output.json_option
def reads(name: str, tools: tuple[str, ...], unmark: bool) -> None:
    """Mark tools that change nothing and send nothing out, so that they run without asking."""
    view = connect().post("servers", name, "reads", tools=tools, read=not unmark)
    output.answer(view, *_tools(view))


def differences(view: View) -> list[Line]:
    """All that has changed since the owner's last yes."""
    lines = []
    if view["launch_was"]:
        lines += [Line("How it is started", "strong"), *_diff(view["launch_was"], view["launch"])]
    for tool in view["tools"]:
        if tool["state"] != "enabled" and tool.get("was") != tool["definition"]:
            lines.append(Line(f"{tool['tool']} ({tool['state']})", "strong"))
            lines += _diff(tool.get("was"), tool["definition"])
    return lines


def _accept(client: Client, view: View, yes: bool) -> View:
    output.say(*differences(view))
    if not yes:
        review.confirm("Enable it like this?")
    return dict(client.post("servers", view["server"], "review", seal=view["seal"]))


def how(tool: View) -> str:
    if tool["state"] != "enabled":
        return f"disabled: {tool['state']}"
    claims = tool["definition"].get("annotations", {}).get("readOnlyHint")
    return "read" if tool["read"] else "asks first" + " (says that it only reads)" * bool(claims)


def _tools(view: View) -> list[Line]:
    rows = [(one_line(tool["tool"]), how(tool)) for tool in view["tools"]]
    return [Line(f"  {row}") for row in tables.bare(rows)]


def _advice(view: View) -> list[Line]:
    name = view["server"]
    if view["needs_review"]:
        return [Line(f"Run `equerry servers review {name}`.", "heed")]
    said = f"`equerry servers reads {name} TOOL…` lets tools run without asking."
    return [] if view["launch"].get("kit") else [Line(said, "quiet")]


def _launch(launch: View) -> str:
    return one_line(launch.get("url") or shlex.join(launch["command"]))


def _diff(old: View | None, new: View) -> list[Line]:
    def lines(value: View | None) -> list[str]:
        text = json.dumps(value, indent=1, ensure_ascii=False, sort_keys=True)
        return text.split("\n") if value else []

    changed = list(difflib.unified_diff(lines(old), lines(new), lineterm="", n=2))[2:]
    return _barred([line for line in changed if not line.startswith("@@")])


def _barred(lines: list[str]) -> list[Line]:
    return [Line(f"    │ {line}") for line in lines]


COMMANDS = (servers,)
