"""The commands that set up the shell: tool folders, named commands, and running with no sandbox."""

import shlex

import click

from capabilities.errors import EquerryError
from capabilities.trace import Line
from launchd.ondemand import connect
from tui.cli import output
from tui.cli.sources import add, added, given_only, local_only_option, resolved

_RISK = (
    "Where there is no sandbox, an approved command can read, change and send everything that you "
    "can: your keys, local-only folders, and Equerry's own grants. Every command will ask first, "
    "and none can be undone."
)


@add.command()
@click.argument("path")
@local_only_option
@output.json_option
def tools(path: str, local_only: bool | None) -> None:
    """Let commands read a folder of programs, and put it, or its bin, on their PATH."""
    source = given_only({"kind": "tools", "local_only": local_only})
    added(connect().post("sources", name=resolved(path), source=source))


@add.command()
@click.argument("name")
@click.argument("words", metavar="-- COMMAND…", nargs=-1, required=True)
@click.option("--cwd", default=".", help="Where it runs, if not in this folder.")
@click.option("--seconds", type=int, help="Its time limit, if not 600.")
@local_only_option
@output.json_option
def command(name: str, words: tuple[str, ...], cwd: str, **given: object) -> None:
    """Register an exact command, which runs as you, outside the sandbox.

    A single argument is a line for /bin/sh; several are a program and its arguments.
    """
    line = words[0] if len(words) == 1 else shlex.join(words)
    source = given_only({"kind": "command", "command": line, "cwd": resolved(cwd), **given})
    added(connect().post("sources", name=name, source=source))


@click.command()
@click.option(
    "--without-sandbox/--only-in-sandbox",
    "without",
    default=None,
    help="Whether commands may run on a machine that has no sandbox.",
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@output.json_option
def shell(without: bool | None, yes: bool) -> None:
    """Choose what the shell does on a machine that has no sandbox."""
    if without is None:
        raise click.UsageError("Pass --without-sandbox or --only-in-sandbox.")
    if without and not yes:
        output.say(Line(_RISK, "heed"))
        if (output.ask("Allow that? [y/N]") or "").lower() not in ("y", "yes"):
            raise EquerryError("invalid_state", "Nothing was changed. Answer y, or pass --yes.")
    chosen = connect().post("shell", without_sandbox=without)
    output.answer(chosen, _RISK if without else "With no sandbox, the shell is off.")


COMMANDS = (shell,)
