"""The commands that answer waiting changes."""

from typing import Any

import click

from assistant.client import Client
from capabilities import preview
from capabilities.errors import EquerryError
from capabilities.text import count
from capabilities.trace import Line, outcome_line
from launchd.ondemand import connect
from tui import waiting_for
from tui.cli import clients, output, review

_HOW = "Answer with `equerry approve CHANGE` or `reject CHANGE`."
# A change that stays approved is held for someone's quiet hours.
_AGREED = ("done", "approved")


@click.command()
@output.json_option
def approvals() -> None:
    """Show the changes that wait for your answer."""
    client = connect()
    waiting = client.get("approvals")
    offers = [line for known in client.get("clients") for line in clients.asking(known)]
    output.answer(waiting, *offers, *_drawn(waiting), _HOW if waiting else "Nothing waits.")


@click.command("review")
@click.argument("change", metavar="[CHANGE|JOB]", required=False)
@output.json_option
def reviewing(change: str | None) -> None:
    """Open a waiting change, or a job's, on a screen with yes and no. By default, all that wait.

    With no terminal it only shows them.
    """
    if output.interactive():
        from tui.app.alone import ReviewApp

        # The app asks on a screen of its own.
        Client.ask_passphrase = None
        app = ReviewApp(connect, change)
        app.run()
        output.say(*app.said)
        return
    client = connect()
    subject = waiting_for.subject(client, change)
    waiting = waiting_for.among(client.get("approvals"), subject)
    last = [_HOW] if waiting else waiting_for.why_not(subject)
    output.answer(waiting, *_drawn(waiting), *last)


def _drawn(waiting: list[review.Change]) -> list[Line]:
    return [
        line
        for c in waiting
        for line in (*preview.drawn(c, f"{c['change']}  {c['summary']}"), Line(""))
    ]


@click.command()
@click.argument("changes", metavar="CHANGE…", nargs=-1, required=True)
@review.yes_option
@click.option("--only", metavar="N,N-N", help="Only these items, as `show CHANGE` numbers them.")
@click.option("--except", "but", metavar="N,N-N", help="All its items but these.")
@click.option("--always", is_flag=True, help="Also allow its like from now on, without asking.")
@click.option("--per-day", type=int, help="With --always: how many a day.  [default: 10]")
@click.option("--for", "lasting", help="With --always: for how long.  [default: 30d]")
@output.json_option
def approve(
    changes: tuple[str, ...],
    yes: bool,
    only: str | None,
    but: str | None,
    always: bool,
    **terms: Any,
) -> None:
    """Show a change, ask, apply it, and say what happened.

    Several changes, or all that a job has waiting, take one yes. One with a warning must be
    approved by itself.
    """
    terms = {name: value for name, value in terms.items() if value is not None}
    picking, several = (only, but) != (None, None), changes[1:] or changes[0].startswith("j")
    if terms and not always:
        raise click.UsageError("--per-day and --for go with --always.")
    if (only is not None) + (but is not None) + always + bool(several) > 1:
        raise click.UsageError("Give one of --only, --except and --always, with one change.")
    client = connect()
    if several:
        _approve_set(client, changes, yes)
        return
    found = client.get("changes", changes[0])
    waits, said = found["status"] == "proposed", []
    if picking and waits:
        every = range(1, len(found["items"]) + 1)
        named = review.numbers(only or but or "", len(every))
        chosen = named if but is None else sorted(set(every) - set(named))
        said = [Line("Only these:", "strong"), *(review.numbered(found)[n - 1] for n in chosen)]
    if always:
        said = [Line(client.get("changes", changes[0], "standing", **terms)["words"], "heed")]
    if waits and not yes:
        output.say(*preview.drawn(found, found["summary"]), *said)
        review.confirm("Approve?")
    if picking and waits:
        found = client.post("changes", changes[0], "pick", items=chosen)
    if waits and not yes and not review.heeded(found):
        raise EquerryError("invalid_state", f"Nothing was done. Change {found['change']} waits.")
    if always:
        rule = client.post("changes", changes[0], "standing", **terms)
        output.say(f"{rule['standing']}  {rule['words']}")
    review.conclude(review.apply(client, found)[0], *_AGREED)


def _approve_set(client: Client, ids: tuple[str, ...], yes: bool) -> None:
    waiting = client.get("approvals")
    chosen: dict[str, review.Change] = {}
    for id in ids:
        if not (found := [each for each in waiting if id in (each["change"], each["job"])]):
            raise EquerryError("not_found", f"Nothing waits under {id}. See `equerry approvals`.")
        chosen |= {each["change"]: each for each in found}
    plain = [each for each in chosen.values() if not each["warnings"]]
    if plain and not yes:
        output.say(*(line for each in plain for line in preview.drawn(each, each["summary"])))
        review.confirm(f"Approve {count(len(plain), 'change')}?")
    outcomes = review.apply(client, *plain) if plain else []
    warned = [each for each in chosen.values() if each["warnings"]]
    output.answer([*outcomes, *warned], *map(outcome_line, outcomes))
    if warned:
        first = warned[0]["change"]
        raise EquerryError(
            "denied", f"{first} has a warning, and still waits. Run `equerry approve {first}`."
        )
    review.require_all(outcomes, *_AGREED)


@click.command()
@click.argument("change")
@click.argument("arguments", metavar="[JSON]", required=False)
@output.json_option
def edit(change: str, arguments: str | None) -> None:
    """Alter a waiting change. The new one takes its place, and waits in turn.

    JSON has the arguments to replace, with null to take one out. Without it, your editor opens.
    """
    client = connect()
    if arguments is None and not output.interactive():
        raise EquerryError("invalid_argument", "An editor needs a terminal. Pass the edit as JSON.")
    if arguments is None and (found := client.get("changes", change)).get("arguments"):
        new = review.edit_in_editor(client, found)
    else:
        edits = output.json_object(arguments or "{}", """'{"subject": "Lunch"}'""")
        new = client.post("changes", change, "edit", arguments=edits)
    lines = preview.drawn(new, f"{new['change']}  {new['summary']}")
    output.answer(new, *lines, f"Answer with `equerry approve {new['change']}`.")


@click.command()
@click.argument("change")
@click.option("--reason", help="Tell the model why.")
@output.json_option
def reject(change: str, reason: str | None) -> None:
    """Say no to a change."""
    review.conclude(connect().post("changes", change, "reject", reason=reason), "rejected")


COMMANDS = (approvals, reviewing, approve, edit, reject)
