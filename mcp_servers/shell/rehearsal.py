"""Reads from the overlays what a command did, as the steps of a plan."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from capabilities import guarded
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from capabilities.text import inert_name
from mcp_servers.kit import disk, paths, plans, trees
from mcp_servers.kit.blobs import Blobs
from mcp_servers.kit.plans import Node, Step
from mcp_servers.kit.plans.steps import discarded, is_file, is_folder, require_allowed, written
from mcp_servers.kit.sandbox.view import Layer
from mcp_servers.shell import caches, git
from mcp_servers.shell.stage import OPAQUE


class Rehearsal:
    """`scope` has the folders that may be changed; `began` is when the command did, in ns."""

    def __init__(self, scope: Scope, layers: Iterable[Layer], began: int, disk_bytes: int) -> None:
        self._scope, self._layers, self._began, self._room = scope, layers, began, disk_bytes
        self._before: dict[str, Node | None] = {}
        self._after: dict[str, Node | None] = {}
        self._copies: dict[str, Path] = {}
        self._inodes: dict[int, list[str]] = defaultdict(list)
        self.warnings: list[str] = []

    def steps(self, blobs: Blobs) -> list[Step]:
        """Raises if the caller may not ask for them. New contents go into the blobs."""
        with disk.explained():
            for layer in self._layers:
                waiting = [(layer.upper, layer.root, False)] if layer.upper else []
                while waiting:
                    waiting += self._visit(*waiting.pop())
            self._link_new()
            every = (Step(p, self._before[p], self._after[p]) for p in sorted(self._before))
            changed = [s for s in every if s.before != s.after or (s.after and s.after.twin)]
            steps = caches.without(
                self._outside_databases(changed), set(filter(self._refreshes, self._copies))
            )
            moved = plans.renames(steps)
            for step in steps:
                self._check(step, moved.get(step.path))
            for path in written(steps):
                with disk.opened(self._copies[path]) as file:
                    blobs.put_file(file, durable=False)
            return self._with_old_links(steps)

    def _visit(self, copy: Path, path: str, opaque: bool) -> list[tuple[Path, str, bool]]:
        facts = copy.lstat()
        mode, is_dir = stat.S_IMODE(facts.st_mode), stat.S_ISDIR(facts.st_mode)
        if is_dir or stat.S_ISREG(facts.st_mode):
            copy.chmod(0o700)
            self._room -= 0 if is_dir else facts.st_size
            self._limit()
        if not is_dir and not stat.S_ISCHR(facts.st_mode):
            # Another name of the same file has had its mode changed for reading already.
            twins = self._inodes[facts.st_ino]
            first = self._after[twins[0]] if twins else None
            mode = first.mode if first else mode
            twins.append(path)
        node = plans.node_at(copy)
        # A whiteout is a device. A socket is of no use once its command has ended.
        after = replace(node, mode=mode * (node.kind != "link")) if node else None
        after = None if after and after.kind == "special" else after
        before = self._note(path, after)
        self._copies[path] = copy
        names = os.listdir(copy) if is_dir else []
        if is_dir:
            with suppress(OSError):
                opaque = opaque or os.getxattr(copy, OPAQUE) == b"y"
        if is_folder(before) and (opaque or not is_dir):
            for name in set(os.listdir(path)) - set(names):
                self._note(inner := os.path.join(path, name), None)
                for entry in trees.below(inner):
                    self._note(entry.path, None)
        return [(copy / name, os.path.join(path, name), opaque) for name in names]

    def _note(self, path: str, after: Node | None) -> Node | None:
        if paths.is_hidden(self._scope, path) or guarded.guard_of(path):
            paths.allowed(self._scope, "change", Path(path))
        with disk.explained(Path(path)):
            before = self._before[path] = plans.node_at(Path(path))
        self._after[path] = after
        self._limit()
        return before

    def _limit(self) -> None:
        if len(self._before) > plans.MAX_STEPS or self._room < 0:
            what = "the limit on disk" if self._room < 0 else f"{plans.MAX_STEPS:,} files"
            raise EquerryError("too_large", f"It touches over {what}. Do less at a time.")

    def _link_new(self) -> None:
        """Of several names for one file, one that stays as it was is kept, and the rest link."""
        for names in self._inodes.values():
            first = min(names, key=lambda p: (self._before[p] != self._after[p], p), default="")
            for path in names:
                if path != first and (node := self._after[path]):
                    self._after[path] = replace(node, twin=first)

    def _outside_databases(self, steps: list[Step]) -> list[Step]:
        """A rehearsal does not see the locks of a program that has an SQLite database open. Even
        a query then rewrites its files, and replacing those would lose that program's next writes.
        """
        names = {s.path: s.path.removesuffix("-wal").removesuffix("-shm") for s in steps}
        kept = {name for name in names.values() if self._after.get(name, True)}
        in_use = {name for name in kept if os.path.isfile(name) and os.path.isfile(f"{name}-shm")}
        self.warnings += [
            f"{inert_name(name)} is a database in use, so anything written to it was discarded."
            for name in sorted(in_use)
        ]
        return [step for step in steps if names[step.path] not in in_use]

    def _refreshes(self, path: str) -> bool:
        """Whether this is an index of git's that only has new times. Raises if it lost a hidden
        file, which git takes for deleted."""
        if not (
            git.INDEX.search(path) and is_file(self._before[path]) and is_file(self._after[path])
        ):
            return False
        old, new = (git.entries(disk.read(p, 1 << 30)) for p in (Path(path), self._copies[path]))
        if old is None or new is None:
            return False
        for name in dict(old).keys() - dict(new).keys():
            file = os.path.join(path.partition("/.git/")[0], os.fsdecode(name))
            if os.path.lexists(file) and not paths.roots_of(self._scope, "read", file):
                raise EquerryError(
                    "denied",
                    "Git would record a file that commands cannot see as deleted. Add your changes "
                    "by name, not with -a or -A.",
                )
        return old == new

    def _check(self, step: Step, origin: str | None) -> None:
        path, old, new = Path(step.path), step.before, step.after
        require_allowed(self._scope, step)
        if old and old.kind == "special":
            raise EquerryError("denied", f"{inert_name(path)} is a socket or device. Leave it.")
        if is_file(old) and path.lstat().st_ctime_ns > self._began:
            raise EquerryError(
                "invalid_state", f"{inert_name(path)} was edited meanwhile. Run the command again."
            )
        if not new or step.in_place:
            return
        if guarded.steers_git(step.path) and is_file(new):
            was = disk.read(path) if is_file(old) else b""
            texts = (data.decode("latin-1") for data in (was, disk.read(self._copies[step.path])))
            carried = origin and guarded.steers_git(origin) and Path(origin).name == path.name
            if carried or guarded.plain_git_settings(*texts):
                return
        paths.require_creatable(self._scope, path, new.kind)

    def _with_old_links(self, steps: list[Step]) -> list[Step]:
        """Note which discarded files had other names, so that undo can link them again."""
        groups = defaultdict(list)
        for path in discarded(steps):
            if (facts := os.lstat(path)).st_nlink > 1:
                groups[facts.st_dev, facts.st_ino].append(path)
        leaving = {step.path for step in steps if not step.in_place}
        firsts = {key: names[0] for key, names in groups.items()}
        inodes = {inode for _, inode in groups}
        for root in self._scope.change if groups else ():
            with suppress(OSError):
                for entry in trees.below(root):
                    if entry.inode() in inodes and entry.path not in leaving:
                        key = entry.stat(follow_symlinks=False).st_dev, entry.inode()
                        if key in groups and paths.roots_of(self._scope, "change", entry.path):
                            firsts[key] = entry.path
        twins = {p: firsts[key] for key, names in groups.items() for p in names if p != firsts[key]}
        if any(self._after[path] for names in groups.values() for path in names):
            self.warnings.append("Other hard links to an edited file will keep its old content.")
        return [
            replace(s, before=replace(s.before, twin=twins[s.path]))
            if s.before and s.path in twins
            else s
            for s in steps
        ]
