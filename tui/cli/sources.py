"""The commands that add folders and models, and remove and sync any source."""

from typing import Any

import click

from assistant.client import Client
from capabilities.text import one_line
from capabilities.trace import Line
from launchd.ondemand import connect
from tui import adding, source_words
from tui.adding import given_only as given_only
from tui.adding import resolved as resolved
from tui.cli import output, progress
from tui.cli.daemon import report_findings

PROVIDERS = click.Choice(["embedded", "ollama", "anthropic", "openai"])
LANES = click.Choice(["mechanic", "genius"])

local_only_option = click.option(
    "--local-only/--no-local-only",
    default=None,
    help="Never show it to a remote model. The mark stays until it is taken off.",
)
ca_file_option = click.option(
    "--ca-file",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="Trust this certificate authority too.",
)


@click.group()
def add() -> None:
    """Add a folder, a mail account, a calendar, a model and more. Adding one again replaces it."""


@add.command()
@click.argument("path")
@click.option("--write", is_flag=True, help="Let the assistant propose changes there.")
@click.option("--shell", is_flag=True, help="Let it run commands there, in a sandbox.")
@local_only_option
@output.json_option
def folder(path: str, write: bool, shell: bool, local_only: bool | None) -> None:
    """Grant a folder or a single file, for reading only unless --write."""
    source = given_only({"kind": "folder", "local_only": local_only})
    added(connect().post("sources", name=resolved(path), source=source, write=write, shell=shell))


@add.command()
@click.argument("name")
@click.option("--provider", type=PROVIDERS, required=True, help="openai: any compatible API.")
@click.option("--model", required=True, help="Its name there; for embedded, on Hugging Face.")
@click.option("--url", help="Where the provider is, if not at its usual address.")
@click.option("--key-stdin", is_flag=True, help="Read an API key from stdin.")
@click.option("--remote/--no-remote", default=None, help="Count it as remote, even at a local URL.")
@click.option("--lane", type=LANES, help="Make it this lane's model.")
@click.option(
    "--tools",
    type=click.Choice(["auto", "native", "schema"]),
    default="auto",
    help="How it calls tools.",
)
@click.option("--context", type=int, help="Its context window, in tokens.")
@click.option("--input-price", type=float, help="Dollars per million tokens read.")
@click.option("--output-price", type=float, help="Dollars per million tokens written.")
@output.json_option
def model(name: str, key_stdin: bool, lane: str | None, **given: Any) -> None:
    """Add a model. The first is the default."""
    key = output.secret("The key", True, "--key-stdin") if key_stdin else ""
    added(add_model(connect(), name, given, key, lane))


def add_model(
    client: Client, name: str, given: dict[str, Any], key: str, lane: str | None = None
) -> Any:
    with progress.shown(client):
        return client.post(
            "models", name=name, model=adding.model(given), key=key.strip(), lane=lane
        )


@click.command()
@click.argument("name", metavar="NAME_OR_PATH")
@output.json_option
def remove(name: str) -> None:
    """Remove a source or a model, with its secret, its grants and its index."""
    removed = connect().post("remove", names=[name, resolved(name)])
    output.answer(removed, f"Removed {removed['removed']}.")


@click.command()
@output.json_option
def sync() -> None:
    """Bring keyword search up to date for every source, and wait until it is."""
    client = connect()
    with progress.shown(client):
        findings = client.post("sync")
    if not findings:
        output.say("There are no sources yet. See `equerry add --help`.")
    report_findings(findings)


@click.command("sources")
@output.json_option
def listed() -> None:
    """List the sources and models, and how each is doing. `doctor` also tries each."""
    views = connect().get("sources")
    rows = [view | {"about": source_words.state(view)} for view in views]
    empty = "Nothing has been added. Run `equerry setup`, or see `equerry add --help`."
    output.answer(views, *output.table(rows, ("name", "kind", "state", "about"), empty))


def added(source: dict[str, Any]) -> None:
    remote = " It is remote, so local-only sources are kept from it." * source.get("remote", False)
    local = " It is local-only." * source.get("local_only", False)
    said = one_line(f"Added {source['name']} ({source['found']}).{remote}{local}")
    output.answer(source, said, *(Line(one_line(note), "heed") for note in source.get("notes", ())))


COMMANDS = (add, remove, sync, listed)
