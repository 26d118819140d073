"""The commands that add, switch and watch front desks, and take a conversation over."""

import base64
import re
from pathlib import Path

import click

from capabilities import preview
from capabilities.errors import EquerryError
from capabilities.text import one_line
from capabilities.trace import Line
from launchd.ondemand import connect
from tui import desks as words
from tui.cli import output, review

# Above the daemon's limit, which then words the refusal.
_MOST_READ = 1_000_000

name_argument = click.argument("name", metavar="DESK")
who_argument = click.argument("who", metavar="NUMBER_OR_JOB")


@click.group(invoke_without_command=True)
@output.json_option
@click.pass_context
def desk(context: click.Context) -> None:
    """A front desk answers other people by SMS, WhatsApp and phone."""
    if context.invoked_subcommand is None:
        context.invoke(listed)


@desk.command("list")
@click.option("--days", type=int, default=7, show_default=True, help="For the figures.")
@output.json_option
def listed(days: int) -> None:
    """List the desks, with response time, automation rate and escalation rate."""
    found = connect().get("desks", days=days)
    lines = [line for each in found for line in words.summary(each)]
    output.answer(found, *lines or [Line("There is no desk. See `equerry desk add --help`.")])


@desk.command()
@click.argument("file", type=Path)
@click.option("--name", help="If not the file's own.")
@output.json_option
def add(file: Path, name: str | None) -> None:
    """Check a desk's file and copy it in, in place of any of that name. A new one is off."""
    found = connect().post("desks", name or file.stem.lower(), data=encoded(file))
    advice = [f"Switch it on with `equerry desk on {found['desk']}`."] * (not found["on"])
    output.answer(found, *words.summary(found), f"Its file is now {found['path']}.", *advice)


def encoded(file: Path) -> str:
    try:
        with file.expanduser().open("rb") as opened:
            return base64.b64encode(opened.read(_MOST_READ)).decode()
    except OSError as error:
        raise EquerryError(
            "not_found", f"Cannot read {file}: {error.strerror}. Name a desk's file."
        ) from None


@desk.command()
@name_argument
@review.yes_option
@click.option("--ask", is_flag=True, help="Give no standing approval: each answer then asks.")
@click.option("--for", "lasting", default="90d", show_default=True, help="Of that approval.")
@output.json_option
def on(name: str, yes: bool, ask: bool, lasting: str) -> None:
    """Let it answer, and allow its templates. Run it again after editing them."""
    if yes and ask:
        raise click.UsageError("Give --yes or --ask, not both.")
    client = connect()
    offer = client.get("desks", name, "on", lasting=lasting)
    if not (yes or ask):
        grants = offer["grants"]
        reads = [
            *grants["folders"],
            *[f"the calendar {grants['calendar']}"] * bool(grants["calendar"]),
        ]
        output.say(
            Line("Besides Equerry's stock phrases, it may say:", "strong"),
            *(one_line(f"│ {key}: {text}") for key, text in offer["templates"].items()),
            one_line(f"It may read {', '.join(reads) or 'nothing of yours'}."),
            Line(offer["words"], "heed"),
        )
        review.confirm("Allow that?")
    found = client.post("desks", name, "on", approve=not ask, seal=offer["seal"], lasting=lasting)
    output.answer(found, *words.summary(found))


@desk.command()
@name_argument
@output.json_option
def off(name: str) -> None:
    """Stop it answering, and end its approvals. Messages are still passed on to you."""
    output.answer(connect().post("desks", name, "off"), f"{name} is off.")


@desk.command()
@name_argument
@output.json_option
def remove(name: str) -> None:
    """Switch it off, and set its file aside. Its conversations stay in the journal."""
    found = connect().post("desks", name, "remove")
    output.answer(found, f"Removed {name}. Its file is now {found['kept']}.")


@desk.command()
@click.argument("who", metavar="[DESK|NUMBER|JOB]", required=False)
@click.option("--limit", type=int, default=50, show_default=True, help="The latest so many.")
@output.json_option
def show(who: str | None, limit: int) -> None:
    """List the callers of a desk, or of all; or show one's record and conversation."""
    client = connect()
    if who and who not in client.get("status")["desks"] and re.match(r"j\w{6}$|[+(\d]", who):
        found = client.get("callers", who, limit=limit)
        output.answer(found, *words.record(found), "", *words.transcript(found["said"]))
        return
    lines = words.summary(client.get("desks", who)) if who else []
    found = client.get("callers", desk=who, limit=limit)
    rows = [
        each | {"caller": words.name(each), "state": words.state(each), "created": each["time"]}
        for each in found
    ]
    columns = ("conversation", "caller", "state", "last")
    output.answer(
        found, *lines, *output.table(rows, columns, "Nobody has been in touch.", dated=True)
    )


@desk.command()
@who_argument
@output.json_option
def take(who: str) -> None:
    """Take a conversation over. The desk says nothing in it until `release`."""
    found = connect().post("callers", who, "take")
    output.answer(found, "It is yours. You are notified of what they write.")


@desk.command()
@who_argument
@output.json_option
def release(who: str) -> None:
    """Give a conversation back to its desk."""
    output.answer(connect().post("callers", who, "release"), "The desk answers them again.")


@desk.command()
@who_argument
@click.argument("text")
@review.yes_option
@output.json_option
def reply(who: str, text: str, yes: bool) -> None:
    """Answer a caller in your own words. The desk then keeps out of it for a day."""
    client = connect()
    change = client.post("callers", who, "reply", text=text)
    if not yes:
        output.say(*preview.drawn(change, change["summary"]))
        try:
            review.confirm("Send it?")
            if not review.heeded(change):
                raise EquerryError("invalid_state", "Nothing was done. Run it again to say yes.")
        except EquerryError:
            client.post("changes", change["change"], "reject")
            raise
    review.conclude(review.apply(client, change)[0], "done")


COMMANDS = (desk,)
