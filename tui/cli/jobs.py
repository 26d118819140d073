"""The commands that start and inspect jobs, and call one tool."""

import base64
from typing import BinaryIO

import click

from capabilities import preview, trace
from capabilities.errors import EquerryError
from capabilities.trace import Line
from launchd.ondemand import connect
from tui import findings, fixes
from tui.cli import output, piping, review, watch
from tui.cli.sources import LANES


@click.command()
@click.argument("goal", nargs=-1, required=True)
@click.option("--lane", type=LANES, default="mechanic", help="Whose limits and model to use.")
@click.option("--model", help="A model's name, if not the lane's.")
@click.option("--detach", is_flag=True, help="Return at once. It gives way to other jobs.")
@click.option("--persona", help="A persona's name; see `equerry personas`.")
@click.option("--continue", "-c", "latest", is_flag=True, help="Continue the latest conversation.")
@click.option("--after", metavar="JOB", help="Continue the conversation of this job.")
@click.option(
    "--recipients",
    type=click.File("rb"),
    help="A list of people, such as a CSV file. Its addresses count as chosen by you.",
)
@click.option(
    "--stdin/--no-stdin",
    default=None,
    help="Wait for all of standard input, or leave it alone. By default, what is piped in is read.",
)
@output.json_option
def ask(
    goal: tuple[str, ...],
    lane: str,
    model: str | None,
    detach: bool,
    persona: str | None,
    latest: bool,
    after: str | None,
    recipients: BinaryIO | None,
    stdin: bool | None,
) -> None:
    """Give the assistant a job.

    On a terminal it streams, and asks before each change. Otherwise it returns when the job ends
    or waits for you. Text that is piped in, up to 2 MB, goes with it as something to read, and not
    as your words.
    """
    # With `--recipients -`, the input is that list.
    piped = b"" if recipients and recipients.fileno() == 0 else piping.read(stdin)
    if piped:
        piping.back_to_the_keyboard()
    client = connect()
    if latest and not after:
        after = next((job["job"] for job in client.get("jobs") if not job["origin"]), None)
    # Addresses are ASCII, which is all that is left of UTF-16 without its zeros.
    listed = recipients.read().replace(b"\0", b"").decode(errors="replace") if recipients else ""
    asked = {"goal": " ".join(goal), "lane": lane, "model": model, "persona": persona}
    asked |= {"piped": base64.b64encode(piped).decode()} if piped else {}
    job = client.post("jobs", **asked, follows=after, recipients=listed, background=detach)
    watch.started(client, job, detach=detach)


@click.command()
@click.option("--limit", type=int, default=1000, show_default=True, help="At most this many.")
@click.option("--rated", type=click.Choice(["good", "bad", "any"]), help="Only those so marked.")
@output.json_option
def jobs(limit: int, rated: str | None) -> None:
    """List jobs, newest first."""
    found = connect().get("jobs", limit=limit, rated=rated)
    empty = "No jobs yet. Start one with `equerry ask GOAL`."
    if rated:
        empty = "No job has such a mark. Give one with `equerry rate JOB good|bad`."
    rows = [job | {"remarks": findings.remarks(job)} for job in found]
    columns = ("job", "status", *["remarks"] * any(row["remarks"] for row in rows), "goal")
    output.answer(found, *output.table(rows, columns, empty, dated=True))


@click.command()
@click.argument("id", metavar="JOB")
@output.json_option
def show(id: str) -> None:
    """Show a job with its trace and answer, or a change with its outcome."""
    if id.startswith("c"):
        change = connect().get("changes", id)
        lines = preview.drawn(change, f"{id}  {change['summary']}")
        output.answer(change, *lines, *review.numbered(change), change["outcome"])
        return
    job = connect().get("jobs", id)
    steps = filter(None, map(trace.line_for, job["events"]))
    heading = Line(f"{id}  {job['status']}  {job['goal']}", "strong")
    receipt = trace.receipt_lines(job.get("receipt", ""))
    found = findings.lines(job, most=None)
    mark = [findings.mark_line(job)] if job["rating"] else []
    said = watch.question(job, shown=False) or filter(None, [job["answer"] or job.get("said")])
    output.answer(job, heading, *steps, *fixes.lines(job), *said, *found, *receipt, *mark)


@click.command()
@click.argument("job")
@output.json_option
def cancel(job: str) -> None:
    """Stop a job, and withdraw its waiting changes."""
    output.answer(connect().post("jobs", job, "cancel"), f"Cancelled {job}.")


@click.command()
@click.argument("tool")
@click.argument("arguments", metavar="JSON", default="{}")
@output.json_option
def call(tool: str, arguments: str) -> None:
    """Call one tool through the gate, with no model. Give - to read the JSON from stdin."""
    given = output.json_object(arguments, """'{"query": "rent"}'""")
    result = connect().post("call", tool=tool, arguments=given)
    if result["status"] == "error":
        raise EquerryError.from_json(result["error"])
    words = result.pop("words", "")
    if result["status"] == "waiting":
        words = f"Waiting: {words}\nAnswer with `equerry approve {result['change']}`."
    output.answer(result, words)


@click.command()
@output.json_option
def tools() -> None:
    """List the tools that your sources give."""
    found = connect().get("tools")
    empty = "None yet. See `equerry add --help`."
    output.answer(found, *output.table(found, ("name", "description"), empty))


COMMANDS = (ask, jobs, show, cancel, call, tools)
