"""Applies a plan: all its paths are checked before the first is touched."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from capabilities.changes import Part, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from capabilities.text import inert_name
from mcp_servers.kit import disk, paths, plans, room
from mcp_servers.kit.plans import Node, Step
from mcp_servers.kit.plans.steps import (
    discarded,
    discarded_bytes,
    is_folder,
    require_allowed,
    written,
)
from mcp_servers.kit.server import Server

# With more steps, whole disks are flushed once, not each file.
_BULK_STEPS = 200


def stale(cause: str) -> Receipt:
    text = f"{inert_name(cause)}, so it was left alone. Look, and ask again."
    return Receipt(status="stale", text=text)


class Applying:
    def __init__(self, server: Server, scope: Scope, part: Part, plan: str) -> None:
        self._server, self._scope, self._part = server, scope, part
        steps = plans.parse(server.blobs.get(plan))
        if "only" in part.payload:
            steps = plans.only(steps, part.payload["only"])
        self.steps = sorted(steps, key=lambda step: Path(step.path))
        # A command that ran after the yes was called final, but its files can still come back.
        fits = discarded_bytes(self.steps) <= server.setup.undo_bytes
        self._keeps = fits if part.after else part.undoable
        self._bulk = len(self.steps) > _BULK_STEPS
        # The modes that paths are to be left with, while they are open to us.
        self._modes: dict[Path, int] = {}
        self._seen: set[Path] = set()
        for step in self.steps:
            require_allowed(scope, step)

    def apply(self) -> Receipt:
        with self._unlocking():
            with disk.explained():
                if path := self._moved_on():
                    return stale(f"{path} has changed since the preview")
                for node in {n.content: n for n in written(self.steps).values()}.values():
                    self._server.blobs.open(node.content).close()
                for path in discarded(self.steps) if self._keeps else ():
                    with disk.opened(Path(path)) as file:
                        self._server.blobs.put_file(file, durable=not self._bulk)
                if self._bulk:
                    disk.flush_disk(self._server.setup.blobs)
            cause = "The change did not take."
            try:
                with disk.explained(), room.explained(" or ".join(self._part.sources)):
                    self._carry_out()
            except EquerryError as error:
                cause = error.message
        return self.read_back(cause)

    def read_back(self, cause: str) -> Receipt:
        try:
            with self._unlocking():
                found = [self._node(step.path) for step in self.steps]
                for step in self.steps:
                    disk.discard_draft(Path(step.path))
        except OSError as error:
            return Receipt(status="unknown", text=f"{cause} It cannot be read: {error.strerror}.")
        taken: list[Step] = []
        for step, now in zip(self.steps, found, strict=True):
            if now == step.after:
                taken.append(step)
            # An interruption can leave a path emptied, or a folder without its final mode.
            elif now != step.before and (now is None or (is_folder(now) and is_folder(step.after))):
                taken.append(replace(step, after=now))
        output = self._part.payload.get("output", {})
        if not taken:
            return Receipt(status="failed", text=f"Nothing was changed. {cause}", output=output)
        text, whole = f"Applied: {plans.tally(taken)}.", taken == self.steps
        back = [Step(step.path, step.after, step.before) for step in taken]
        inverse = self._keeps and plans.as_change(self._server, self._scope, text, back)
        return Receipt(
            status="done" if whole else "partial",
            text=text if whole else f"{text} The rest was not. {cause}",
            output=output,
            inverse=inverse or None,
        )

    def _moved_on(self) -> str | None:
        """A path that is not as the plan found it."""
        planned = {step.path for step in self.steps}
        for step in self.steps:
            if self._node(step.path) != step.before:
                return step.path
            above = os.path.dirname(step.path)
            if above not in planned and not (os.path.isdir(above) and paths.is_resolved(above)):
                return above
            if is_folder(step.before) and not is_folder(step.after):
                inside = {os.path.join(step.path, name) for name in os.listdir(step.path)}
                if inside - planned:
                    return step.path
        return None

    def _carry_out(self) -> None:
        moved = plans.renames(self.steps)
        for step in self.steps:
            if is_folder(step.after) and not is_folder(step.before):
                with disk.parent(path := Path(step.path)) as folder:
                    if step.before:
                        os.unlink(path.name, dir_fd=folder)
                    os.mkdir(path.name, 0o700, dir_fd=folder)
        for to, origin in moved.items():
            disk.move(Path(origin), Path(to), durable=not self._bulk)
            self._modes.pop(Path(origin), None)
        gone = set(moved.values())
        for step in reversed(self.steps):
            emptied = is_folder(step.before) and not is_folder(step.after)
            if (emptied or not step.after) and step.path not in gone:
                with disk.parent(path := Path(step.path)) as folder:
                    (os.rmdir if emptied else os.unlink)(path.name, dir_fd=folder)
                self._modes.pop(path, None)
        for step in sorted(self.steps, key=lambda step: bool(step.after and step.after.twin)):
            if node := step.after:
                if not (step.in_place or node.kind == "folder" or step.path in moved):
                    self._modes.pop(Path(step.path), None)
                    self._create(Path(step.path), node, durable=bool(step.before) or not self._bulk)
                if node.kind != "link":
                    self._modes[Path(step.path)] = node.mode
        for root in self._part.sources if self._bulk else ():
            disk.flush_disk(root)
        for above in () if self._bulk else {Path(step.path).parent for step in self.steps}:
            with suppress(OSError), disk.parent(above / "_") as folder:
                disk.flush(folder)

    def _create(self, path: Path, node: Node, *, durable: bool) -> None:
        # A twin that has changed since is no longer this file.
        twin = node.twin if node.twin and self._node(node.twin) == node else None
        if node.kind == "file" and not twin:
            with self._server.blobs.open(node.content) as content:
                disk.write_from(path, content, node.mode, node.modified, durable=durable)
            return
        with disk.replacing(path) as (folder, draft):
            if twin:
                with disk.parent(Path(twin)) as other:
                    name = os.path.basename(twin)
                    os.link(name, draft, src_dir_fd=other, dst_dir_fd=folder, follow_symlinks=False)
            elif node.kind == "link":
                os.symlink(node.content, draft, dir_fd=folder)
            else:
                os.mkfifo(draft, node.mode, dir_fd=folder)

    def _node(self, name: str) -> Node | None:
        path = Path(name)
        for each in (*reversed(path.parents), path):
            if each not in self._seen:
                self._seen.add(each)
                self._unlock(each)
        node = plans.node_at(path)
        return node and replace(node, mode=self._modes.get(path, node.mode))

    def _unlock(self, path: Path) -> None:
        """A command may have left a folder read-only, or a file unreadable, even to its owner."""
        if not paths.within_any(path, self._part.sources):
            return
        with suppress(OSError), disk.parent(path) as folder:
            mode = os.lstat(path.name, dir_fd=folder).st_mode
            needed = 0o700 if stat.S_ISDIR(mode) else 0o400 if stat.S_ISREG(mode) else 0
            if mode & needed != needed:
                disk.set_mode(path, stat.S_IMODE(mode) | needed)
                self._modes[path] = stat.S_IMODE(mode)

    @contextmanager
    def _unlocking(self) -> Iterator[None]:
        try:
            yield
        finally:
            for path, mode in sorted(self._modes.items(), reverse=True):
                with suppress(OSError):
                    disk.set_mode(path, mode)
            self._modes, self._seen = {}, set()
