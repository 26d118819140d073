"""The tools that propose to move, rename and trash files."""

import os
import re
import unicodedata
from datetime import datetime
from pathlib import Path
from typing import Annotated

from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.text import count
from mcp_servers.files import changes, locate, placing
from mcp_servers.files.server import Files
from mcp_servers.kit import disk, paths, plans, trees
from mcp_servers.kit.tools import Call, Strings, Toolbox, about

toolbox = Toolbox()

FilePaths = Annotated[
    Strings, about("Paths or names", copies="path", min_length=1, max_length=locate.MAX_PATHS)
]
Destination = Annotated[str, about("A folder (end a new one with /), or the new name")]


@toolbox.tool("change", "Move or rename")
def files_move(files: Files, call: Call, sources: FilePaths, destination: Destination) -> Change:
    """Move or rename files."""
    origins = locate.several(call, "change", sources)
    place, ends = placing.ends(call, origins, destination)
    return _moving(files, call, f"Move {named(origins)} to {place}", ends)


@toolbox.tool(
    "change",
    "Rename many",
    cues=("rename all", "rename every", "rename each", "dated folder", "by month", "by year"),
)
def files_rename(
    files: Files,
    call: Call,
    sources: Annotated[
        Strings,
        about("Paths, or patterns like photos/*.jpg", min_length=1, max_length=locate.MAX_PATHS),
    ],
    to: Annotated[
        Strings,
        about(
            "A new name or path for each, or one for all with {name}, {stem}, {ext}, {year}, "
            "{month}, {day} or {n}; it starts in the file's own folder",
            max_length=locate.MAX_PATHS,
        ),
    ] = ["{name}"],  # noqa: B006 - never changed
    old: Annotated[str, about("Text to replace in each name")] = "",
    new: Annotated[str, about("What replaces it")] = "",
    keep_both: Annotated[bool, about("Number a name that is taken")] = False,
) -> Change:
    """Rename many files by a rule, or sort them into folders by date."""
    origins = locate.several(call, "change", sources)
    if len(to) == 1 and "/" in to[0] and any(origin.is_file() for origin in origins):
        # Sorting into folders leaves alone those from the last time, which a pattern also matches.
        named_ones = {os.path.basename(source.rstrip("/")) for source in sources}
        origins = [one for one in origins if not one.is_dir() or one.name in named_ones]
    if len(to) not in (1, len(origins)):
        raise EquerryError(
            "invalid_argument",
            f"There are {count(len(origins), 'source')} and {len(to)} names. Give one name for "
            "each, or one rule for all.",
        )
    ends: dict[Path, Path] = {}
    for number, (origin, rule) in enumerate(zip(origins, to * len(origins), strict=False), 1):
        name = _composed(origin.name).replace(_composed(old), new) if old else origin.name
        changed = datetime.fromtimestamp(origin.lstat().st_mtime, files.zone)
        text = _filled(rule, name, changed, str(number).zfill(len(str(len(origins)))))
        end = locate.destination(call, str(origin.parent / os.path.expanduser(text)), follow=False)
        if end != origin:
            ends[origin] = placing.numbered(end, ends.values()) if keep_both else end
    if not ends:
        raise EquerryError("already_done", "No name would change. Pass `to`, or `old` and `new`.")
    return _moving(files, call, f"Rename {named(list(ends))}", ends)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _filled(rule: str, name: str, changed: datetime, number: str) -> str:
    stem, extension = os.path.splitext(name)
    year, month, day = f"{changed:%Y %m %d}".split()
    values = {"name": name, "stem": stem, "ext": extension, "n": number}
    values |= {"year": year, "month": month, "day": day}
    if unknown := set(re.findall(r"\{([^{}]+)\}", rule)) - set(values):
        known = ", ".join(f"{{{key}}}" for key in values)
        raise EquerryError("invalid_argument", f"{{{min(unknown)}}} means nothing. Use {known}.")
    rule = (rule + "{name}" * rule.endswith("/")).replace(".{ext}", "{ext}")
    return re.sub(r"\{(\w+)\}", lambda found: values[found[1]], rule)


def _moving(files: Files, call: Call, summary: str, ends: dict[Path, Path]) -> Change:
    placing.require_free(ends, leaving=ends)
    parts = []
    for origin in _in_order(ends):
        placing.require_movable(call.scope, origin, ends[origin])
        with disk.explained(origin):
            parts.append(changes.moving(call.scope, origin, ends[origin], disk.version(origin), []))
    return changes.listing(summary, parts, paths.exposure(files.setup.sources, ends))


def _in_order(ends: dict[Path, Path]) -> list[Path]:
    """A file that is in another's way moves first."""
    ordered: dict[Path, None] = {}
    for origin in ends:
        chain = [origin]
        while ends[chain[-1]] in ends and ends[chain[-1]] not in ordered:
            chain.append(ends[chain[-1]])
            if chain[-1] == origin:
                raise EquerryError(
                    "invalid_argument", f"{origin} would swap names. Use a spare name in between."
                )
        ordered |= dict.fromkeys(reversed(chain))
    return list(ordered)


@toolbox.tool("change", "Move to the trash")
def files_trash(files: Files, call: Call, paths: FilePaths) -> Change:
    """Delete files, by moving them to the trash."""
    doomed = locate.several(call, "change", paths)
    parts, room, lost = [], files.setup.undo_bytes, 0
    for path in doomed:
        with disk.explained(path):
            placing.require_movable(call.scope, path, None)
            part, length = (
                changes.trashing(call.scope, path, disk.version(path), []),
                trees.bulk(path),
            )
        parts.append(part.model_copy(update={"undoable": length <= room}))
        room, lost = (room - length, lost) if length <= room else (room, lost + length)
    warnings = (plans.too_big(lost, files.setup.undo_bytes),) * bool(lost)
    return changes.listing(f"Trash {named(doomed)}", parts, warnings)


def named(items: list[Path]) -> str:
    return str(items[0]) if len(items) == 1 else count(len(items), "item")
