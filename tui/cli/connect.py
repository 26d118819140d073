"""The command that tells another program how to start Equerry's relay."""

import difflib
import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from assistant.client import Client, Home
from capabilities.errors import EquerryError
from capabilities.servers import OWN_SERVERS
from capabilities.text import inert_name
from capabilities.trace import Line
from launchd import ondemand
from tui import hosts
from tui.cli import clients, output, review

_OWN_SERVERS = ("all", *OWN_SERVERS)
_GLANCE_SECONDS = 2


@click.command()
@click.argument("program", type=click.Choice(list(hosts.HOSTS)))
@click.option("--server", default="all", help="Only files, mail, calendar, shell or one you added.")
@click.option("--client", metavar="NAME", help="The name for its grants. By default, PROGRAM.")
@click.option("--file", metavar="PATH", help="A config file other than the program's usual one.")
@click.option("--write", is_flag=True, help="Show the change to that file, ask, and make it.")
@click.option("--yes", "-y", is_flag=True, help="Write without asking.")
@output.json_option
def connect(
    program: str, server: str, client: str | None, file: str | None, write: bool, yes: bool
) -> None:
    """Print the config that lets another program use Equerry, or merge it into that program's.

    Merging keeps the rest of the file, and a backup. It grants nothing: see `equerry grant`.
    """
    host, client = hosts.HOSTS[program], program if client is None else client
    _check_names(server, client)
    path = Path(os.path.abspath(os.path.expanduser(file))) if file else hosts.default_path(program)
    name = "equerry" if server == "all" else f"equerry-{server}"
    entry = host.entry(name, hosts.launch_entry(server, client))
    text = hosts.snippet(host, name, entry)
    warnings = [*_of_server(server), *_of_shell(host)]
    status, backup = "printed", None

    if write or yes:
        merge = hosts.plan(host, path, name, entry)
        if merge.needed:
            heading = f"In {inert_name(path)}, where all else stays:"
            output.say(heading, *_difference(host, name, merge))
        if merge.needed and not yes:
            review.confirm("Write that?" + " A backup is kept." * (merge.file.content is not None))
    else:
        output.say(Line(f"This belongs in {inert_name(path)}:", "quiet"), text)
        write = _offered("Merge it into that file now? A backup is kept.")
    if write or yes:
        # Planned afresh, as the program may have saved its config while the question waited.
        merge = hosts.plan(host, path, name, entry)
        status, backup = "written" if merge.needed else "unchanged", merge.apply()
        warnings = [*merge.warnings, *warnings]

    steps = _steps(host, server, client)
    value = {
        "status": status,
        "host": program,
        "client": client,
        "server": server,
        "path": str(path),
        "config": {host.section: {name: entry}},
        "text": text,
        "backup": backup and str(backup),
        "warnings": warnings,
        "next": steps,
    }
    heed = [Line(f"! {warning}", "heed") for warning in warnings]
    output.answer(value, _outcome(status, path, backup), *steps, *heed)
    if output.interactive() and not yes:
        _offer_passphrase()


def _check_names(server: str, client: str) -> None:
    """The relay would refuse them too, but only in a log of the other program."""
    from capabilities.clients import caller_for

    caller_for(client)
    if not re.fullmatch(r"\w[\w.-]{0,63}", server):
        raise EquerryError(
            "invalid_argument",
            f"{server[:80]!r} cannot name a server. Use {', '.join(_OWN_SERVERS)} or one that you "
            "added.",
        )


def _glance(route: str) -> Any:
    """The answer of a daemon that is running already, or None. Printing must not start one."""
    with suppress(EquerryError):
        return Client(Home.find()).get(route, timeout=_GLANCE_SECONDS)
    return None


def _of_server(server: str) -> list[str]:
    if server in _OWN_SERVERS or any(each["name"] == server for each in _glance("servers") or ()):
        return []
    return [f"{server} is not built in. This works only if `equerry servers` lists it."]


def _of_shell(host: hosts.Host) -> list[str]:
    power = (
        f"{host.title} has a shell of its own, so it could"
        if host.has_shell
        else f"If an extension gives {host.title} a shell, it could"
    )
    if (_glance("status") or {}).get("passphrase"):
        guard = "Approving and granting need your passphrase: never type it there."
        return [f"{power} run `equerry` commands. {guard}"]
    return [
        f"{power} run `equerry approve` or `equerry grant` for itself. `equerry passphrase on` "
        "makes both need a passphrase that only you know."
    ]


def _steps(host: hosts.Host, server: str, client: str) -> list[str]:
    grant = shlex.join(["equerry", "grant", client, "files" if server == "all" else server])
    return [
        f"Restart {host.title} once its config has the entry.",
        f"It starts with no grants: `{grant}` lets it read; add --write to let it propose changes.",
    ]


def _difference(host: hosts.Host, name: str, merge: hosts.Merge) -> list[Line]:
    """Of our entry alone, since its neighbours often hold API keys."""
    old = [] if merge.old is None else hosts.snippet(host, name, merge.old).split("\n")
    new = hosts.snippet(host, name, merge.new).split("\n")
    lines = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    return [
        Line(f"  │ {line}", "good" if line[0] == "+" else "bad" if line[0] == "-" else "quiet")
        for line in lines
        if not line.startswith("@@")
    ]


def _outcome(status: str, path: Path, backup: Path | None) -> Line:
    if status == "printed":
        return Line("Nothing was written. --write merges it for you.", "quiet")
    if status == "unchanged":
        return Line(f"Nothing to do: {inert_name(path)} has this entry already.")
    kept = f" The old file is {inert_name(backup)}." if backup else ""
    return Line(f"✓ Wrote {inert_name(path)}.{kept}", "good")


def _offered(question: str) -> bool:
    return output.interactive() and (output.ask(f"{question} [y/N]") or "").lower() in ("y", "yes")


def _offer_passphrase() -> None:
    try:
        daemon = ondemand.connect()
        if daemon.get("status")["passphrase"]:
            return
    except EquerryError as error:
        # The config is right all the same, but the relay would meet this too.
        output.say(Line(f"! {error.message}", "heed"))
        return
    if _offered("Set that passphrase now?"):
        clients.choose_passphrase(daemon)
        output.say(Line("✓ Approving and granting now need the passphrase.", "good"))


COMMANDS = (connect,)
