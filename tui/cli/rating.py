"""The command that marks an answer."""

import click

from launchd.ondemand import connect
from tui import findings
from tui.cli import output


@click.command()
@click.argument("job")
@click.argument("rating", type=click.Choice(["good", "bad", "none"], case_sensitive=False))
@click.option("--note", help="What was good or bad about it.")
@output.json_option
def rate(job: str, rating: str, note: str | None) -> None:
    """Mark a job's answer good or bad, or with none take the mark off."""
    wanted = None if rating == "none" else rating
    mark = connect().post("jobs", job, "rate", rating=wanted, note=note)
    output.answer(mark, findings.mark_line(mark))


COMMANDS = (rate,)
