"""Finds the repo and the piece of work that a call means."""

import os
import threading
from collections import defaultdict
from typing import Self

from capabilities.changes import Part, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Access
from capabilities.sources import CHECKS, Repo, require_sendable
from capabilities.wire import Probe, Setup
from mcp_servers.git import effects, remote, work
from mcp_servers.git.github import GitHub
from mcp_servers.git.project import Project
from mcp_servers.git.work import Work
from mcp_servers.kit import trees
from mcp_servers.kit.choosing import chosen
from mcp_servers.kit.server import Server
from mcp_servers.kit.tools import Call


class GitServer(Server):
    cites_always = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._locks: dict[str, threading.RLock] = defaultdict(threading.RLock)
        (self.data / "etc").mkdir(exist_ok=True)
        (self.data / "etc/hosts").write_text("127.0.0.1 localhost\n")
        self.reconfigured(setup)

    def reconfigured(self, setup: Setup) -> Self:
        self.setup = setup
        wanted = {"etc", *(source.identity for source in setup.sources.values())}
        for folder in (each for each in self.data.iterdir() if each.name not in wanted):
            trees.erase(folder)
        return self

    def project(self, call: Call, name: str | None, access: Access = "read") -> Project:
        """A fix has its one repo."""
        fix, granted = call.situation.fix, call.scope.sources(access)
        among = [each for each in granted if not fix or each == fix.repo]
        if not among:
            raise EquerryError("denied", "There is no grant on that repo. See `equerry grants`.")
        # A refusal lists them all.
        call.cited = set(among)
        call.cited = {name := chosen("repo", name, among)}
        return self._project(name)

    def work(self, call: Call, project: Project) -> Work | None:
        """A fix has a branch from its first call on."""
        space, fix = call.situation.space, call.situation.fix
        with project.lock:
            found = work.find(project, space)
            return found or (
                work.begin(project, space, f"{fix.topic} {space[:4]}") if fix else None
            )

    def begun(self, call: Call, project: Project) -> Work:
        if not (found := self.work(call, project)):
            raise EquerryError("invalid_state", "There is no branch yet. Call git_branch first.")
        return found

    def probe(self, probe: Probe) -> str:
        source = probe.source
        assert isinstance(source, Repo)
        require_sendable(probe.secret, "token")
        project = Project(probe.name, source, self.setup, probe.secret)
        for folder in (*project.places, *source.tools):
            self.refuse_if_own(folder)
            if not os.path.isdir(folder):
                raise EquerryError("not_found", f"{folder} is not a folder. Name one that exists.")
        project.in_checkout("rev-parse", "--git-dir").checked()
        default = remote.branches(project).default
        found = [f"{default} at {source.remote}" if source.remote else "no remote"]
        if source.github:
            GitHub(project).ask("GET", "")
            found.append(f"{source.github} on GitHub" + ", with no token" * (not probe.secret))
        found += [f"{name}: {line}" for name in CHECKS if (line := getattr(source, name))]
        return "; ".join(found + ["no test command"] * (not source.test))

    def apply(self, call: Call, part: Part) -> Receipt:
        return effects.apply(self._project(part.sources[0]), part)

    def check(self, call: Call, part: Part) -> Receipt:
        return effects.check(self._project(part.sources[0]), part)

    def _project(self, name: str) -> Project:
        source = self.setup.sources[name]
        assert isinstance(source, Repo)
        lock = self._locks[source.identity]
        return Project(name, source, self.setup, self.setup.secrets[name], lock)
