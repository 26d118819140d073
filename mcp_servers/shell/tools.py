"""The tools that run a command: an answer if it only read, or else a change."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from capabilities.sources import NamedCommand
from mcp_servers.kit import paths
from mcp_servers.kit.sandbox.run import Ran
from mcp_servers.kit.tools import Answer, Call, Toolbox, about
from mcp_servers.shell import changes
from mcp_servers.shell.command import Command, require_confinable, writable
from mcp_servers.shell.server import Shell

MAX_SECONDS = 600
_REFUSED = re.compile("read-?only|operation not permitted|permission denied", re.I)
# Reading the overlay of a large rehearsal takes time too.
_RUNNING: dict[str, Any] = {
    "untrusted": ("output",),
    "self_explaining": True,
    "seconds": 2 * MAX_SECONDS,
}

toolbox = Toolbox()

Cwd = Annotated[str | None, about("A granted folder; the first if left out")]
Network = Annotated[bool, about("Allow network access")]
Seconds = Annotated[int, about("Time limit, up to 600", ge=1, le=MAX_SECONDS)]


class Printed(Answer):
    exit_code: int
    output: str

    def words(self) -> str:
        code = f"It exited with {self.exit_code}." * bool(self.exit_code or not self.output)
        return "\n".join(filter(None, (self.output.rstrip("\n"), code)))


class Names(Answer):
    commands: list[str]

    def words(self) -> str:
        return ", ".join(self.commands) or "None. The owner adds one with `equerry add command`."


@toolbox.tool("change", "Run a command", outward=True, **_RUNNING)
def shell_run(
    shell: Shell,
    call: Call,
    command: Annotated[str, about("For /bin/sh", min_length=1, max_length=30_000)],
    cwd: Cwd = None,
    network: Network = False,
    seconds: Seconds = 60,
) -> Printed | Change:
    """Run a shell command in a sandbox."""
    return _settle(shell, call, cwd, command=command, network=network, seconds=seconds)


@toolbox.tool("change", "Run Python", outward=True, **_RUNNING, cues=("python",))
def shell_python(
    shell: Shell,
    call: Call,
    code: Annotated[
        str, about("A program that prints its result", min_length=1, max_length=30_000)
    ],
    cwd: Cwd = None,
    network: Network = False,
    seconds: Seconds = 60,
) -> Printed | Change:
    """Run Python code in a sandbox."""
    return _settle(shell, call, cwd, command=code, python=True, network=network, seconds=seconds)


@toolbox.tool(
    "change",
    "Run a named command",
    outward=True,
    untrusted=("output",),
    self_explaining=True,
    cues=("named command", "run my", "backup", "back up"),
)
def shell_named(
    shell: Shell,
    call: Call,
    name: Annotated[str, about("Its name; leave it empty to list them", max_length=200)],
) -> Names | Change:
    """Run a command that the owner has registered under a name."""
    sources = {each: shell.setup.sources[each] for each in call.scope.change}
    known = {each: source for each, source in sources.items() if isinstance(source, NamedCommand)}
    call.cited.update(known)
    listed = Names(commands=sorted(known))
    if not name.strip():
        return listed
    name = name if name in known else next((n for n in known if n.lower() == name.lower()), name)
    if name not in known:
        raise EquerryError(
            "not_found", f"No command is named {name!r}. There are: {listed.words()}"
        )
    return changes.named(name, known[name])


def _settle(shell: Shell, call: Call, cwd: str | None, **given: object) -> Printed | Change:
    readable = shell.readable(call.scope)
    granted = [root for root in readable if root in call.scope.change]
    where = {"cwd": _folder(call.scope, granted, cwd), "writable": writable(call.scope)}
    command = Command.model_validate({**given, **where, "way": shell.runner.way(readable)})
    if "\0" in command.command:
        raise EquerryError("invalid_argument", "A command cannot hold a NUL character. Remove it.")
    # A folder that has no shell of its own is still seen if it lies inside one that has.
    seen = (name for name in shell.setup.sources if paths.within_any(name, readable))
    call.cited.update(name for name in (*readable, *seen) if not paths.is_hidden(call.scope, name))
    if command.way == "bare":
        require_confinable(call.scope)
    if command.network or command.way == "bare":
        return changes.unrehearsed(call.scope, command, granted)
    if done := shell.runner.rehearse(call, command, readable):
        if done.refusal:
            message = f"Nothing was changed. {done.refusal.message}"
            raise EquerryError(done.refusal.code, message)
        return (
            changes.rehearsed(shell, call, command, done)
            if done.steps
            else _printed(done.ran, *done.warnings)
        )
    ran = shell.runner.directly(call, command.model_copy(update={"writable": ()}), readable)
    # A command that hides its errors, or fails, may have been refused a write.
    failed = ran.exit_code > 1 or (ran.exit_code and ran.output)
    unsure = failed or _REFUSED.search(ran.output) or re.search("2>[^&]|&>", command.command)
    if unsure and command.writable and not ran.stopped:
        return changes.unrehearsed(
            call.scope, command.model_copy(update={"way": "direct"}), granted
        )
    return _printed(ran, "It ran with writes denied, so nothing was changed.")


def _folder(scope: Scope, granted: list[str], cwd: str | None) -> str:
    first = next(filter(os.path.isdir, granted), None)
    advice = "the owner can grant one with `equerry add folder PATH --shell`."
    if not first:
        raise EquerryError("denied", f"There is no folder for commands; {advice}")
    readings = paths.readings(scope, "change", cwd or first) or [Path(first)]
    folder = next((path for path in readings if path.is_dir()), readings[0])
    if not set(paths.roots_of(scope, "change", folder)) & set(granted):
        # A link may have led into a hidden folder, whose names are hidden too.
        name = cwd if paths.is_hidden(scope, folder) else folder
        raise EquerryError(
            "denied",
            f"Commands may not run in {name}. Use one of {', '.join(granted)}; or {advice}",
        )
    if not folder.is_dir():
        raise EquerryError("not_found", f"{folder} is not a folder. Name one that exists.")
    return str(folder)


def _printed(ran: Ran, *notes: str) -> Printed:
    stopped = f"{ran.stopped} Nothing was changed." if ran.stopped else None
    note = " ".join(filter(None, (stopped, *changes.hints(ran), *notes))) or None
    return Printed(exit_code=ran.exit_code, output=ran.output, note=note)
