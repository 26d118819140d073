"""Shows waiting changes in the terminal, and takes the owner's answers."""

import json
import re
import tomllib
from typing import Any

import click

from assistant.client import Client
from capabilities import preview
from capabilities.errors import EquerryError
from capabilities.text import count, one_line, some
from capabilities.trace import Line, outcome_line
from tui.cli import output

Change = dict[str, Any]

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")


def numbered(change: Change) -> list[Line]:
    return [Line(f"{n:>4}  {one_line(item)}") for n, item in enumerate(change.get("items", ()), 1)]


def confirm(question: str) -> None:
    reply = output.ask(f"{question} [y/N]")
    if reply is None:
        raise EquerryError("invalid_state", "Nobody answered, so nothing was done. Pass --yes.")
    if reply.lower() not in ("y", "yes"):
        raise EquerryError("invalid_state", "Nothing was done. Run it again to say yes.")


def heeded(change: Change) -> bool:
    """A warning takes a second, different key, which habit cannot supply."""
    if not change["warnings"]:
        return True
    warnings = count(len(change["warnings"]), "warning")
    return output.ask(f"It has {warnings}. Type {preview.SECOND_KEY} to go ahead:") == (
        preview.SECOND_KEY
    )


def apply(client: Client, *changes: Change) -> list[Change]:
    """Say yes, and wait for the outcomes."""
    ids = [change["change"] for change in changes]
    for change in (c for c in changes if c["hold_seconds"] and c["status"] == "proposed"):
        held = f"Held for {change['hold_seconds']:g} s. `equerry undo {change['change']}` stops it."
        output.say(Line(held, "quiet"))
    try:
        if ids[1:]:
            return list(client.post("approvals", changes=ids))
        return [client.post("changes", ids[0], "approve")]
    except KeyboardInterrupt:
        output.say("")
        refusals = []
        for id in reversed(ids):
            try:
                output.say(outcome_line(client.post("changes", id, "cancel")))
            except EquerryError as error:
                refusals.append(error)
        if refusals:
            # It is too late for that one, and this says how things stand.
            raise refusals[0] from None
        raise


def conclude(outcome: dict[str, Any], *wanted: str) -> None:
    printed = outcome.get("result", {}).get("output", "").rstrip("\n")
    if outcome["status"] in wanted:
        output.answer(outcome, *[printed] * bool(printed), outcome_line(outcome))
        return
    output.answer(outcome, *[printed] * bool(printed))
    raise EquerryError("invalid_state", f"{outcome['status']}: {outcome['outcome']}")


def require_all(outcomes: list[dict[str, Any]], status: str, *also: str) -> None:
    if others := [each["change"] for each in outcomes if each["status"] not in (status, *also)]:
        raise EquerryError("invalid_state", f"Not {status}: {some(others)}. See `equerry history`.")


def numbers(text: str, total: int) -> list[int]:
    """From a list like `1,3-5`."""
    found: set[int] = set()
    for piece in filter(None, re.split(r"[,\s]+", re.sub(r"\s*-\s*", "-", text))):
        span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", piece)
        if not span or not 1 <= int(span[1]) <= int(span[2] or span[1]) <= total:
            advice = f"Give numbers from 1 to {total}, like 1,3-5."
            if not total:
                advice = "This change is all one piece: approve or reject it."
            raise EquerryError("invalid_argument", f"There is no item {piece[:20]}. {advice}")
        found.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return sorted(found)


def edit_in_editor(client: Client, change: Change) -> Change:
    """The change that takes its place. A refused edit opens again as the owner left it."""
    import tomlkit

    given = {
        name: value for name, value in (change["arguments"] or {}).items() if value is not None
    }
    document = tomlkit.document()
    document.add(tomlkit.comment(f"The arguments of {change['tool']}. Save and close to see it."))
    for name, value in given.items():
        lines = isinstance(value, str) and "\n" in value and "\r" not in value
        document[name] = tomlkit.string(value, multiline=True) if lines else value
    text = tomlkit.dumps(document)
    while True:
        try:
            text = click.edit(text, extension=".toml", require_save=False) or ""
            # A date without quotes is TOML too.
            edits = dict.fromkeys(given) | json.loads(json.dumps(tomllib.loads(text), default=str))
            return dict(client.post("changes", change["change"], "edit", arguments=edits))
        except click.ClickException as error:
            raise EquerryError("unavailable", f"{error.message}. Set EDITOR.") from None
        except tomllib.TOMLDecodeError as error:
            output.say(Line(f"That is not TOML: {error}.", "bad"))
            confirm("Correct it?")
        except EquerryError as error:
            if edits == given or error.code in ("invalid_state", "already_done", "unavailable"):
                raise
            output.say(Line(error.message, "bad"))
            confirm("Correct it?")


def of_job(client: Client, job: str) -> bool:
    """Ask about a job's waiting changes. False if the owner leaves one for later."""
    offer_set = True
    while waiting := [change for change in client.get("approvals") if change["job"] == job]:
        plain = [change for change in waiting if not change["warnings"]]
        try:
            if offer_set and plain[1:]:
                offer_set = False
                output.say(*(line for c in plain for line in preview.drawn(c, c["summary"])))
                reply = _choice(f"Approve these {len(plain)}?", "yes", "one by one", "later")
                if reply == "yes":
                    apply(client, *plain)
            else:
                reply = _one(client, waiting[0])
        except EquerryError as error:
            # It may have been answered elsewhere meanwhile, or an edit may be wrong.
            if error.code == "unavailable":
                raise
            output.say(Line(error.message, "bad"))
            continue
        if reply == "later":
            return False
    return True


def _one(client: Client, change: Change) -> str:
    id = change["change"]
    output.say(*preview.drawn(change, change["summary"]))
    reply = _choice("Approve?", "yes", "no", *preview.options(change), "later")
    if reply == "no":
        client.post("changes", id, "reject", reason=output.ask("Why not? (Enter for no reason)"))
    elif reply == "edit":
        edit_in_editor(client, change)
    elif reply == "pick":
        output.say(*numbered(change))
        chosen = numbers(output.ask("Which? (like 1,3-5)") or "", len(change["items"]))
        client.post("changes", id, "pick", items=chosen)
    elif reply == "always":
        output.say(client.get("changes", id, "standing")["words"])
        confirm("Allow that, and approve this one?")
        client.post("changes", id, "standing")
    if reply == "always" or (reply == "yes" and heeded(change)):
        apply(client, change)
    return reply


def _choice(question: str, *options: str) -> str:
    keys = ", ".join(f"[{option[0]}]{option[1:]}" for option in options)
    while (typed := output.ask(f"{question} {keys}:")) is not None:
        for option in options:
            if typed.lower() in (option, option[0]):
                return option
    return "later"
