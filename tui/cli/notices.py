"""The command that lists notices, for a machine with no desktop or a notification gone by."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import click

from capabilities.trace import Line
from launchd.ondemand import connect
from tui.cli import output

_RECENT = 200
_STATES = {"due": "new", "held": "held for quiet hours", "delivered": "delivered"}


@click.command()
@click.option("--all", "everything", is_flag=True, help=f"Also the last {_RECENT} delivered.")
@click.option("--ack", is_flag=True, help="Mark those listed as delivered.")
@output.json_option
def notices(everything: bool, ack: bool) -> None:
    """List the reminders, approvals, results and alerts that you have not been shown."""
    client = connect()
    found = client.get("notices", delivered=_RECENT * everything)
    new = [notice["notice"] for notice in found if notice["state"] != "delivered"]
    lines = [line for notice in found for line in _described(notice)]
    if new and not ack:
        lines.append(Line("`equerry notices --ack` marks these as delivered.", "quiet"))
    empty = "Nothing new. `--all` lists the delivered ones."
    if everything:
        empty = "There are no recent notices. `equerry history` lists the changes you answered."
    output.answer(found, *lines or [Line(empty)])
    # Only once they are printed: a closed pipe must not swallow them.
    if new and ack:
        client.post("notices", "ack", notices=new, via="command")


def _described(notice: dict[str, Any]) -> Iterator[Line]:
    created, state = datetime.fromisoformat(notice["created"]), notice["state"]
    head = f"{created:%a %d %b %H:%M}  {notice['title']}  ({_STATES[state]})"
    yield Line(head, "plain" if state == "delivered" else "strong")
    # The bar keeps a line of an answer from passing for a notice of its own.
    yield from (Line(f"  │ {line}") for line in notice["text"].split("\n") if line.strip())
    if notice["kind"] != "reminder":
        yield Line("  " + " ".join(["equerry", *notice["opens"]]), "quiet")


COMMANDS = (notices,)
