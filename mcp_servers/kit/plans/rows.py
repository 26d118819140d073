"""A plan as rows that a person can read, and the plan that some of those rows make."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from capabilities import guarded
from capabilities.text import encodable, size
from mcp_servers.kit.plans.steps import Node, Step, is_file, is_folder, renames

# What loses something comes first, so that no flood of new files can bury it.
VERBS = {
    "Delete": "deleted",
    "Replace": "replaced",
    "Edit": "edited",
    "Move": "moved",
    "Set the mode of": "changed in mode",
    "Create": "new",
}


class Row(NamedTuple):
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


def rows(steps: Sequence[Step]) -> list[Row]:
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
        told.append(Row(verb, step, text, moved.get(path)))
    return sorted(told, key=lambda row: list(VERBS).index(row.verb))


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


def separable(steps: Sequence[Step], told: Sequence[Row]) -> list[Row]:
    """The rows that can be left out one by one. A folder goes with what is in it.

    There are none where one step may mean nothing without another: in git's bookkeeping, with
    hard links, and where a folder takes a file's place or the other way round.
    """
    tied = any(
        (s.before and s.after and is_folder(s.before) != is_folder(s.after))
        or any(node and node.twin for node in (s.before, s.after))
        for s in steps
    )
    if tied or any(row.repository for row in told):
        return []
    above = {str(up) for step in steps for up in Path(step.path).parents}
    return [r for r in told if r.verb not in ("Create", "Delete") or r.step.path not in above]


def only(steps: Sequence[Step], keys: Collection[str]) -> list[Step]:
    """The steps of the separable rows with these paths, and of the folders that go with them."""
    every, keys = separable(steps, rows(steps)), set(keys)

    def paths_of(some: Sequence[Row]) -> set[str]:
        ends = {end for row in some if row.origin for end in (row.origin, row.step.path)}
        within = (s.path for s in steps if not ends.isdisjoint(map(str, Path(s.path).parents)))
        return {*ends, *within, *(row.step.path for row in some)}

    kept = paths_of([row for row in every if encodable(row.step.path) in keys])
    left = paths_of([row for row in every if encodable(row.step.path) not in keys])
    needed, occupied = ({str(up) for p in some for up in Path(p).parents} for some in (kept, left))
    folders = needed - left
    return [
        step
        for step in steps
        if step.path in kept or (step.path in folders and (step.after or step.path not in occupied))
    ]
