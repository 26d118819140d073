"""The commands that add, list and remove schedules and reminders."""

import click

from capabilities.trace import Line
from launchd.ondemand import connect
from tui import schedules as drawn
from tui.cli import output


@click.group(invoke_without_command=True)
@output.json_option
@click.pass_context
def schedule(context: click.Context) -> None:
    """Jobs and reminders that start at a time. With no command, lists them."""
    if context.invoked_subcommand is None:
        context.invoke(listed)


@schedule.command()
@click.argument("when")
@click.argument("goal", nargs=-1, required=True)
@click.option("--remind", is_flag=True, help="Only notify you of GOAL. That needs no model.")
@click.option("--lane", type=click.Choice(["mechanic", "genius"]), default="mechanic")
@click.option("--model", help="The model to use, if not the lane's.")
@output.json_option
def add(when: str, goal: tuple[str, ...], remind: bool, lane: str, model: str | None) -> None:
    """Give the assistant GOAL at a time, once or again and again.

    WHEN is words ("weekdays at 8", "in 20 minutes"), an ISO time or cron, in your time zone. A run
    that is missed in sleep or downtime happens once afterwards, marked late.
    """
    when, text = (each.encode(errors="replace").decode() for each in (when, " ".join(goal)))
    added = connect().post("schedules", when=when, goal=text, remind=remind, lane=lane, model=model)
    output.answer(added, *drawn.lines(added))


@schedule.command("list")
@output.json_option
def listed() -> None:
    """List the schedules and reminders, the next one first."""
    found = connect().get("schedules")
    rows = [
        each
        | {"next": drawn.moment(each["next"]), "runs": each["words"] if each["repeats"] else "once"}
        for each in found
    ]
    empty = 'Nothing is scheduled. Ask "Remind me at eight …", or see `equerry schedule add -h`.'
    table = output.table(rows, ("schedule", "kind", "next", "runs", "goal"), empty)
    problems = (Line(f"{e['schedule']}: {e['problem']}", "bad") for e in found if e["problem"])
    output.answer(found, *table, *problems)


@schedule.command()
@click.argument("id")
@output.json_option
def remove(id: str) -> None:
    """Remove a schedule or a reminder. A job that it has started goes on."""
    gone = connect().post("schedules", id, "remove")
    output.answer(gone, f"Removed {id}, which was to run {gone['words']}:", gone["goal"])


COMMANDS = (schedule,)
