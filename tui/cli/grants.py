"""The commands that give, list and revoke grants."""

import os
from typing import Any

import click

from capabilities.text import one_line
from launchd.ondemand import connect
from tui.cli import output

_scope_option = click.option(
    "--scope",
    "scopes",
    multiple=True,
    metavar="S",
    help="A source, a subfolder, ACCOUNT/FOLDER or ACCOUNT/CALENDAR. Can be repeated.",
)


@click.command()
@click.argument("client")
@click.argument("server")
@click.option("--write", is_flag=True, help="Let it propose changes too.")
@_scope_option
@click.option("--for", "lasts", metavar="TIME", help="End it after, say, 30m, 12h or 7d.")
@click.option("--also", is_flag=True, help="Keep the wider or narrower grants that it overlaps.")
@output.json_option
def grant(**given: Any) -> None:
    """Let CLIENT use SERVER, over all its sources or those in --scope.

    CLIENT is `assistant` or another program's name. SERVER is files, mail, calendar, shell, memory,
    one that you added, or all. For another program, all leaves out memory. The grant replaces any
    that it overlaps, so a smaller scope narrows a wider one.
    """
    _edit("grants", **given)


@click.command()
@click.argument("client")
@click.argument("server", default="all")
@_scope_option
@output.json_option
def revoke(**given: Any) -> None:
    """Take grants from CLIENT, and cancel the waiting changes that needed them."""
    _edit("revoke", **given)


@click.command()
@output.json_option
def grants() -> None:
    """List who may use what, and until when."""
    rows = connect().get("grants")
    empty = "There are no grants. See `equerry add --help` and `equerry grant --help`."
    output.answer(rows, *output.table(rows, ("client", "server", "text"), empty))


def _edit(route: str, scopes: tuple[str, ...], **given: Any) -> None:
    named = [os.path.expanduser(scope) for scope in scopes]
    edit = connect().post(route, scopes=named, cwd=os.getcwd(), **given)
    output.answer(edit, *map(one_line, edit["notes"]))


COMMANDS = (grant, revoke, grants)
