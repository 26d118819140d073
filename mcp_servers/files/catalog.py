"""The index of one granted folder, kept current by a watch and by scans."""

import os
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from capabilities.grants import Scope
from capabilities.text import count
from capabilities.wire import Progress
from mcp_servers.files import items, walking
from mcp_servers.files.backlog import Backlog
from mcp_servers.files.watch import Watch
from mcp_servers.kit import disk, documents, paths
from mcp_servers.kit.index import Index, Item, index_file
from mcp_servers.kit.refresh import PATIENCE_SECONDS, Refresh

# Up to this many files, looking at them all takes a search no time worth saving.
SMALL_FOLDER = 1000
# A watch does not hear what another machine writes to a shared disk.
RESCAN_SECONDS = 600
_SETTLE_SECONDS = 1.0
# A text of more bytes waits in the backlog, like a document.
_LONG_TEXT = 200_000
# One transaction takes this many files, or this many passages of a long one.
_BATCH = 200


class Catalog:
    def __init__(self, root: str, data: Path, protected: Iterable[str]) -> None:
        self.root = root
        self.index = Index(index_file(data, root))
        self._everything = Scope(read=(root,), hidden=tuple(protected))
        self._denied: set[str] = set()
        self._size, self._scanned = 0, time.monotonic()
        self._closed = False
        self._total = self._left = 0
        self._one_long_text = threading.Lock()
        self._backlog = Backlog(self._index_slow)
        self.watch = Watch(root, self._wanted, self._update)
        self._refresh = Refresh(root, self._rescan)
        self._refresh.start()

    def close(self) -> None:
        self._closed = True
        self._refresh.close()
        self._backlog.clear()
        self.watch.stop()
        self.index.close()

    @property
    def progress(self) -> Progress:
        return Progress(
            done=max(0, self._total - self._left - len(self._backlog)), total=self._total
        )

    def current(self, scope: Scope) -> list[str]:
        """Catch up if that is quick, and say what a search might miss."""
        small, note = self._size <= SMALL_FOLDER, None
        if small or not self.watch.alive:
            note = self._refresh.soon()
        elif time.monotonic() > self._scanned + RESCAN_SECONDS:
            self._scanned = time.monotonic()
            self._refresh.start()
        settled = small or self.watch.settle(_SETTLE_SECONDS)
        settled &= self._backlog.settle(PATIENCE_SECONDS if small else _SETTLE_SECONDS)
        note = note or self._refresh.caveat(behind=not settled)
        return list(filter(None, (note, self._denial(scope))))

    def sync(self) -> str:
        self._refresh.now()
        self._backlog.finish()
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
        version = self.index.version(path) if documents.is_document(path) else None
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
        disk.require_usable(Path(self.root))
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
        gone: dict[str, str] = {}
        due, size = [], 0
        for top in paths.outermost(changed):
            gone |= self._versions(top)
            for path, facts in self._files(top, ignore):
                size += 1
                if gone.pop(path, None) != (version := items.stamp(facts)):
                    is_slow = documents.is_document(path) or facts.st_size > _LONG_TEXT
                    due.append((-facts.st_mtime, path, version, is_slow))
        if gone:
            with self.index.writing() as writer:
                for path, version in gone.items():
                    # Another thread may have indexed a new file there meanwhile.
                    if self.index.version(path) == version:
                        writer.drop(path)
        due.sort()
        quick = [(path, version) for _, path, version, is_slow in due if not is_slow]
        if whole:
            self._size, self._total, self._left = size, len(due), len(quick)
        self._backlog.add({path: v for _, path, v, is_slow in due if is_slow}, first=not whole)
        for start in range(0, len(quick), _BATCH):
            if self._closed:
                return
            self._store([items.item_of(p, self.root, v) for p, v in quick[start : start + _BATCH]])
            if whole:
                self._left = max(0, len(quick) - start - _BATCH)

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
        before = {path for path in self._denied if paths.within(path, top)}
        self._denied = (self._denied - before) | {*denied}
        if before - {*denied}:
            # The watch passed over what it was denied.
            self.watch.stop()
            self._refresh.start()

    def _index_slow(self, path: str) -> None:
        """A long text goes in piece by piece, so that other files can go in between."""
        with suppress(FileNotFoundError, NotADirectoryError):
            version = items.stamp(os.lstat(path))
            if self._closed or self.index.version(path) == version:
                return
            with nullcontext() if documents.is_document(path) else self._one_long_text:
                item = items.item_of(path, self.root, version)
                if len(item.passages) <= _BATCH:
                    self._store([item])
                    return
                unfinished = replace(item, version=f"{version}?", passages=item.passages[:_BATCH])
                self._store([unfinished])
                for start in range(_BATCH, len(item.passages), _BATCH):
                    time.sleep(0.001)
                    if self._closed or not self._continue(item, start):
                        return

    def _continue(self, item: Item, start: int) -> bool:
        with self.index.writing() as writer:
            number = writer.number_of(item.id)
            if not number or self.index.version(item.id) != f"{item.version}?":
                return False
            for place, passage in enumerate(item.passages[start : start + _BATCH], start):
                writer.add_passage(number, place, item.title, passage)
            if start + _BATCH >= len(item.passages):
                sql = "UPDATE items SET version = ? WHERE number = ?"
                writer.db.execute(sql, (item.version, number))
        return True

    def _store(self, batch: list[Item]) -> None:
        """A reading never replaces a later one by another thread."""
        if not self._closed:
            with self.index.writing() as writer:
                for item in batch:
                    with suppress(OSError):
                        fresh = items.stamp(os.lstat(item.id)) == item.version.rstrip("?")
                        if fresh or self._older(item):
                            writer.put(item)

    def _older(self, item: Item) -> bool:
        """Whether what the index has of this file was read before `item`."""
        known = self.index.version(item.id)
        return known is None or items.changed_at(known) < items.changed_at(item.version)

    def _versions(self, top: str) -> dict[str, str]:
        start = top.rstrip("/")
        sql = "SELECT id, version FROM items WHERE id = ? OR (id > ? AND id < ?)"
        return dict(self.index.rows(sql, (top, start + "/", start + "0")))
