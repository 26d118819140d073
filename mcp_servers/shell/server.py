"""Runs the commands that could not be settled by a rehearsal, once they are approved."""

import os
import time
from pathlib import Path
from threading import Event
from typing import Any, Self

from capabilities.changes import Part, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Scope, require
from capabilities.sources import Folder, NamedCommand, ToolFolder
from capabilities.watching import Look, Sighting, Sightings
from capabilities.wire import Probe, Setup
from mcp_servers.kit import paths, plans
from mcp_servers.kit.blobs import digest
from mcp_servers.kit.sandbox.run import Ran, limited, run
from mcp_servers.kit.server import Server
from mcp_servers.kit.tools import Call
from mcp_servers.shell.command import Command, require_confinable, writable
from mcp_servers.shell.runner import Rehearsed, Runner

_WAYS = {
    "overlay": "commands are rehearsed, and can be undone",
    "direct": "the sandbox has no overlay here, so commands cannot be undone",
    "bare": "there is no sandbox, so every command asks, and can do all that you can",
}


class Shell(Server):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.runner = Runner(setup, self.blobs)
        self._running: dict[str, Event] = {}

    def reconfigured(self, setup: Setup) -> Self:
        self.setup = setup
        self.runner.configure(setup)
        return self

    def probe(self, probe: Probe) -> str:
        source = probe.source
        if isinstance(source, Folder):
            return _WAYS[self.runner.way([probe.name])]
        folder = source.cwd if isinstance(source, NamedCommand) else probe.name
        if not (os.path.isabs(folder) and os.path.isdir(folder)):
            raise EquerryError("not_found", f"{folder} is not a folder. Name one that exists.")
        if isinstance(source, NamedCommand):
            return "it asks each time, and then runs as you, outside the sandbox"
        self.refuse_if_own(folder)
        return "commands can read it, and run its programs"

    def readable(self, scope: Scope) -> list[str]:
        """The folders of the shell's grants, tool folders included, that are where they were."""
        folders = (root for root in scope.read if os.path.isabs(root) and os.path.exists(root))
        return [r for r in folders if paths.is_resolved(r) and not paths.is_hidden(scope, r)]

    def apply(self, call: Call, part: Part) -> Receipt:
        if self._running.setdefault(part.target, call.cancelled) is not call.cancelled:
            raise EquerryError(
                "invalid_state", "It was cancelled. Ask for it again if you want it."
            )
        try:
            return self._named(call, part) if part.action == "named" else self._run(call, part)
        finally:
            del self._running[part.target]

    def look(self, call: Call, asked: Look) -> Sightings:
        """Runs a named command. The owner said yes to that in switching the routine on."""
        assert asked.command
        require(call.scope, "shell", "change", [name := asked.command.name])
        named = self.setup.sources[name]
        assert isinstance(named, NamedCommand)
        if not os.path.isdir(named.cwd):
            raise EquerryError("not_found", f"{named.cwd} has moved. Add the command {name} again.")
        ran = self._as_owner(call, named)
        output = "\n".join(filter(None, (ran.output, ran.stopped)))
        result = f"{ran.exit_code}\n{output * asked.command.output}"
        fields = {
            "name": name,
            "exit_code": ran.exit_code,
            "output": output,
            "exit_code_before": None,
        }
        key = digest(result.encode(errors="backslashreplace"))
        return Sightings(
            items=(Sighting(key=key, time=time.time(), fields=fields, sources=(name,)),)
        )

    def interrupt(self, part: Part) -> None:
        # The request to stop can overtake the one to start.
        self._running.setdefault(part.target, Event()).set()

    def check(self, call: Call, part: Part) -> Receipt:
        return Receipt(
            status="unknown",
            text="The command was interrupted and will not be run again. It may have done part "
            f"of its work: look at {part.payload['cwd']}.",
        )

    def _run(self, call: Call, part: Part) -> Receipt:
        command = Command(**part.payload)
        if not os.path.isdir(command.cwd) or not all(
            map(paths.is_resolved, (command.cwd, *part.sources))
        ):
            text = f"{command.cwd} has moved, so nothing ran. Ask again."
            return Receipt(status="stale", text=text)
        paths.allowed(call.scope, "change", Path(command.cwd))
        # No more than the preview showed, and no more than is granted now.
        still = tuple(set(command.writable) & set(writable(call.scope)))
        command = command.model_copy(update={"writable": still})
        tools = [name for name, s in self.setup.sources.items() if isinstance(s, ToolFolder)]
        shown = (*part.sources, *(root for root in call.scope.read if root in tools))
        readable = self.readable(call.scope.model_copy(update={"read": sorted(set(shown))}))
        if self.runner.way(readable) == "bare":
            if command.way != "bare":
                return Receipt(status="stale", text="The sandbox is gone, so nothing ran.")
            require_confinable(call.scope)
            return _receipt(self.runner.bare(call, command))
        if command.way == "overlay" and (done := self.runner.rehearse(call, command, readable)):
            return self._handing_on(done)
        return _receipt(self.runner.directly(call, command, readable))

    def _handing_on(self, done: Rehearsed) -> Receipt:
        """The next part applies what the command wrote, under the rules for files."""
        plan = {"plan": plans.freeze(self.blobs, done.steps)} if done.steps else {}
        receipt = _receipt(done.ran, **plan)
        if not done.refusal and not done.ran.stopped:
            return receipt
        why = f" {done.refusal.message}" if done.refusal else ""
        text = f"{receipt.text} What it wrote to files was discarded.{why}"
        return receipt.model_copy(update={"status": "partial", "text": text})

    def _named(self, call: Call, part: Part) -> Receipt:
        named = NamedCommand(**part.payload)
        if not os.path.isdir(named.cwd):
            return Receipt(status="stale", text=f"{named.cwd} has moved, so nothing ran.")
        return _receipt(self._as_owner(call, named))

    def _as_owner(self, call: Call, named: NamedCommand) -> Ran:
        return run(
            limited(["/bin/sh", "-c", "--", named.command], None, own_users=False),
            call,
            cwd=named.cwd,
            env={**os.environ, "TZ": self.setup.zone},
            seconds=named.seconds,
            limits=None,
            writes_to=named.cwd,
        )


def _receipt(ran: Ran, **more: Any) -> Receipt:
    return Receipt(
        status="partial" if ran.stopped else "done",
        text=ran.stopped or f"The command ran and exited with {ran.exit_code}.",
        output={"exit_code": ran.exit_code, "output": ran.output, **more},
    )
