"""Draws up the change that a command is: what it did in rehearsal, or the command itself."""

import uuid
from pathlib import Path

from capabilities.changes import Change, Part
from capabilities.facts import Facts
from capabilities.grants import Scope
from capabilities.sources import NamedCommand
from capabilities.text import count, inert_name
from mcp_servers.kit import paths, plans
from mcp_servers.kit.sandbox.run import Ran
from mcp_servers.kit.tools import Call
from mcp_servers.shell.command import Command
from mcp_servers.shell.runner import Rehearsed
from mcp_servers.shell.server import Shell

_PREVIEWED_LINES = 40
_HINTS = {
    "hardlink different from source": "In a rehearsal, `git clone` needs `--no-hardlinks`.",
    "Invalid cross-device link": "A rehearsal cannot rename a folder in one step. Use `mv`.",
    "Value too large for defined data type": "A rehearsal cannot change a file of another owner or "
    "group. Use the files tools.",
}


def hints(ran: Ran) -> list[str]:
    return [hint for error, hint in _HINTS.items() if ran.exit_code and error in ran.output]


def rehearsed(shell: Shell, call: Call, command: Command, done: Rehearsed) -> Change:
    ran = done.ran
    failed = [f"The command failed (exit code {ran.exit_code}), so this may be half of its work."]
    change = plans.as_change(
        shell,
        paths.writing_scope(call.scope),
        f"{command.summary} ({plans.tally(done.steps)})",
        done.steps,
        [*failed * bool(ran.exit_code), *hints(ran), *done.warnings],
        output={"exit_code": ran.exit_code, "output": ran.output},
    )
    lines = ran.output.splitlines()
    if (over := len(lines) - _PREVIEWED_LINES) > 1:
        lines[_PREVIEWED_LINES // 2 : -_PREVIEWED_LINES // 2] = [f"[{count(over, 'line')}]"]
    # Each line is marked, so that neither the command nor its output can pass for the changes.
    shown = [
        f"Rehearsed in {inert_name(command.cwd)}:",
        *(f"$ {line}" for line in command.command.split("\n")),
        *(f"> {line}" for line in lines),
        "",
        "A yes makes these changes, without running it again:",
        change.preview,
    ]
    return change.model_copy(update={"preview": "\n".join(shown)})


def unrehearsed(scope: Scope, command: Command, granted: list[str]) -> Change:
    part = Part(
        server="shell",
        action="run",
        sources=tuple(granted),
        target=f"command:{uuid.uuid4().hex}",
        payload=command.model_dump(mode="json"),
        undoable=False,
        facts=Facts(places=(f"the command {command.command!r} in {command.cwd}",)),
    )
    parts = [part]
    if command.way == "overlay" and command.writable:
        files = paths.writing_scope(scope)
        roots = {paths.allowed(files, "change", Path(root)) for root in command.writable}
        parts.append(
            Part(
                server="files",
                action="plan",
                sources=tuple(sorted(roots)),
                target=f"{part.target}:files",
                after=part.target,
                undoable=False,
            )
        )
    head = [f"In: {inert_name(command.cwd)}"]
    if command.way == "bare":
        warnings = ["There is no sandbox. It can read, change and send all that you can."]
    else:
        head += [
            f"May read: {', '.join(granted)}",
            f"May change: {', '.join(command.writable) or 'nothing'}",
            f"Network: {'yes' if command.network else 'no'}",
        ]
        warnings = ["With the network, it can send what it reads to any host or local service."]
        warnings *= command.network
    return Change(
        summary=command.summary,
        preview="\n".join([*head, "", command.command]),
        format="command",
        parts=tuple(parts),
        warnings=tuple(warnings),
    )


def named(name: str, source: NamedCommand) -> Change:
    part = Part(
        server="shell",
        action="named",
        sources=(name,),
        account=source.identity,
        target=f"command:{uuid.uuid4().hex}",
        payload=source.model_dump(),
        undoable=False,
    )
    return Change(
        summary=f"Run your command {name}",
        preview=f"In: {inert_name(source.cwd)}, as you, outside the sandbox\n\n{source.command}",
        format="command",
        parts=(part,),
    )
