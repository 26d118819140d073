"""The commands that serve other MCP clients, list them, and set the approval passphrase."""

import sys
from typing import Any

import click

from assistant.client import Client
from capabilities.errors import EquerryError
from capabilities.text import one_line
from capabilities.trace import Line
from launchd.ondemand import connect
from tui import relay
from tui.cli import output

_SWITCH = click.Choice(["on", "off"])


@click.command()
@click.argument("server")
@click.option("--client", required=True, help="The program's name, which its grants are under.")
@output.json_option
def mcp(server: str, client: str) -> None:
    """Be an MCP server on stdio for another program. `equerry connect` sets one up.

    SERVER is files, mail, calendar, shell, one that you added, or all.
    """
    sys.exit(relay.run(server, client))


@click.group(invoke_without_command=True)
@output.json_option
@click.pass_context
def clients(context: click.Context) -> None:
    """List the other programs that use Equerry, and what each may do."""
    if context.invoked_subcommand is None:
        known = connect().get("clients")
        lines = [line for each in known for line in _described(each)]
        empty = Line("No client has connected. See `equerry connect --help`.")
        output.answer(known, *lines or [empty])


@clients.command("approve-inside")
@click.argument("client")
@click.argument("switch", type=_SWITCH)
@output.json_option
def approve_inside(client: str, switch: str) -> None:
    """Let you say yes in CLIENT's own dialog, to changes that have no warning.

    Equerry cannot see who answers that dialog, so this trusts the program.
    """
    known = connect().post("clients", client, approves=switch == "on")
    output.answer(known, *_described(known))


@clients.command()
@click.argument("switch", type=_SWITCH)
@click.option("--port", type=click.IntRange(1, 65_535), help="By default, one that is free.")
@output.json_option
def http(switch: str, port: int | None) -> None:
    """Serve Streamable HTTP on loopback, to clients that have a token."""
    found = connect().post("mcp-port", port=(port or 0) if switch == "on" else None)
    said = f"Serving at {found['url']}. Each client needs `equerry clients token CLIENT`."
    output.answer(found, said if found["url"] else "Nothing is served over HTTP.")


@clients.command()
@click.argument("client")
@output.json_option
def token(client: str) -> None:
    """Make CLIENT's bearer token for HTTP. It is shown once, and replaces the old one."""
    made = connect().post("clients", client, "token")
    where = f"Use it at {made['url']}." if made["url"] else "Now run `equerry clients http on`."
    output.answer(made, made["token"], Line(where, "quiet"))


@clients.command()
@click.argument("client")
@output.json_option
def remove(client: str) -> None:
    """Forget CLIENT, with its grants, its token and its waiting changes."""
    output.answer(connect().post("clients", client, "remove"), one_line(f"Removed {client}."))


@click.command()
@click.argument("switch", type=_SWITCH)
@output.json_option
def passphrase(switch: str) -> None:
    """Make approving and granting need a passphrase, so that no other program can do it for you.

    Without a terminal it is read from stdin: the new one, and then any old one.
    """
    client = connect()
    if switch == "on":
        output.answer(choose_passphrase(client), "Approving and granting now need the passphrase.")
    else:
        output.answer(client.post("passphrase", new=None), "No passphrase is needed.")


def choose_passphrase(client: Client) -> Any:
    if sys.stdin.isatty():
        new = click.prompt("New passphrase", hide_input=True, confirmation_prompt=True, err=True)
    elif not (new := output.piped_line()):
        raise EquerryError("invalid_argument", "The new passphrase is missing. Pipe it in.")
    return client.post("passphrase", new=new)


def ask_passphrase() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Approval passphrase", hide_input=True, err=True))
    if not (given := output.piped_line()):
        raise EquerryError(
            "denied", "This needs the approval passphrase. The owner can type it in a terminal."
        )
    return given


def asking(known: dict[str, Any]) -> list[Line]:
    """The offer to grant, for a client that has connected without a grant."""
    name = known["client"]
    word = f"'{name}'" if " " in name else name
    return [
        Line(
            one_line(
                f"{name} has connected, and may use nothing of {server}. `equerry grant {word} "
                f"{server}` lets it read; add --write to let it propose changes."
            ),
            "heed",
        )
        for server in known["wants"]
    ]


def _described(known: dict[str, Any]) -> list[Line]:
    marks = ["you can approve inside it"] * known["approves"] + ["has a token"] * known["token"]
    heading = known["client"] + f" ({', '.join(marks)})" * bool(marks)
    may = [Line(f"  {one_line(phrase)}") for phrase in known["may"] or ["No grants."]]
    return [Line(one_line(heading), "strong"), *may, *asking(known)]


COMMANDS = (mcp, clients, passphrase)
