"""The index of one granted folder, kept current by a watch and by scans."""

import os
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from capabilities.grants import Scope
from capabilities.text import count
from capabilities.wire import Progress
from mcp_servers.files import items, walking
from mcp_servers.files.watch import Watch
from mcp_servers.kit import disk, documents, paths
from mcp_servers.kit.index import Index, Item, index_file
from mcp_servers.kit.refresh import Refresh

# Up to this many files, looking at them all takes a search no time worth saving.
SMALL_FOLDER = 1000
# A watch does not hear what another machine writes to a shared disk.
RESCAN_SECONDS = 600
_SETTLE_SECONDS = 1.0
# A batch is stored at this many files, or with a file of this many passages.
_BATCH_FILES, _LONG_FILE = 200, 100


class Catalog:
    def __init__(self, root: str, data: Path, protected: Iterable[str]) -> None:
        self.root = root
        self.index = Index(index_file(data, root))
        self.progress = Progress()
        self._everything = Scope(read=(root,), hidden=tuple(protected))
        self._denied: set[str] = set()
        self._size, self._scanned = 0, time.monotonic()
        self._closed = False
        self._extracting: dict[str, threading.Lock] = {}
        self.watch = Watch(root, self._wanted, self._update)
        self._refresh = Refresh(root, self._rescan)
        self._refresh.start()

    def close(self) -> None:
        self._closed = True
        self._refresh.close()
        self.watch.stop()
        self.index.close()

    def current(self, scope: Scope) -> list[str | None]:
        """Catch up if that is quick, and say what a search might miss."""
        if self._size <= SMALL_FOLDER or not self.watch.alive:
            self.watch.settle(_SETTLE_SECONDS * (self._size > SMALL_FOLDER))
            note = self._refresh.soon()
        else:
            if time.monotonic() > self._scanned + RESCAN_SECONDS:
                self._scanned = time.monotonic()
                self._refresh.start()
            note = self._refresh.caveat(behind=not self.watch.settle(_SETTLE_SECONDS))
        return [note, self._denial(scope)]

    def sync(self) -> str:
        self._refresh.now()
        faults = self.index.rows("SELECT id FROM items WHERE fields LIKE '{\"fault\"%'")
        found = count(self.index.count(), "file")
        if faults:
            found += f"; {len(faults):,} known only by name, such as {faults[0][0]}"
        return ". ".join([found, *self.caveats()])

    def caveats(self) -> list[str]:
        said = self._denial(self._everything), self.watch.failure
        return [text.rstrip(".") for text in said if text]

    def text(self, path: str) -> documents.Document:
        """A document's text comes from the index, if that is current."""
        version = self._versions(path).get(path) if documents.is_document(path) else None
        hit = version == items.stamp(os.lstat(path)) and self.index.get(path)
        if not hit or "fault" in hit.fields:
            return items.read(Path(path))
        pieces, outline = [], items.outline(hit)
        while hit:
            pieces.append(hit.passage.text)
            hit = self.index.item(hit.number, len(pieces))
        return documents.Document("".join(pieces), outline.unit, outline.starts)

    def _denial(self, scope: Scope) -> str | None:
        return walking.denial([path for path in self._denied if walking.visible(path, scope)])

    def _wanted(self, path: str) -> bool:
        unskipped = not walking.skipped(path[len(self.root) :])
        return unskipped and walking.visible(path, self._everything)

    def _rescan(self) -> None:
        disk.require_unlinked(Path(self.root))
        with disk.explained(Path(self.root)):
            (os.listdir if os.path.isdir(self.root) else os.lstat)(self.root)
        # The watch comes first, so that nothing falls between the two.
        self.watch.start()
        if self._closed:
            self.watch.stop()
        self._update({self.root})
        self._scanned = time.monotonic()

    def _update(self, changed: set[str]) -> None:
        """Make the index agree with the disk at and below these paths."""
        # While a disk is unplugged, its index is kept.
        if self._closed or not (os.path.exists(self.root) and paths.is_resolved(self.root)):
            return
        ignore, whole = walking.Ignore(self.root), self.root in changed
        tops = [p for p in changed if not any(str(up) in changed for up in Path(p).parents)]
        gone: dict[str, str] = {}
        due, size = [], 0
        for top in tops:
            gone |= self._versions(top)
            for path, facts in self._files(top, ignore):
                size += 1
                if gone.pop(path, None) != (version := items.stamp(facts)):
                    # Plain text comes first, as it is quick, and then the newest.
                    due.append((documents.is_document(path), -facts.st_mtime, path, version))
        if whole:
            self._size = size
        if gone:
            with self.index.writing() as writer:
                for path, version in gone.items():
                    # Another thread may have indexed a new file there meanwhile.
                    if self._versions(path).get(path) == version:
                        writer.drop(path)
        batch: list[Item] = []
        for done, (is_document, _, path, version) in enumerate(sorted(due), 1):
            if self._closed:
                return
            if is_document:
                self._store(batch)
                self._extract(path, version)
            else:
                batch.append(items.item_of(path, self.root, version))
                if done % _BATCH_FILES == 0 or len(batch[-1].passages) > _LONG_FILE:
                    self._store(batch)
            if whole:
                self.progress = Progress(done=done, total=len(due))
        self._store(batch)

    def _files(self, top: str, ignore: walking.Ignore) -> Iterator[tuple[str, os.stat_result]]:
        denied: list[str] = []
        if paths.is_resolved(top) and not ignore.leaves_out(top):
            below = walking.walk(Path(top), self._everything, ignore, denied)
            for path in (entry.path for entry in below) if os.path.isdir(top) else [top]:
                try:
                    facts = os.lstat(path)
                except PermissionError:
                    denied.append(os.path.dirname(path))
                except OSError:
                    continue
                else:
                    if stat.S_ISREG(facts.st_mode):
                        yield path, facts
        self._denied = {path for path in self._denied if not paths.within(path, top)} | {*denied}

    def _extract(self, path: str, version: str) -> None:
        """The watch and a scan often come for the same document, and one reading is enough."""
        with self._extracting.setdefault(path, threading.Lock()):
            if self._versions(path).get(path) != version:
                self._store([items.item_of(path, self.root, version)])
        self._extracting.pop(path, None)

    def _store(self, batch: list[Item]) -> None:
        """Empties the batch. A reading never replaces a later one by another thread."""
        if batch and not self._closed:
            with self.index.writing() as writer:
                for item in batch:
                    with suppress(OSError):
                        fresh = items.stamp(os.lstat(item.id)) == item.version.rstrip("?")
                        if fresh or self._older(item):
                            writer.put(item)
        batch.clear()

    def _older(self, item: Item) -> bool:
        """Whether what the index has of this file was read before `item`."""
        known = self._versions(item.id).get(item.id)
        return known is None or items.changed_at(known) < items.changed_at(item.version)

    def _versions(self, top: str) -> dict[str, str]:
        start = top.rstrip("/")
        sql = "SELECT id, version FROM items WHERE id = ? OR (id > ? AND id < ?)"
        return dict(self.index.rows(sql, (top, start + "/", start + "0")))
