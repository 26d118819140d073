"""Applies changes to files, and reads back what happened."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from capabilities.changes import Change, Part, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Scope
from capabilities.text import count, size
from capabilities.watching import Look, Sightings
from capabilities.wire import FileRef, Probe, Progress, Setup
from mcp_servers.files import changes, locate
from mcp_servers.files.applying import Applying, stale
from mcp_servers.files.arrivals import Arrivals
from mcp_servers.files.catalog import Catalog
from mcp_servers.kit import disk, paths, room, trees
from mcp_servers.kit.index import drop_other_indexes
from mcp_servers.kit.meaning import Meaning
from mcp_servers.kit.server import Server
from mcp_servers.kit.tools import Call

# Two changes to one file must not both pass the version check.
_applying = threading.Lock()
_INTERRUPTED = "It was interrupted; ask for it again."


class Files(Server):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        # A search takes the interpreter's lock many times, and would wait for indexing each time.
        sys.setswitchinterval(0.0005)
        self.catalogs: dict[str, Catalog] = {}
        self.meaning = Meaning(setup)
        self._arrivals = Arrivals()
        self.reconfigured(setup)

    def reconfigured(self, setup: Setup) -> Self:
        """Adding one folder does not interrupt the indexing of another."""
        self.setup, self.zone = setup, ZoneInfo(setup.zone)
        for root in self.catalogs.keys() - setup.sources:
            self.catalogs[root].close()
        self.catalogs = {
            root: self.catalogs.get(root) or Catalog(root, self.data, setup.protected)
            for root in setup.sources
        }
        self.meaning.configure(setup)
        self.meaning.follow([catalog.index for catalog in self.catalogs.values()])
        drop_other_indexes(self.data, setup.sources)
        return self

    def probe(self, probe: Probe) -> str:
        folder = Path(probe.name)
        self.refuse_if_own(probe.name)
        with disk.explained(folder), suppress(FileNotFoundError, NotADirectoryError):
            found = "a file" if folder.is_file() else count(len(os.listdir(folder)), "item")
            known = self.catalogs.get(probe.name)
            return "; ".join([found, *known.caveats(), self.meaning.state()] if known else [found])
        raise EquerryError("not_found", f"{folder} is not a folder. Create it, or name another.")

    def sync(self, call: Call, source: str) -> str:
        return self.catalogs[source].sync()

    def progress(self, source: str) -> Progress:
        return self.catalogs[source].progress

    def trouble(self, source: str) -> EquerryError | None:
        try:
            disk.require_usable(Path(source))
        except EquerryError as error:
            return error
        return None

    def look(self, call: Call, asked: Look) -> Sightings:
        return self._arrivals.look(call, asked, self.zone)

    def stamp(self) -> object:
        return [catalog.watch.heard for catalog in self.catalogs.values()]

    def fetch(self, call: Call, path: str) -> FileRef:
        found = locate.existing(call, "read", path)
        with disk.explained(found):
            data = disk.read(found)
        return FileRef(path=str(found), blob=self.blobs.put(data), size=len(data))

    def apply(self, call: Call, part: Part) -> Receipt:
        if part.action == "plan":
            return self._plan(call, part, act=True)
        origin, to = self._ends(call.scope, part)
        with _applying:
            with disk.explained(origin):
                if (version := disk.version(origin)) is None and part.action == "restore":
                    raise EquerryError(
                        "not_found",
                        f"{to} has left the undo store, which has limits on age and size. Restore "
                        "it from a backup.",
                    )
                if version != part.version:
                    return stale(f"{origin} has changed since the preview")
                if to != origin and disk.version(to) is not None:
                    return stale(f"{to} exists now")
                if part.action == "write" and part.version:
                    # The copy made for the preview may be old enough to be pruned.
                    self.blobs.put(disk.read(origin))
            cause = "The change did not take."
            try:
                with disk.explained(origin), room.explained(to):
                    if part.action == "write":
                        disk.write(
                            to, self.blobs.get(part.payload["blob"]), part.payload.get("mode")
                        )
                    else:
                        disk.move(origin, to)
            except EquerryError as error:
                cause = error.message
            return self._read_back(call.scope, part, cause)

    def check(self, call: Call, part: Part) -> Receipt:
        if part.action == "plan":
            return self._plan(call, part, act=False)
        with _applying:
            return self._read_back(call.scope, part, _INTERRUPTED)

    def _plan(self, call: Call, part: Part, *, act: bool) -> Receipt:
        # The plan of a command that ran after the yes comes with that command's receipt.
        if not (plan := (call.earlier if part.after else part.payload).get("plan")):
            return Receipt(status="done", text="It left no file changes to apply.")
        applying = Applying(self, call.scope, part, plan)
        with _applying:
            receipt = applying.apply() if act else applying.read_back(_INTERRUPTED)
        self._notice([step.path for step in applying.steps])
        return receipt

    def _notice(self, changed: list[str]) -> None:
        """The next search then waits for these, whether or not the watch has heard of them yet."""
        for catalog in self.catalogs.values():
            catalog.watch.notice(changed)

    def _ends(self, scope: Scope, part: Part) -> tuple[Path, Path]:
        """Where the content is, and where it goes. Both are checked against today's scope."""
        target, to = Path(part.target), Path(part.payload.get("to", part.target))
        for path in (target, to):
            paths.allowed(scope, "change", path)
            if part.action != "write":
                paths.refuse_if_anchored(scope, path)
        slot = self.data / "trash" / part.payload.get("slot", "") / target.name
        return {"trash": (target, slot), "restore": (slot, target)}.get(part.action, (target, to))

    def _read_back(self, scope: Scope, part: Part, cause: str) -> Receipt:
        origin, to = self._ends(scope, part)
        self._notice([str(origin), str(to)])
        if origin != to:
            disk.abandon_move(origin, to, part.version)
        for end in {origin, to}:
            disk.discard_draft(end)
        at_origin, final = disk.version(origin), part.action == "trash" and not part.undoable
        if part.action == "write":
            happened, untouched = at_origin == part.payload["blob"], at_origin == part.version
        else:
            at_end = disk.version(to)
            # What is deleted for good may be half erased by now, or wholly.
            happened = at_origin is None and (final or at_end == part.version)
            untouched = (at_origin, at_end) == (part.version, None)
        if not happened and not untouched:
            where = " and ".join(dict.fromkeys((str(origin), str(to))))
            return Receipt(status="unknown", text=f"{cause} Look at {where}: the state is unclear.")
        emptied = list(part.payload.get("tidy" if happened else "creates", []))
        if part.action == "restore" and happened:
            emptied.append(origin.parent)
        for folder in emptied:
            disk.remove_if_empty(Path(folder))
        if not happened:
            return Receipt(status="failed", text=f"{part.target} is unchanged. {cause}")
        text, inverse = self._account(scope, part)
        if final:
            with suppress(FileNotFoundError):
                trees.erase(to.parent)
            text = f"Deleted {part.target} for good."
        output = {"path": part.target}
        return Receipt(
            status="done", text=text, output=output, inverse=inverse if part.undoable else None
        )

    def _account(self, scope: Scope, part: Part) -> tuple[str, Change]:
        """What a finished part did, and the change that takes it back."""
        path, created = Path(part.target), part.payload.get("creates", [])
        if part.action == "write":
            new = self.blobs.get(part.payload["blob"])
            text = f"Wrote {path} ({size(len(new))})."
            if part.version:
                return text, changes.writing(
                    scope, self.blobs, path, new, self.blobs.get(part.version)
                )
            back = changes.trashing(scope, path, part.payload["blob"], created)
        elif part.action == "move":
            text = f"Moved {path} to {part.payload['to']}."
            back = changes.moving(scope, Path(part.payload["to"]), path, part.version, created)
        elif part.action == "trash":
            text, back = f"Put {path} in Equerry's trash.", changes.restoring(part)
        else:
            text, back = f"Restored {path}.", changes.trashing(scope, path, part.version, created)
        return text, changes.listing(changes.describe(back), [back])
