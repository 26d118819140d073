"""The commands that stop everything, and that list and revoke standing approvals."""

import click

from launchd.ondemand import connect
from tui.cli import output


@click.command()
@output.json_option
def pause() -> None:
    """Stop everything until `resume`: jobs, calls, held mails, commands and syncing."""
    paused = connect().post("pause")
    late = (f"{id} had started; see `equerry show {id}`." for id in paused["started"])
    output.answer(paused, "Paused. `equerry resume` goes on.", *late)


@click.command()
@output.json_option
def resume() -> None:
    """Go on after `pause`."""
    output.answer(connect().post("resume"), "Resumed.")


@click.group(invoke_without_command=True)
@output.json_option
@click.pass_context
def standing(context: click.Context) -> None:
    """List or revoke standing approvals. `approve CHANGE --always` makes one."""
    if context.invoked_subcommand is None:
        context.invoke(listed)


@standing.command("list")
@output.json_option
def listed() -> None:
    """List the standing approvals, in words."""
    rules = connect().get("standing")
    lines = [f"{r['standing']}  {r['words']} Used today: {r['used']}." for r in rules]
    output.answer(rules, *lines or ["There is none, so every change asks."])


@standing.command()
@click.argument("id")
@output.json_option
def revoke(id: str) -> None:
    """End a standing approval at once."""
    output.answer(connect().post("standing", id, "revoke"), f"Revoked {id}.")


COMMANDS = (pause, resume, standing)
