"""The command that adds a database."""

import re
from urllib.parse import unquote

import click

from launchd.ondemand import connect
from tui.cli import output
from tui.cli.sources import add, added, ca_file_option, given_only, local_only_option, resolved


@add.command()
@click.argument("name")
@click.argument("path", metavar="PATH_OR_URL")
@click.option("--password-stdin", is_flag=True, help="Read PostgreSQL's password from stdin.")
@ca_file_option
@local_only_option
@output.json_option
def database(name: str, path: str, password_stdin: bool, **given: object) -> None:
    """Grant reading of an SQLite file, a CSV file or a folder of them, or a postgresql:// URL."""
    path = re.sub("^sqlite:///", "", path)
    password = output.secret("The password", True, "--password-stdin") if password_stdin else ""
    if re.match(r"postgres(ql)?(\+\w+)?://", path):
        # One that came in the URL goes to the vault, and not to the config.
        if found := re.match(r"([^/]*//[^:/@]*):([^/]*)(@.*)", path):
            path, password = found[1] + found[3], password or unquote(found[2])
        given["url"] = re.sub(r"^(\w+)\+\w+", r"\1", path)
    elif "://" in path:
        raise click.UsageError("Only SQLite, CSV and postgresql:// can be read. Export to one.")
    else:
        given["path"] = resolved(path)
    source = given_only({"kind": "database", **given})
    added(connect().post("sources", name=name, source=source, secret=password))
