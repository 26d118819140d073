"""Sets up the overlays on which a command is rehearsed."""

import os
import stat
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from mcp_servers.kit import paths, sandbox, trees
from mcp_servers.kit.index import short_id
from mcp_servers.kit.sandbox.view import Layer, View

OPAQUE = "user.overlay.opaque"

_ELSEWHERE = ("/var/tmp", "/tmp", "/dev/shm")


class _Mask:
    """A layer of whiteouts, which lasts as long as anything uses it."""

    def __init__(self, base: Path, root: str, hidden: list[str], modes: dict[str, int]) -> None:
        self.key = base, hidden, modes
        self.path = Path(tempfile.mkdtemp(dir=base))
        weakref.finalize(self, _discard, self.path)
        for folder in sorted(modes):
            (self.path / os.path.relpath(folder, root)).mkdir(exist_ok=True)
        for path in hidden:
            os.mknod(self.path / os.path.relpath(path, root), stat.S_IFCHR)
        # The topmost layer gives a folder its mode and time.
        for folder, mode in sorted(modes.items(), reverse=True):
            _liken(self.path / os.path.relpath(folder, root), folder, mode)


class Stage:
    def __init__(self, data: Path) -> None:
        self._own = data.resolve() / "stage"
        self._lock = threading.Lock()
        self._usable: dict[Path, bool] = {}
        self._masks: dict[str, _Mask] = {}

    def base(self, folders: Iterable[str], granted: Iterable[str]) -> Path | None:
        """Where the layers can be kept, if anywhere: a layer may not lie inside another."""
        name = short_id("equerry-stage-", str(self._own))
        others = (Path(os.path.realpath(place), name) for place in _ELSEWHERE)
        places = [self._own] * (not paths.within_any(self._own, folders))
        places += [place for place in others if not paths.within_any(place, granted)]
        with self._lock:
            for place in places if sys.platform == "linux" else ():
                if place not in self._usable or (self._usable[place] and not _is_ours(place)):
                    self._masks.clear()
                    self._usable[place] = _prepared(place)
                if self._usable[place]:
                    return place
                with suppress(OSError):
                    place.rmdir()
        return None

    @contextmanager
    def overlaid(self, view: View, base: Path) -> Iterator[View]:
        folder = Path(tempfile.mkdtemp(dir=base))
        try:
            masks = {root: self._mask(base, root, view.hidden) for root in view.folders}
            layers = []
            for number, (root, mask) in enumerate(masks.items()):
                layer = Layer(root, mask.path)
                if any(paths.within(inner, root) for inner in view.writable):
                    upper, work = folder / f"upper{number}", folder / f"work{number}"
                    upper.mkdir()
                    work.mkdir()
                    _liken(upper, root, _mode(root))
                    layer = Layer(root, mask.path, upper, work)
                layers.append(layer)
            yield replace(view, layers=tuple(layers))
        finally:
            threading.Thread(target=_discard, args=(folder,), daemon=True).start()

    def _mask(self, base: Path, root: str, hidden: Iterable[str]) -> _Mask:
        ours = paths.outermost(path for path in hidden if paths.within(path, root) and path != root)
        ours = [p for p in ours if os.path.lexists(p) and paths.is_resolved(os.path.dirname(p))]
        above = {str(up) for path in ours for up in Path(path).parents if paths.within(up, root)}
        modes = {folder: _mode(folder) for folder in {root, *above}}
        mask = self._masks.get(root)
        if not mask or mask.key != (base, ours, modes) or not mask.path.exists():
            mask = self._masks[root] = _Mask(base, root, ours, modes)
        return mask


def _prepared(base: Path) -> bool:
    """Clear away what a crash left, and see whether an overlay here records a replaced folder."""
    with suppress(OSError):
        base.mkdir(mode=0o700, exist_ok=True)
        if _is_ours(base):
            for old in base.iterdir():
                _discard(old)
            lower, mask, upper, work = (Path(tempfile.mkdtemp(dir=base)) for _ in range(4))
            try:
                (lower / "a").mkdir()
                os.mknod(mask / "b", stat.S_IFCHR)
                view = View(str(lower), "/tmp", layers=(Layer(str(lower), mask, upper, work),))
                failed = sandbox.trial(sandbox.find(), view, "rmdir a && mkdir a")
                return not failed and os.getxattr(upper / "a", OPAQUE) == b"y"
            finally:
                for folder in (lower, mask, upper, work):
                    _discard(folder)
    return False


def _is_ours(base: Path) -> bool:
    with suppress(OSError):
        facts = base.lstat()
        return (facts.st_uid, facts.st_mode & ~stat.S_ISGID) == (os.getuid(), stat.S_IFDIR | 0o700)
    return False


def _mode(path: str) -> int:
    return stat.S_IMODE(os.lstat(path).st_mode)


def _liken(copy: Path, folder: str, mode: int) -> None:
    facts = os.lstat(folder)
    os.utime(copy, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    copy.chmod(mode)


def _discard(folder: Path) -> None:
    with suppress(OSError):
        trees.erase(folder)
