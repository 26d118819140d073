"""The commands that list, switch, run and make routines."""

import sys
from pathlib import Path
from typing import Any

import click

from assistant.client import Client
from capabilities.errors import EquerryError
from capabilities.trace import Line
from launchd.ondemand import connect
from tui import routines as drawn
from tui.cli import output, review, watch

name_argument = click.argument("name", metavar="ROUTINE")
set_option = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Fill in a setting."
)


@click.group(invoke_without_command=True)
@output.json_option
@click.pass_context
def routine(context: click.Context) -> None:
    """Work that runs by itself: on a schedule, or when a mail, a file or an event comes."""
    if context.invoked_subcommand is None:
        context.invoke(listed)


@routine.command("list")
@output.json_option
def listed() -> None:
    """List the routines, with those that come with Equerry."""
    found = connect().get("routines")
    rows = [each | {"state": drawn.state(each)} for each in found]
    problems = (Line(f"{r['routine']}: {r['problem']}", "bad") for r in found if r["problem"])
    table = output.table(rows, ("routine", "state", "description"), "There is none.")
    output.answer(found, *table, *problems)


@routine.command()
@name_argument
@click.option("--file", "as_file", is_flag=True, help="Print its file.")
@output.json_option
def show(name: str, as_file: bool) -> None:
    """Show what a routine does, its settings, its approvals and its last runs."""
    found = connect().get("routines", name)
    output.answer(found, *[found["text"].rstrip("\n")] if as_file else drawn.whole(found))


@routine.command()
@name_argument
@set_option
@click.option("--yes", "-y", is_flag=True, help="Give it the standing approvals that it needs.")
@click.option("--ask", is_flag=True, help="Give it none, so that each change asks.")
@click.option("--for", "lasting", default="90d", show_default=True, help="How long they last.")
@output.json_option
def on(name: str, settings: tuple[str, ...], yes: bool, ask: bool, lasting: str) -> None:
    """Switch a routine on, and be offered the standing approvals that it needs.

    Run it again to renew them. Changes that none covers wait in one review for each run.
    """
    if yes and ask:
        raise click.UsageError("Give --yes or --ask, not both.")
    found = _fill_in(client := connect(), name, settings)
    if unset := [each for each in found.get("settings", ()) if each["name"] in found["unset"]]:
        asked = unset if output.interactive() else []
        typed = ((s["name"], output.ask(f"{s['help']}\n{s['name']}:".strip())) for s in asked)
        _fill_in(client, name, tuple(f"{key}={value or ''}" for key, value in typed))
    offer = client.get("routines", name, "on", lasting=lasting)
    if offers := offer["offers"] * (not ask):
        output.say(Line("To work while you are away, it needs:", "strong"))
        output.say(*(f"  {each['words']}" for each in offers))
        yes = yes or (output.interactive() and _agrees("Allow that? If not, each change asks."))
    found = client.post("routines", name, "on", approve=yes, seal=offer["seal"], lasting=lasting)
    lines = drawn.switched_on(found)
    if offers and not found["standing"]:
        lines.append(Line(f"Its changes will ask. `equerry routine on {name} --yes` allows these."))
    output.answer(found | {"offers": offer["offers"]}, *lines)


@routine.command()
@name_argument
@output.json_option
def off(name: str) -> None:
    """Switch a routine off, and end its standing approvals."""
    output.answer(connect().post("routines", name, "off"), f"{name} is off.")


@routine.command()
@name_argument
@output.json_option
def run(name: str) -> None:
    """Run a routine now, on the latest items that match its trigger, whether it is on or off."""
    job = (client := connect()).post("routines", name, "run")
    watch.follow(client, job | {"paused": False})


@routine.command("dry-run")
@name_argument
@output.json_option
def dry_run(name: str) -> None:
    """Show what a routine would propose now. Nothing is changed, and nothing waits afterwards."""
    job = _finished(client := connect(), client.post("routines", name, "dry-run"))
    del job["events"]
    output.answer(job, *drawn.dry_run(job))
    if "error" in job:
        raise EquerryError(job["error"]["code"], job["answer"].removeprefix(job.get("said", "")))


@routine.command()
@name_argument
@set_option
@click.option("--from", "file", type=click.File("rb"), help="Take this file, or - for stdin.")
@output.json_option
def edit(name: str, settings: tuple[str, ...], file: Any) -> None:
    """Change a routine's settings, or its file in your editor. A new name starts a new routine."""
    client = connect()
    if file:
        client.post("routines", name, data=drawn.encoded(file))
    elif not settings:
        if not output.interactive():
            raise EquerryError("invalid_state", "An editor needs a terminal. Use --set or --from.")
        known = any(each["routine"] == name for each in client.get("routines"))
        _edit(client, name, client.get("routines", name)["text"] if known else drawn.SKELETON)
    found = _fill_in(client, name, settings)
    output.answer(found, *drawn.saved(found))


