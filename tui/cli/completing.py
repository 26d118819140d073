"""Shell completion. Ids and names come from a daemon that is running; none is started for them."""

import os
import shlex
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import click
from click.shell_completion import CompletionItem, get_completion_class

from capabilities.errors import EquerryError
from capabilities.jobs import ENDED
from capabilities.servers import OWN_SERVERS
from capabilities.text import one_line
from tui.cli import output

_VARIABLE = "_EQUERRY_COMPLETE"
_SECONDS = 1
_MOST = 30
_SHELLS = ("bash", "zsh", "fish")


class Listing(NamedTuple):
    """The field `key` of the rows of a route, each described by its field `about`."""

    route: str
    key: str
    about: str = ""
    only: Callable[[dict[str, Any]], object] = bool
    limited: bool = False


_JOBS = Listing("jobs", "job", "goal", limited=True)
_OPEN_JOBS = _JOBS._replace(only=lambda job: job["status"] not in ENDED)
_WAITING = Listing("approvals", "change", "summary")
_CHANGES = Listing("history", "change", "summary", limited=True)
_SOURCES = Listing("status", "name", "kind")
_PLUGGED = Listing("servers", "server")
_CLIENTS = Listing("clients", "client")
_MODELS = Listing("status", "name", only=lambda each: each["kind"] == "model")
_MEMORIES = Listing("memory", "id", "text", limited=True)
_SERVERS = ("all", *OWN_SERVERS, _PLUGGED)
_ROUTINES = Listing("routines", "routine", "description")
_ROUTINE_VERBS = ("show", "on", "off", "run", "dry-run", "edit", "remove")
_DESK_VERBS = ("on", "off", "remove")
_PATH = ("",)

# By the end of a command's path and the name of its parameter. The longest that fits counts.
OFFERS: dict[str, tuple[Listing | str, ...]] = {
    "job": (_JOBS,),
    "after": (_JOBS,),
    "change": (_WAITING,),
    "client": (_CLIENTS,),
    "server": _SERVERS,
    "persona": (Listing("personas", "persona", "description"),),
    **dict.fromkeys(("path", "file", "maildir", "ics", "cwd", "add server config"), _PATH),
    **dict.fromkeys(("cancel job", "reply job", "retry job", "steer job"), (_OPEN_JOBS,)),
    **dict.fromkeys(("equerry show id", "forget ids"), (_JOBS, _WAITING, _CHANGES)),
    **{f"routine {verb} name": (_ROUTINES,) for verb in _ROUTINE_VERBS},
    **{f"desk {verb} name": (Listing("desks", "desk", "name"),) for verb in _DESK_VERBS},
    "who": (Listing("callers", "number", "name", limited=True),),
    "schedule remove id": (Listing("schedules", "schedule", "goal"),),
    "approve changes": (_WAITING,),
    **dict.fromkeys(("memory edit id", "memory delete ids"), (_MEMORIES,)),
    **dict.fromkeys(("servers show name", "servers review name", "reads name"), (_PLUGGED,)),
    "undo change": (_CHANGES._replace(only=lambda change: change["can_undo"]), _JOBS),
    "settle change": (_CHANGES._replace(only=lambda change: change["status"] == "unknown"),),
    "ask model": (_MODELS,),
    "fix repo": (_SOURCES._replace(only=lambda each: each["kind"] == "repo"),),
    "fix model": (_MODELS,),
    "call tool": (Listing("tools", "name", "description"),),
    "login name": (_SOURCES._replace(only=lambda each: each["kind"] in ("mail", "calendar")),),
    "equerry remove name": (_SOURCES,),
    "standing revoke id": (Listing("standing", "standing", "words"),),
}


def attach(command: click.Command, path: str) -> None:
    """To its parameters, and those of the commands below it."""
    for parameter in command.params:
        words = f"equerry {path} {parameter.name}".split()
        ends = (" ".join(words[start:]) for start in range(len(words)))
        offers = next((OFFERS[end] for end in ends if end in OFFERS), None)
        if offers and not isinstance(parameter.type, click.Choice):
            parameter.shell_complete = partial(_complete, offers)  # type: ignore[method-assign]
    for name, below in getattr(command, "commands", {}).items():
        attach(below, f"{path} {name}")


def _complete(
    offers: tuple[Listing | str, ...], ctx: click.Context, incomplete: str
) -> list[CompletionItem]:
    if offers is _PATH:
        return [CompletionItem(incomplete, type="file")]
    # Bash puts a value on the line as it is. The others quote it themselves.
    quoted = shlex.quote if os.environ.get(_VARIABLE, "").startswith("bash") else str
    found = dict(pair for offer in offers for pair in _values(offer, incomplete))
    return [
        CompletionItem(quoted(value), help=one_line(about, 60) or None)
        for value, about in found.items()
        if value.startswith(incomplete) and value.isprintable()
    ]


def _values(offer: Listing | str, begun: str) -> Iterable[tuple[str, str]]:
    from assistant.client import Client, Home

    if isinstance(offer, str):
        return [(offer, "")]
    rows: Any = []
    with suppress(EquerryError):
        limit = 1000 if offer.limited else None
        rows = Client(Home.find()).get(offer.route, timeout=_SECONDS, limit=limit)
        if offer.route == "status":
            rows = rows["sources"] + [{"name": n, "kind": "model"} for n in rows.get("models", ())]
    fitting = [row for row in rows if offer.only(row) and str(row[offer.key]).startswith(begun)]
    most = _MOST if offer.limited else None
    return [(str(row[offer.key]), row.get(offer.about) or "") for row in fitting[:most]]


@click.command()
@click.argument("shell", type=click.Choice(_SHELLS), required=False)
@output.json_option
@click.pass_context
def completion(context: click.Context, shell: str | None) -> None:
    """Print the script that completes commands, options, ids and names. By default, for $SHELL.

    \b
    bash  add to ~/.bashrc:  eval "$(equerry completion bash)"
    zsh   add to ~/.zshrc, after compinit:  eval "$(equerry completion zsh)"
    fish  equerry completion fish > ~/.config/fish/completions/equerry.fish
    """
    shell = shell or os.path.basename(os.environ.get("SHELL", ""))
    if shell not in _SHELLS or not (writer := get_completion_class(shell)):
        raise click.UsageError("Say which shell: bash, zsh or fish.")
    script = writer(context.find_root().command, {}, "equerry", _VARIABLE).source()
    output.answer({"shell": shell, "script": script}, script)


COMMANDS = (completion,)
