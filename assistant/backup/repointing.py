"""Lets a change to files be undone after a restore has moved the home folder."""

import json
from pathlib import Path

from assistant.journal import Journal
from capabilities.changes import Change, Part
from capabilities.moves import Move
from mcp_servers.kit.blobs import Blobs


def repointed(inverse: Change, created: str, journal: Journal) -> Change:
    """`created` is when the change was proposed. Its receipts stay as they are, for the audit.

    Each part still holds the version that it expects, so only the very same file is touched.
    """
    for event in journal.restores:
        if event.body.get("move") and created < (event.time or ""):
            move = Move(**event.body["move"])
            parts = tuple(_part(part, move, journal.path.parent) for part in inverse.parts)
            update = {"parts": parts, "preview": move.in_text(inverse.preview)}
            inverse = inverse.model_copy(update=update)
    return inverse


def _part(part: Part, move: Move, data: Path) -> Part:
    if part.server != "files":
        return part
    moved = move.within(part.model_dump(mode="json"))
    if plan := part.payload.get("plan"):
        steps = json.loads((blobs := Blobs(data / "blobs")).get(plan))
        for step in steps:
            step["path"] = move.within(step["path"])
            # A link's text is its content, and has not moved.
            for node in filter(None, (step["before"], step["after"])):
                node["twin"] = move.within(node.get("twin"))
        moved["payload"]["plan"] = blobs.put(json.dumps(steps).encode())
    return Part.model_validate(moved)
