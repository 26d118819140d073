"""The tools that propose to copy files and make folders."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.text import count, size
from mcp_servers.files import locate, moving, placing
from mcp_servers.files.server import Files
from mcp_servers.kit import disk, paths, plans
from mcp_servers.kit.plans import Node, Step
from mcp_servers.kit.tools import Call, Toolbox, about

MAX_COPY_BYTES = 5_000_000_000

# Reading the mask means setting it, so it is done once, before there are threads.
os.umask(_UMASK := os.umask(0o077))

toolbox = Toolbox()


@toolbox.tool(
    "change",
    "Make a folder",
    only_adds=True,
    cues=("new folder", "a folder", "a directory", "new directory", "subfolder", "mkdir"),
)
def files_mkdir(
    files: Files, call: Call, path: Annotated[str, about("A path, or a name for the folder")]
) -> Change:
    """Make a new folder for files."""
    target = locate.destination(call, path)
    if target.is_dir():
        raise EquerryError("already_done", f"{target} exists already. Nothing is needed.")
    if os.path.lexists(target):
        raise placing.taken(target)
    steps = _folders(call, [target, *map(Path, paths.missing_folders(target))])
    return plans.as_change(files, call.scope, f"Make the folder {target}", steps)


@toolbox.tool("change", "Copy", only_adds=True, cues=("copy", "duplicate"))
def files_copy(
    files: Files, call: Call, sources: moving.FilePaths, destination: moving.Destination
) -> Change:
    """Copy files or folders."""
    origins = locate.several(call, "read", sources)
    place, ends = placing.ends(call, origins, destination)
    placing.require_free(ends)
    with disk.explained():
        pairs, left_out = _contents(call, ends)
        missing = {Path(folder) for end in ends.values() for folder in paths.missing_folders(end)}
        steps = _folders(call, list(missing))
        for origin, end in pairs.items():
            if (node := plans.node_at(origin)) and node.kind == "file":
                with disk.opened(origin) as file:
                    node = replace(node, content=files.blobs.put_file(file, durable=False))
            if node and node.kind != "special":
                steps.append(Step(str(end), None, node))
    if not steps:
        raise EquerryError("invalid_argument", "That is no file or folder. Name one that is.")
    warnings = [*paths.exposure(files.setup.sources, pairs)]
    if left_out:
        warnings.append(f"Left out: {count(left_out, 'key, start-up or protected item')}.")
    summary = f"Copy {moving.named(origins)} to {place}"
    return plans.as_change(files, call.scope, summary, steps, warnings)


def _contents(call: Call, ends: dict[Path, Path]) -> tuple[dict[Path, Path], int]:
    """Everything to copy with its destination, and how much the caller may not see."""
    pairs: dict[Path, Path] = {}
    waiting, left_out, total = list(ends.items()), 0, 0
    while waiting:
        origin, end = waiting.pop()
        if not (roots := paths.roots_of(call.scope, "read", origin)):
            left_out += 1
            continue
        call.cited.update(roots)
        placing.require_placeable(call.scope, origin, end)
        pairs[origin] = end
        if placing.kind_of(origin) == "folder":
            waiting += [(child, end / child.name) for child in origin.iterdir()]
        else:
            total += origin.lstat().st_size
        if total > MAX_COPY_BYTES or len(pairs) > plans.MAX_STEPS:
            limit = f"{size(MAX_COPY_BYTES)} or {plans.MAX_STEPS:,} items"
            raise EquerryError("too_large", f"That is more than {limit}. Copy less at a time.")
    return dict(sorted(pairs.items())), left_out


def _folders(call: Call, folders: list[Path]) -> list[Step]:
    for folder in folders:
        paths.require_creatable(call.scope, folder, "folder")
    return [Step(str(f), None, Node("folder", mode=0o777 & ~_UMASK)) for f in sorted(folders)]
