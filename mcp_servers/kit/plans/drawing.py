"""Turns a plan into a change, with a preview of what it does to each path."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from capabilities.changes import Change, Part
from capabilities.errors import EquerryError
from capabilities.facts import Facts, Item
from capabilities.grants import Scope
from capabilities.text import count, inert_name, size
from mcp_servers.kit import diff, disk, paths
from mcp_servers.kit.plans.rows import VERBS, Row, rows, separable
from mcp_servers.kit.plans.steps import (
    Step,
    discarded_bytes,
    freeze,
)
from mcp_servers.kit.server import Server

MAX_LISTED = 2000
MAX_DIFF_BYTES = 2_000_000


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
    told = rows(steps)
    plain = [row for row in told if not row.repository]
    lines = [inert_name(f"{row.verb} {row.text}") for row in plain[:MAX_LISTED]]
    rest = Counter((row.verb, os.path.dirname(row.step.path)) for row in plain[MAX_LISTED:])
    rest += Counter((row.verb, row.repository) for row in told if row.repository)
    lines += [
        f"{verb} {count(number, 'item')} in {inert_name(folder)}"
        for (verb, folder), number in rest.most_common(MAX_LISTED)
    ]
    compared = list(_diffs(server, [row.step for row in plain if row.verb != "Move"]))
    shown = {path: text for path, text, _ in compared}
    diffs = list(shown.values())
    part = Part(
        server="files",
        action="plan",
        sources=tuple(sorted({paths.allowed(scope, "change", Path(s.path)) for s in steps})),
        target=inert_name(steps[0].path) if len(steps) == 1 else f"plan:{plan}",
        payload={"plan": plan, **payload},
        undoable=lost <= server.setup.undo_bytes,
        facts=_facts(steps, told, shown, {path for path, _, wiped in compared if wiped}),
    )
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
    told = rows(steps)
    if len(told) == 1:
        return f"{inert_name(told[0].origin or told[0].step.path)} {VERBS[told[0].verb]}"
    counted = Counter(row.verb for row in told)
    return ", ".join(f"{number:,} {VERBS[verb]}" for verb, number in counted.items())


def too_big(length: int, limit: int) -> str:
    return (
        f"The {size(length)} that this removes do not fit in the undo store ({size(limit)}), "
        "and will be gone for good."
    )


def _facts(
    steps: Sequence[Step], told: Sequence[Row], diffs: Mapping[str, str | None], wiped: set[str]
) -> Facts:
    items = []
    for row in separable(steps, told) if len(told) <= MAX_LISTED else ():
        label, diff = inert_name(f"{row.verb} {row.text}"), diffs.get(row.step.path)
        items.append(Item(key=row.step.path, label=label, shown=f"{label}\n{diff}" if diff else ""))
    deleted = [row.step.path for row in told if row.verb == "Delete" and not row.repository]
    emptied = [
        row.step.path
        for row in told
        if (old := row.step.discards)
        and old.size
        and (new := row.step.after)
        and not row.repository
        and (row.verb == "Replace" or not new.size or row.step.path in wiped)
    ]
    return Facts(
        items=tuple(items),
        places=tuple(paths.outermost(os.path.dirname(step.path) for step in steps)),
        removes=tuple(map(paths.thing, paths.outermost(deleted))),
        overwrites=tuple(map(paths.thing, emptied)),
    )


def _diffs(server: Server, steps: Sequence[Step]) -> Iterator[tuple[str, str | None, bool]]:
    """Each with its path, and whether no line stays. None is a diff that there is no room for."""
    room = MAX_DIFF_BYTES
    for step in steps:
        old, new = step.discards, step.writes
        if not new or new.twin or not (old or new.size) or (old and old.content == new.content):
            continue
        shown, wiped, length = None, False, new.size + (old.size if old else 0)
        if length <= room:
            room -= length
            with suppress(OSError, EquerryError):
                was = disk.read(Path(step.path)) if old else None
                data = server.blobs.get(new.content)
                shown, wiped = (
                    diff.unified(Path(step.path), was, data),
                    diff.keeps_nothing(was, data),
                )
        yield step.path, shown, wiped
