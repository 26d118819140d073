"""One repo that the owner added: their checkout, and our bare clone of it."""

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from capabilities.errors import EquerryError
from capabilities.sources import Repo
from capabilities.wire import Setup
from mcp_servers.git import running
from mcp_servers.git.running import GIT, UNCONFIGURED, Done
from mcp_servers.kit import paths
from mcp_servers.kit.sandbox.view import View


@dataclass(frozen=True)
class Project:
    name: str
    source: Repo
    setup: Setup
    token: str = field(repr=False)
    # Held while the clone or a piece of work in it changes.
    lock: threading.RLock = field(default_factory=threading.RLock)

    @property
    def folder(self) -> Path:
        return Path(self.setup.data, self.source.identity)

    @property
    def clone(self) -> str:
        return str(self.folder.resolve() / "clone.git")

    def in_clone(
        self, *arguments: str, given: bytes = b"", env: Mapping[str, str] | None = None
    ) -> Done:
        """Nothing but this code writes the clone's config, and no file of it is checked out."""
        line = [*GIT, "--git-dir", self.clone, *arguments]
        return running.run(line, {**os.environ, **UNCONFIGURED, **(env or {})}, given=given)

    def in_checkout(self, *arguments: str) -> Done:
        """Its config can name programs, so this runs in the sandbox, and can write nothing."""
        view = View(self.source.path, "", readable=self.places, hidden=self.setup.protected)
        with running.confined(view, self.setup.zone) as box:
            line = [*box.line, *GIT, "-c", "safe.directory=*", "-C", self.source.path, *arguments]
            return running.run(line, box.env, inherited=box.inherited)

    @cached_property
    def places(self) -> tuple[str, ...]:
        """The checkout, and for a linked worktree the repository that it belongs to."""
        path = self.source.path
        if not (paths.is_resolved(path) and os.path.exists(marker := Path(path, ".git"))):
            raise EquerryError(
                "not_found", f"{path} is no git checkout. Name one with `equerry add repo PATH`."
            )
        if not marker.is_file():
            return (path,)
        own = Path(path, marker.read_text(errors="replace").removeprefix("gitdir:").strip())
        common = own / "commondir"
        shared = (own / common.read_text().strip() if common.is_file() else own).resolve()
        return (path, str(shared)) if (shared / "objects").is_dir() else (path,)

    def author(self) -> dict[str, str]:
        """As the checkout would have it, for git's environment."""
        found: dict[str, str] = {}
        for key, usual in (("name", "Equerry"), ("email", "equerry@localhost")):
            said = self.in_checkout("config", f"user.{key}").text.strip()
            line = [*GIT, "config", "--global", "--includes", f"user.{key}"]
            said = said or running.run(line, os.environ).text.strip() or usual
            found |= {f"GIT_{role}_{key.upper()}": said for role in ("AUTHOR", "COMMITTER")}
        return found
