"""The commands that help a job along, and show the budget."""

from typing import Any

import click

from capabilities.text import one_line
from launchd.ondemand import connect
from tui.cli import output, watch


@click.command()
@click.argument("job")
@click.argument("text", nargs=-1, required=True)
@output.json_option
def reply(job: str, text: tuple[str, ...]) -> None:
    """Answer a job's question, or comment on its draft. This approves no change."""
    client = connect()
    watch.follow(client, client.post("jobs", job, "reply", text=" ".join(text)))


@click.command()
@click.argument("job")
@click.argument("text", nargs=-1, required=True)
@output.json_option
def steer(job: str, text: tuple[str, ...]) -> None:
    """Add to the request of a job that is at work. This approves no change."""
    client = connect()
    watch.follow(client, client.post("jobs", job, "steer", text=" ".join(text)))


@click.command()
@click.argument("words", nargs=-1)
@click.option("--limit", type=int, default=20, show_default=True, help="At most this many.")
@output.json_option
def conversations(words: tuple[str, ...], limit: int) -> None:
    """List past conversations, or those with these words. `ask --after JOB` goes on with one."""
    found = connect().get("conversations", query=" ".join(words), limit=limit)
    empty = (
        "No conversation has those words." if words else "There are none yet. Try `equerry ask`."
    )
    output.answer(found, *output.table(found, ("job", "created", "jobs", "goal"), empty))


@click.command()
@click.argument("job")
@output.json_option
def retry(job: str) -> None:
    """Have a job that waits for its model try it now."""
    client = connect()
    watch.follow(client, client.post("jobs", job, "retry"))


@click.command()
@click.argument("job")
@output.json_option
def escalate(job: str) -> None:
    """Ask a job's request again in the genius lane, which sees what was done so far."""
    client = connect()
    watch.follow(client, client.post("jobs", job, "escalate"))


@click.command()
@output.json_option
def budget() -> None:
    """Show each lane's limits, what it has used today, and the price of each model."""
    found, lines = connect().get("budget"), []
    for lane in found["lanes"]:
        lines += [lane["lane"], f"  a job: {_amounts(lane['job'])}, {lane['job']['items']:,} items"]
        lines += [f"  a day: {_amounts(lane['day'])}", f"  today: {_amounts(lane['today'])}"]
    for each in found["prices"]:
        price = f"${each['input']:g} in and ${each['output']:g} out, per million tokens"
        lines.append(
            one_line(f"{each['model']}: {price if each['input'] + each['output'] else 'free'}")
        )
    output.answer(found, *lines)


def _amounts(of: dict[str, Any]) -> str:
    return f"{of['steps']:,} steps, {of['seconds']:,.0f} s, ${of['cost']:.2f}"


COMMANDS = (reply, steer, conversations, retry, escalate, budget)
