"""Puts a command in its sandbox, with the folders as its caller may see them."""

import os
import platform
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from capabilities.errors import EquerryError
from capabilities.grants import Scope
from capabilities.sources import ToolFolder
from capabilities.wire import Setup
from mcp_servers.kit import disk, paths, sandbox
from mcp_servers.kit.blobs import Blobs
from mcp_servers.kit.plans import Step
from mcp_servers.kit.sandbox.run import Ran, limited, run
from mcp_servers.kit.sandbox.view import View
from mcp_servers.kit.tools import Call
from mcp_servers.shell import git
from mcp_servers.shell.command import Command, Way
from mcp_servers.shell.rehearsal import Rehearsal
from mcp_servers.shell.stage import Stage
from mcp_servers.shell.survey import Survey


@dataclass(frozen=True)
class Rehearsed:
    ran: Ran
    steps: list[Step] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Why what it changed cannot be proposed.
    refusal: EquerryError | None = None


class Runner:
    def __init__(self, setup: Setup, blobs: Blobs) -> None:
        self.setup, self._blobs = setup, blobs
        self._stage = Stage(Path(setup.data))
        self._surveys: dict[str, Survey] = {}
        self._settings = Path(setup.data, "etc")
        if sys.platform == "linux":
            self._settings.mkdir(exist_ok=True)
            (self._settings / "gitconfig").write_text(git.identity(), encoding="utf-8")
            (self._settings / "hosts").write_text(f"127.0.0.1 localhost {platform.node()}\n")

    def configure(self, setup: Setup) -> None:
        self.setup = setup
        self._surveys = {root: s for root, s in self._surveys.items() if root in setup.sources}

    def way(self, readable: Sequence[str]) -> Way:
        try:
            sandbox.find()
        except EquerryError:
            if self.setup.shell.without_sandbox:
                return "bare"
            raise
        return "overlay" if self._stage.base(readable, self.setup.sources) else "direct"

    def rehearse(self, call: Call, command: Command, readable: Sequence[str]) -> Rehearsed | None:
        """None if these folders cannot be overlaid, in which case nothing ran."""
        base = self._stage.base(readable, self.setup.sources)
        if not base:
            return None
        began, view = time.time_ns(), self._view(call.scope, command, readable)
        with disk.explained(), self._stage.overlaid(view, base) as overlaid:
            ran = self._confined(call, command, overlaid, str(base))
            if ran.stopped or not ran.began:
                return Rehearsed(ran) if ran.stopped else None
            scope = Scope(read=tuple(readable), change=command.writable, hidden=call.scope.hidden)
            rehearsal = Rehearsal(scope, overlaid.layers, began, self.setup.shell.disk_bytes)
            try:
                return Rehearsed(ran, rehearsal.steps(self._blobs), rehearsal.warnings)
            except EquerryError as error:
                return Rehearsed(ran, refusal=error)

    def directly(self, call: Call, command: Command, readable: Sequence[str]) -> Ran:
        """What it writes in `command.writable` takes effect."""
        ran = self._confined(call, command, self._view(call.scope, command, readable), command.cwd)
        if not ran.began and not ran.stopped:
            raise EquerryError(
                "unavailable", f"The sandbox did not start: {ran.output[:300]} Put that right."
            )
        return ran

    def bare(self, call: Call, command: Command) -> Ran:
        with sandbox.scratch(own_tmp=False) as scratch:
            return run(
                limited(command.argv, self.setup.shell, own_users=False),
                call,
                cwd=command.cwd,
                env=self._environment(call.scope.read, scratch),
                seconds=command.seconds,
                limits=self.setup.shell,
                writes_to=command.cwd,
            )

    def _confined(self, call: Call, command: Command, view: View, writes_to: str) -> Ran:
        with (
            sandbox.scratch() as scratch,
            sandbox.find()(replace(view, scratch=scratch)) as (line, inherited),
        ):
            return run(
                [*line, *limited(command.argv, self.setup.shell, own_users=True)],
                call,
                cwd=command.cwd,
                env=self._environment(view.readable, scratch),
                seconds=command.seconds,
                limits=self.setup.shell,
                writes_to=writes_to,
                inherited=inherited,
            )

    def _view(self, scope: Scope, command: Command, readable: Sequence[str]) -> View:
        hidden = list(scope.hidden)
        for root in filter(os.path.isdir, paths.outermost(readable)):
            if root not in self._surveys:
                self._surveys[root] = Survey(root, self.setup.protected)
            for path in self._surveys[root].guarded():
                hidden += _unnamed(path, readable)
        return View(
            cwd=command.cwd,
            scratch="",
            readable=tuple(readable),
            writable=command.writable,
            hidden=tuple(hidden),
            network=command.network,
            settings=self._settings,
            scratch_bytes=self.setup.shell.memory_bytes // 2,
        )

    def _environment(self, readable: Sequence[str], scratch: str) -> dict[str, str]:
        tools = [root for root in readable if isinstance(self.setup.sources.get(root), ToolFolder)]
        return sandbox.environment(tools, scratch, self.setup.zone)


def _unnamed(path: str, granted: Sequence[str]) -> Iterator[str]:
    """A guarded path, less whatever in it has a grant of its own."""
    if not any(paths.within(root, path) for root in granted):
        yield path
    elif path not in granted:
        names = None
        with suppress(OSError):
            names = os.listdir(path)
        yield from [path] * (names is None)
        for name in names or ():
            yield from _unnamed(os.path.join(path, name), granted)
