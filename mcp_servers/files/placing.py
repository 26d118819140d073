"""Where things go when they are moved or copied, and whether they may."""

import itertools
import os
from collections import Counter
from collections.abc import Container
from pathlib import Path

from capabilities import guarded
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from mcp_servers.files import locate
from mcp_servers.kit import disk, paths, trees
from mcp_servers.kit.tools import Call


def ends(call: Call, origins: list[Path], destination: str) -> tuple[Path, dict[Path, Path]]:
    """The place meant, and where each item ends up.

    A bare name renames one item where it is, unless a granted folder has a folder so named.
    """
    named = paths.readings(call.scope, "change", destination)
    beside = len(origins) == 1 and paths.roots_of(call.scope, "change", origins[0].parent)
    if beside and "/" not in destination and not any(map(os.path.isdir, named)):
        destination = str(origins[0].parent / destination)
    place = locate.destination(call, destination)
    into = place.is_dir() or destination.endswith("/") or len(origins) > 1
    if into and place.is_file():
        raise taken(place)
    with disk.explained(place):
        if place.is_dir() and not os.access(place, os.W_OK | os.X_OK):
            raise PermissionError
    return place, {origin: place / origin.name if into else place for origin in origins}


def taken(path: Path) -> EquerryError:
    return EquerryError("invalid_state", f"{path} is taken. Choose another name.")


def numbered(path: Path, planned: Container[Path]) -> Path:
    """The path, or if that is taken the first free one like `name (2).pdf`."""
    tries = (path.with_stem(path.stem + f" ({n})" * (n > 1)) for n in itertools.count(1))
    return next(each for each in tries if not os.path.lexists(each) and each not in planned)


def require_free(ends: dict[Path, Path], leaving: Container[Path] = ()) -> None:
    uses = Counter(ends.values())
    for origin, end in ends.items():
        occupied = os.path.lexists(end) and (end == origin or end not in leaving)
        if occupied or uses[end] > 1 or any(above in uses for above in end.parents):
            raise taken(end)
        if inside := next((above for above in end.parents if above in ends), None):
            raise EquerryError(
                "invalid_argument", f"{inside} cannot go inside itself. Pick another."
            )


def kind_of(path: Path) -> str:
    return "link" if path.is_symlink() else "folder" if path.is_dir() else "file"


def require_placeable(scope: Scope, origin: Path, end: Path) -> None:
    """A repository may take its own settings along, but nothing else may become such."""
    steers = all(guarded.steers_git(str(path)) for path in (origin, end))
    if steers and origin.name == end.name and not origin.is_symlink():
        paths.allowed(scope, "change", end)
    else:
        paths.require_creatable(scope, end, kind_of(origin))


def require_movable(scope: Scope, origin: Path, end: Path | None) -> None:
    """Nothing in a folder may leave or reach a guarded name by moving with it."""
    paths.refuse_if_anchored(scope, origin)
    with disk.explained(origin):
        inside = list(map(Path, trees.below(origin)))
    for path in (origin, *inside):
        if not paths.roots_of(scope, "change", path):
            raise EquerryError(
                "denied",
                f"{origin} holds {path.name}, which can hold keys or start programs, so it must "
                "stay where it is. Name the other files inside it.",
            )
        if end:
            require_placeable(scope, path, end / path.relative_to(origin))
