"""The commands that list, search, add, edit and delete what the assistant remembers."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import click

from capabilities.errors import EquerryError
from capabilities.text import one_line
from capabilities.trace import Line, outcome_line
from launchd.ondemand import connect
from tui.cli import output, review

_kind_option = click.option("--kind", type=click.Choice(["fact", "preference"]))


@click.group(invoke_without_command=True)
@output.json_option
@click.pass_context
def memory(context: click.Context) -> None:
    """The facts and preferences that the assistant remembers. With no command, lists them."""
    if context.invoked_subcommand is None:
        context.invoke(listing)


@memory.command("list")
@_kind_option
@click.option("--limit", type=int, default=2000, show_default=True, help="At most this many.")
@output.json_option
def listing(kind: str | None, limit: int) -> None:
    """List the memories, newest first, with where each came from."""
    found = connect().get("memory", kind=kind, limit=limit)
    empty = 'Nothing is remembered. Ask "Remember that …", or run `equerry memory add TEXT`.'
    output.answer(found, *list(_lines(found)) or [Line(empty)])


@memory.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=int, default=10, show_default=True, help="At most this many.")
@output.json_option
def search(query: tuple[str, ...], limit: int) -> None:
    """Search the memories and past conversations."""
    found = connect().get("memory", "search", query=_joined(query), limit=limit)
    notes = [Line(found["note"], "quiet")] if "note" in found else []
    output.answer(found, *list(_lines(found["hits"])) or [Line("Nothing matches.")], *notes)


@memory.command()
@click.argument("text", nargs=-1, required=True)
@_kind_option
@click.option("--preference", is_flag=True, help="The same as --kind preference.")
@click.option("--local-only", is_flag=True, help="Keep it from remote models and other clients.")
@output.json_option
def add(text: tuple[str, ...], kind: str | None, preference: bool, local_only: bool) -> None:
    """Remember TEXT, as a fact unless told otherwise. Give - to read it from stdin."""
    kind = "preference" if preference else kind or "fact"
    _conclude(connect().post("memory", text=_joined(text), kind=kind, local_only=local_only))


@memory.command()
@click.argument("id")
@click.argument("text", nargs=-1)
@_kind_option
@click.option("--local-only/--no-local-only", default=None, help="Keep it on this machine, or not.")
@click.option("--trust", is_flag=True, help="Vouch for it: it then counts as typed by you.")
@output.json_option
def edit(id: str, text: tuple[str, ...], **given: Any) -> None:
    """Change a memory's text or marks. With neither, opens your editor."""
    client, new = connect(), _joined(text) if text else None
    if new is None and not (given["kind"] or given["trust"] or given["local_only"] is not None):
        if not output.interactive():
            raise click.UsageError("Give the new text, or an option.")
        for old in (each for each in client.get("memory", limit=100_000) if each["id"] == id):
            try:
                new = click.edit(old["text"])
            except click.ClickException as error:
                raise EquerryError("unavailable", f"{error.message}. Set EDITOR.") from None
    _conclude(client.post("memory", id, "edit", text=new, **given))


@memory.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every memory. This asks first.")
@review.yes_option
@output.json_option
def delete(ids: tuple[str, ...], everything: bool, yes: bool) -> None:
    """Delete memories. The journal keeps their text for undo, until `equerry forget`."""
    if bool(ids) == everything:
        raise click.UsageError("Give ids, or --all.")
    if everything and not yes:
        review.confirm("Delete every memory?")
    _conclude(connect().post("memory", "delete", ids=ids, all=everything))


def _joined(words: tuple[str, ...]) -> str:
    if words == ("-",):
        return sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    return " ".join(words).encode(errors="replace").decode()


def _conclude(outcome: dict[str, Any]) -> None:
    if outcome["status"] != "done":
        review.conclude(outcome, "done")
    undo = Line(f"`equerry undo {outcome['change']}` takes that back.", "quiet")
    output.answer(outcome, outcome_line(outcome), undo)


def _lines(found: Iterable[dict[str, Any]]) -> Iterator[Line]:
    for each in found:
        marks = {
            "untrusted": not each["trusted"],
            "local-only": each.get("local_only"),
            "not within the assistant's grants": each.get("withheld"),
            "not in the prompt": each["kind"] == "preference" and not each.get("in_prompt", True),
        }
        about = [each["kind"], each["date"][:10], each["source"], *filter(marks.get, marks)]
        yield Line(f"{each['id']}  {one_line(each['text'])}")
        yield Line(f"  {one_line('; '.join(about))}", "quiet" if each["trusted"] else "heed")


COMMANDS = (memory,)
