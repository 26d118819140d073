"""Draws up changes to files, and their inverses."""

import uuid
from pathlib import Path

from capabilities.changes import Change, Part
from capabilities.facts import Facts, Item
from capabilities.grants import Scope
from capabilities.text import inert_name
from mcp_servers.kit import diff, paths
from mcp_servers.kit.blobs import Blobs


def writing(scope: Scope, blobs: Blobs, path: Path, old: bytes | None, new: bytes) -> Change:
    """Both contents are stored now, so a crash can never come between a write and its undo."""
    summary, preview = f"{'Create' if old is None else 'Edit'} {path}", diff.unified(path, old, new)
    facts = Facts(
        items=(Item(key=str(path), label=inert_name(summary), shown=preview),),
        places=(str(path.parent),),
        overwrites=(paths.thing(path),) * diff.keeps_nothing(old, new),
    )
    part = Part(
        server="files",
        action="write",
        sources=(paths.allowed(scope, "change", path),),
        target=str(path),
        version=None if old is None else blobs.put(old),
        payload={"blob": blobs.put(new), "creates": paths.missing_folders(path)},
        facts=facts,
    )
    linked = old is not None and path.lstat().st_nlink > 1
    return Change(
        summary=summary,
        preview=preview,
        format="diff",
        parts=(part,),
        warnings=("Other hard links to this file will keep its old content.",) * linked,
    )


def moving(scope: Scope, origin: Path, to: Path, version: str | None, tidy: list[str]) -> Part:
    """`tidy` names folders to remove afterwards if they are empty."""
    roots = {paths.allowed(scope, "change", path) for path in (origin, to)}
    return Part(
        server="files",
        action="move",
        sources=tuple(sorted(roots)),
        target=str(origin),
        version=version,
        payload={"to": str(to), "creates": paths.missing_folders(to), "tidy": tidy},
    )


def trashing(scope: Scope, path: Path, version: str | None, tidy: list[str]) -> Part:
    return Part(
        server="files",
        action="trash",
        sources=(paths.allowed(scope, "change", path),),
        target=str(path),
        version=version,
        payload={"slot": uuid.uuid4().hex, "tidy": tidy},
    )


def restoring(trashed: Part) -> Part:
    payload = {"slot": trashed.payload["slot"], "creates": trashed.payload["tidy"]}
    return trashed.model_copy(update={"action": "restore", "payload": payload})


def listing(summary: str, parts: list[Part], warnings: tuple[str, ...] = ()) -> Change:
    return Change(
        summary=summary,
        preview="\n".join(inert_name(describe(part)) for part in parts),
        parts=tuple(part.model_copy(update={"facts": _facts(part)}) for part in parts),
        warnings=warnings,
    )


def _facts(part: Part) -> Facts:
    ends = (part.target, part.payload.get("to", part.target))
    return Facts(
        items=(Item(key=part.target, label=inert_name(describe(part))),),
        places=tuple(dict.fromkeys(str(Path(end).parent) for end in ends)),
        removes=(paths.thing(part.target),) * (part.action == "trash"),
    )


def describe(part: Part) -> str:
    whole = " and everything in it" * (part.version or "").startswith("tree:")
    if not part.undoable:
        return f"Delete {part.target}{whole} for good"
    return {
        "move": f"Move {part.target}{whole} to {part.payload.get('to')}",
        "trash": f"Put {part.target}{whole} in Equerry's trash",
        "restore": f"Restore {part.target}{whole} from Equerry's trash",
    }[part.action]
