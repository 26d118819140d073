"""Turns a plan into a change, with a preview of what it does to each path."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from capabilities import guarded
from capabilities.changes import Change, Part
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from capabilities.text import count, inert_name, size
from mcp_servers.kit import diff, disk, paths, undo_store
from mcp_servers.kit.plans.steps import Node, Step, discarded, freeze, is_file, renames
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
    plan = freeze(server.blobs, steps)
    part = Part(
        server="files",
        action="plan",
        sources=tuple(sorted({paths.allowed(scope, "change", Path(s.path)) for s in steps})),
        target=inert_name(steps[0].path) if len(steps) == 1 else f"plan:{plan}",
        payload={"plan": plan, **payload},
        undoable=_lost(steps) <= server.setup.undo_bytes,
    )
    told = _told(steps)
    # Git's own bookkeeping says nothing to a reader.
    plain = [row for row in told if not _in_git(row[1].path)]
    lines = [inert_name(text) for _, _, text in plain[:MAX_LISTED]]
    rest = Counter(
        (verb, os.path.dirname(step.path)) for verb, step, _ in plain[MAX_LISTED:]
    ) + Counter((verb, home) for verb, step, _ in told if (home := _in_git(step.path)))
    lines += [
        f"{verb} {count(number, 'item')} in {inert_name(folder)}"
        for (verb, folder), number in rest.most_common(MAX_LISTED)
    ]
    diffs = list(_diffs(server, [step for verb, step, _ in plain if verb != "Move"]))
    cautions = list(warnings)
    if unlisted := len(plain[MAX_LISTED:]):
        cautions.append(f"{count(unlisted, 'item')} are only counted by folder, not listed.")
    if unseen := diffs.count(None):
        cautions.append(f"The content of {count(unseen, 'file')} is too large to show.")
    if not part.undoable:
        cautions.append(undo_store.too_big(_lost(steps), server.setup.undo_bytes))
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
        return f"{inert_name(told[0][1].path)} {_VERBS[told[0][0]]}"
    counted = Counter(verb for verb, _, _ in told)
    return ", ".join(f"{number:,} {_VERBS[verb]}" for verb, number in counted.items())


def _lost(steps: Sequence[Step]) -> int:
    return sum(node.size for node in discarded(steps).values())


def _in_git(path: str) -> str | None:
    repository, inside, _ = path.partition("/.git/")
    return f"{repository}/.git" if inside and not guarded.steers_git(path) else None


def _told(steps: Sequence[Step]) -> list[tuple[str, Step, str]]:
    moved = renames(steps)
    origins = set(moved.values())
    told = []
    for step in steps:
        old, new, path = step.before, step.after, step.path
        if path in origins:
            continue
        if path in moved:
            verb, rest = "Move", f"{moved[path]} to {path}"
        elif old and new and step.in_place:
            verb, rest = "Set the mode of", f"{path} from {old.mode:o} to {new.mode:o}"
        elif old and new:
            verb = "Edit" if is_file(old) and is_file(new) else "Replace"
            rest = f"{path} ({_described(old)}; afterwards {_described(new)})"
        else:
            verb, rest = "Create" if new else "Delete", f"{path} ({_described(new or old)})"
        told.append((verb, step, f"{verb} {rest}"))
    return sorted(told, key=lambda row: list(_VERBS).index(row[0]))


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
