"""The commands that list, undo and settle changes."""

import click

from assistant.client import Client
from capabilities import preview
from capabilities.text import one_line
from capabilities.trace import Line, labelled, outcome_line
from launchd.ondemand import connect
from tui.cli import output, review


@click.command()
@click.argument("change", metavar="CHANGE|JOB")
@review.yes_option
@output.json_option
def undo(change: str, yes: bool) -> None:
    """Take back a change, or all that a job changed. A mail that is still held is stopped."""
    client = connect()
    if change.startswith("j"):
        _undo_job(client, change, yes)
        return
    # Stopping a held mail is urgent and changes nothing, so it does not ask.
    if client.get("changes", change)["status"] == "approved":
        review.conclude(client.post("changes", change, "cancel"), "cancelled")
        return
    if not yes:
        inverse = client.get("changes", change, "undo")
        output.say(*preview.drawn(inverse, inverse["summary"]))
        review.confirm("Undo?")
    review.conclude(client.post("changes", change, "undo"), "undone")


def _undo_job(client: Client, job: str, yes: bool) -> None:
    # A held mail cannot wait for the question.
    if held := any(each["status"] == "approved" for each in client.get("jobs", job)["changes"]):
        client.post("jobs", job, "cancel")
        output.say("The job was stopped, and what it held was not sent.")
    if not (steps := client.get("jobs", job, "undo")) and held:
        output.answer({"job": job, "status": "undone", "changes": []})
        return
    if not yes and any("stays" not in step for step in steps):
        for step in steps:
            stays = [Line(f"Stays: {one_line(step['summary'])}", "heed")]
            output.say(*stays if "stays" in step else preview.drawn(step, step["summary"]))
        review.confirm("Undo these?")
    done = client.post("jobs", job, "undo", changes=None if yes else [s["change"] for s in steps])
    lines = [outcome_line(each) for each in done["changes"]]
    output.answer(done, *lines or [Line("The job was stopped, and had changed nothing.")])
    review.require_all(done["changes"], "undone")


@click.command()
@click.argument("change")
@click.option("--happened/--did-not-happen", default=None, help="Say what you found.")
@output.json_option
def settle(change: str, happened: bool | None) -> None:
    """Settle a change whose outcome is unknown. With no flag, Equerry looks again."""
    outcome = connect().post("changes", change, "settle", happened=happened)
    review.conclude(outcome, "done", "partial", "failed")


@click.command()
@click.option("--limit", type=int, default=1000, show_default=True, help="At most this many.")
@output.json_option
def history(limit: int) -> None:
    """List the changes that were answered, newest first."""
    found = connect().get("history", limit=limit)
    rows = [each | {"summary": labelled(each)} for each in found]
    columns = ("change", "status", "summary")
    output.answer(
        found, *output.table(rows, columns, "No change has been answered yet.", dated=True)
    )


COMMANDS = (undo, settle, history)
