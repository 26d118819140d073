"""What a routine's own jobs, and any undo, have put where a trigger would find it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from assistant.journal.changes import Entry
from capabilities.changes import Part
from capabilities.errors import EquerryError
from capabilities.privacy import inside
from mcp_servers.kit import plans
from mcp_servers.kit.blobs import Blobs
from mcp_servers.kit.plans.steps import is_folder


@dataclass
class Effects:
    # The keys and aliases of mails and events.
    keys: set[str] = field(default_factory=set)
    # For each path, whether something was last put there or taken away.
    paths: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def of(cls, entries: Iterable[Entry], blobs: Blobs) -> "Effects":
        found = cls()
        for entry in entries:
            outputs: dict[str | None, str | None] = {}
            for part, receipt in zip(entry.change.parts, entry.receipts, strict=False):
                outputs[part.target] = receipt.output.get("plan") if receipt else None
                if receipt and receipt.status in ("failed", "stale"):
                    continue
                if part.server == "files":
                    plan = outputs.get(part.after) if part.after else part.payload.get("plan")
                    for path, put in _paths(part, plan, blobs):
                        found.paths.pop(path, None)
                        found.paths[path] = put
                else:
                    found.keys.update(_keys(part, undoing=bool(entry.undoes)))
        return found

    def fate(self, path: str) -> bool | None:
        """True if the file there is ours, False if an earlier one was taken away, else None."""
        return next((put for top, put in reversed(self.paths.items()) if inside(path, top)), None)


def _paths(part: Part, plan: str | None, blobs: Blobs) -> Iterator[tuple[str, bool]]:
    if part.action == "plan":
        with suppress(EquerryError):
            for step in plans.parse(blobs.get(plan)) if plan else ():
                # A new folder says nothing about what others put in it.
                if not is_folder(step.after):
                    yield step.path, step.after is not None
    elif part.action == "move":
        yield from ((part.target, False), (part.payload["to"], True))
    else:
        yield part.target, part.action != "trash"


def _keys(part: Part, *, undoing: bool) -> Iterator[str]:
    if part.server == "mail" and part.action == "file":
        moved = (move["id"] for move in part.payload.get("moves", ()))
        yield from (id for id in moved if id in part.payload.get("only", [id]))
    elif part.server == "mail":
        # For a mail that is sent or drafted, its Message-ID.
        yield part.target
    elif part.server == "calendar" and not undoing:
        # An event that was only edited, or put back, is still the owner's.
        writes = part.payload.get("writes", ())
        yield from (write["url"] for write in writes if not any(w["old"] for w in writes))