@routine.command()
@name_argument
@review.yes_option
@output.json_option
def remove(name: str, yes: bool) -> None:
    """Switch a routine off, and delete its file. One that came with Equerry is reset."""
    client = connect()
    path = next((r["path"] for r in client.get("routines") if r["routine"] == name), None)
    if path and not yes and Path(path).parent.name == "routines":
        review.confirm(f"Delete {path}?")
    gone = client.post("routines", name, "remove")
    output.answer(
        gone, f"{name} is as it came, and off." if gone["shipped"] else f"Removed {name}."
    )


@routine.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--name", help="What to call it.")
@click.option("--model", help="The model that drafts it, if not the genius lane's.")
@review.yes_option
@output.json_option
def describe(words: tuple[str, ...], name: str | None, model: str | None, yes: bool) -> None:
    """Say in plain words what should happen and when, or how mail should be sorted.

    A model drafts the routine. You see it before it is saved, switched off.
    """
    job = (client := connect()).post("drafts", description=" ".join(words), model=model)
    job = _finished(client, job)
    if job["status"] != "succeeded":
        raise EquerryError(job.get("error", {}).get("code", "unavailable"), job["answer"] or "")
    _keep(client, job["job"], client.get("jobs", job["job"], "routine"), name, yes)


@routine.command()
@click.argument("job")
@click.argument("name", required=False)
@click.option("--when", help='When it is to run, such as "weekdays at 8". If not, by hand.')
@click.option("--goal", is_flag=True, help="Keep its goal for a model, even if steps would do.")
@review.yes_option
@output.json_option
def save(job: str, name: str | None, when: str | None, goal: bool, yes: bool) -> None:
    """Make a routine of a finished job: fixed steps where its calls allow, or else its goal."""
    draft = (client := connect()).get("jobs", job, "routine", when=when, goal=goal)
    _keep(client, job, draft, name, yes)


def _agrees(question: str) -> bool:
    return (output.ask(f"{question} [y/N]") or "").lower() in ("y", "yes")


def _fill_in(client: Client, name: str, settings: tuple[str, ...]) -> Any:
    if odd := [each for each in settings if "=" not in each]:
        raise EquerryError("invalid_argument", f"--set takes NAME=VALUE, not {odd[0][:60]!r}.")
    pairs = (each.split("=", 1) for each in settings)
    # The daemon does not know where the owner stands.
    given = {
        k.strip(): str(Path(v).resolve()) if v.startswith(("./", "../")) else v for k, v in pairs
    }
    if given:
        return client.post("routines", name, "settings", settings=given)
    return client.get("routines", name)


def _finished(client: Client, job: dict[str, Any]) -> Any:
    """Also if it comes to wait, as nobody would go on with it."""
    ended = None
    try:
        ended = watch.watch(client, job["job"], live=False, asking=output.interactive())
    finally:
        if not ended or ended["status"] == "waiting_human":
            client.post("jobs", job["job"], "cancel")
    if ended["status"] == "waiting_human":
        raise EquerryError("unavailable", f"It was stopped, as it had to wait: {ended['answer']}")
    return ended


def _edit(client: Client, name: str, text: str, *, new: bool = False) -> Any:
    """A refused edit opens again as the owner left it."""
    while True:
        try:
            text = click.edit(text, extension=".toml", require_save=False) or ""
            return client.post("routines", name, text=text, new=new)
        except click.ClickException as error:
            raise EquerryError("unavailable", f"{error.message}. Set EDITOR.") from None
        except EquerryError as error:
            if error.code != "invalid_argument":
                raise
            output.say(Line(error.message, "bad"))
            review.confirm("Correct it?")


def _keep(client: Client, job: str, draft: dict[str, Any], name: str | None, yes: bool) -> None:
    name = name or draft["name"]
    new = not (draft["replaces"] and name == draft["name"])
    output.say(*drawn.draft(draft))
    reply = "y" if yes else ""
    if not yes and sys.stdin.isatty():
        reply = (output.ask(f"Save it as {name}? [y]es, [e]dit first, [N]o:") or "").lower()[:1]
    if reply not in ("y", "e"):
        advice = f"Not saved. `equerry routine save {job} {name} --yes` saves it."
        output.answer(draft | {"job": job, "saved": False}, advice)
        return
    if reply == "e":
        _edit(client, name, draft["text"], new=new)
    else:
        client.post("routines", name, text=draft["text"], new=new)
    client.post("routines", name, "off")
    found = client.get("routines", name)
    output.answer(found | {"job": job, "saved": True}, *drawn.saved(found))


COMMANDS = (routine,)
