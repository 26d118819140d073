"""Turns a plan into a change, with a preview of what it does to each path."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from capabilities import guarded
from capabilities.changes import Change, Part
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from capabilities.text import count, inert_name, size
from mcp_servers.kit import diff, disk, paths
from mcp_servers.kit.plans.steps import (
    Node,
    Step,
    discarded_bytes,
    freeze,
    is_file,
    is_folder,
    renames,
)
from mcp_servers.kit.server import Server

MAX_LISTED = 2000
MAX_DIFF_BYTES = 2_000_000

# What loses something comes first, so that no flood of new files can bury it.
_VERBS = {
    "Delete": "deleted",
    "Replace": "replaced",
    "Edit": "edited",
    "Move": "moved",
    "Set the mode of": "changed in mode",
    "Create": "new",
}


def as_change(
    server: Server,
    scope: Scope,
    summary: str,
    steps: Sequence[Step],
    warnings: Sequence[str] = (),
    **payload: Any,
) -> Change:
    """New contents must be in the blobs already."""
    plan, lost = freeze(server.blobs, steps), discarded_bytes(steps)
    part = Part(
        server="files",
        action="plan",
        sources=tuple(sorted({paths.allowed(scope, "change", Path(s.path)) for s in steps})),
        target=inert_name(steps[0].path) if len(steps) == 1 else f"plan:{plan}",
        payload={"plan": plan, **payload},
        undoable=lost <= server.setup.undo_bytes,
    )
    told = _told(steps)
    plain = [row for row in told if not row.repository]
    lines = [inert_name(f"{row.verb} {row.text}") for row in plain[:MAX_LISTED]]
    rest = Counter((row.verb, os.path.dirname(row.step.path)) for row in plain[MAX_LISTED:])
    rest += Counter((row.verb, row.repository) for row in told if row.repository)
    lines += [
        f"{verb} {count(number, 'item')} in {inert_name(folder)}"
        for (verb, folder), number in rest.most_common(MAX_LISTED)
    ]
    diffs = list(_diffs(server, [row.step for row in plain if row.verb != "Move"]))
    moves = {Path(row.origin): Path(row.step.path) for row in told if row.origin}
    cautions = [*warnings, *paths.exposure(server.setup.sources, moves)]
    if unlisted := len(plain[MAX_LISTED:]):
        cautions.append(f"{count(unlisted, 'item')} are only counted by folder, not listed.")
    if unseen := diffs.count(None):
        cautions.append(f"The content of {count(unseen, 'file')} is too large to show.")
    if not part.undoable:
        cautions.append(too_big(lost, server.setup.undo_bytes))
    return Change(
        summary=summary,
        preview="\n\n".join(["\n".join(lines), *filter(None, diffs)]),
        format="diff" if any(diffs) else "list",
        parts=(part,),
        warnings=tuple(cautions),
    )


def tally(steps: Sequence[Step]) -> str:
    """Like "1 deleted, 2 new"."""
    told = _told(steps)
    if len(told) == 1:
        return f"{inert_name(told[0].origin or told[0].step.path)} {_VERBS[told[0].verb]}"
    counted = Counter(row.verb for row in told)
    return ", ".join(f"{number:,} {_VERBS[verb]}" for verb, number in counted.items())


def too_big(length: int, limit: int) -> str:
    return (
        f"The {size(length)} that this removes do not fit in the undo store ({size(limit)}), "
        "and will be gone for good."
    )


class _Row(NamedTuple):
    verb: str
    step: Step
    text: str
    origin: str | None

    @property
    def repository(self) -> str | None:
        """Set for git's own bookkeeping, which says nothing to a reader."""
        folder, inside, _ = self.step.path.partition("/.git/")
        shown = guarded.steers_git(self.step.path) or "/.git/" not in (self.origin or inside)
        return None if shown else f"{folder}/.git"


def _told(steps: Sequence[Step]) -> list[_Row]:
    folders = _moved_folders(steps)
    whole = {*folders, *folders.values()}
    steps = [s for s in steps if not whole or whole.isdisjoint(map(str, Path(s.path).parents))]
    moved = renames(steps) | folders
    origins = set(moved.values())
    told = []
    for step in steps:
        old, new, path = step.before, step.after, step.path
        if path in origins:
            continue
        if path in moved:
            verb, text = "Move", f"{moved[path]}{' and all in it' * (path in folders)} to {path}"
        elif old and new and step.in_place:
            verb, text = "Set the mode of", f"{path} from {old.mode:o} to {new.mode:o}"
        elif old and new:
            verb = "Edit" if is_file(old) and is_file(new) else "Replace"
            text = f"{path} ({_described(old)}; afterwards {_described(new)})"
        else:
            verb, text = "Create" if new else "Delete", f"{path} ({_described(new or old)})"
        told.append(_Row(verb, step, text, moved.get(path)))
    return sorted(told, key=lambda row: list(_VERBS).index(row.verb))


def _moved_folders(steps: Sequence[Step]) -> dict[str, str]:
    """For each new folder that holds just what a removed one held, that one."""
    ends = {
        s.path: s for s in steps if is_folder(s.before or s.after) and not (s.before and s.after)
    }
    held: dict[str, set[tuple[str, Node | None]]] = {path: set() for path in sorted(ends)}
    for step in steps if ends else ():
        for folder in (step.path, *map(str, Path(step.path).parents)):
            if folder in held:
                held[folder].add((step.path[len(folder) :], step.before or step.after))
    removed = {frozenset(held[p]): p for p in held if ends[p].before and len(held[p]) > 1}
    found: dict[str, str] = {}
    used: set[str] = set()
    for path in sorted(held, key=lambda path: -len(held[path])):
        origin = None if ends[path].before else removed.pop(frozenset(held[path]), None)
        if origin and used.isdisjoint(map(str, (*Path(path).parents, *Path(origin).parents))):
            found[path] = origin
            used |= {path, origin}
    return found


def _described(node: Node | None) -> str:
    assert node
    if node.kind == "link":
        return f"a link to {node.content}"
    what = size(node.size) if node.kind == "file" else f"a {node.kind}"
    usual = (0o755, 0o775) if node.kind == "folder" else (0o644, 0o664)
    mode = f", mode {node.mode:o}" * (node.mode not in usual)
    return what + mode + (f", the same file as {node.twin}" if node.twin else "")


def _diffs(server: Server, steps: Sequence[Step]) -> Iterator[str | None]:
    """None stands for a diff that there is no room for."""
    room = MAX_DIFF_BYTES
    for step in steps:
        old, new = step.discards, step.writes
        if not new or new.twin or not (old or new.size) or (old and old.content == new.content):
            continue
        shown, length = None, new.size + (old.size if old else 0)
        if length <= room:
            room -= length
            with suppress(OSError, EquerryError):
                was = disk.read(Path(step.path)) if old else None
                shown = diff.unified(Path(step.path), was, server.blobs.get(new.content))
        yield shown
