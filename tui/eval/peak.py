"""Watches how much memory an embedded model's worker takes."""

import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

_WORKER = "assistant.models.embedded.worker"
_EVERY_SECONDS = 0.25


class Peak:
    """`bytes` is the most that any worker below the daemon has held; 0 if there was none."""

    def __init__(self, daemon: int) -> None:
        self.bytes = 0
        self._daemon = psutil.Process(daemon)
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()
        self._look()

    def _watch(self) -> None:
        while not self._over.wait(_EVERY_SECONDS):
            self._look()

    def _look(self) -> None:
        with suppress(psutil.Error):
            for child in self._daemon.children():
                with suppress(psutil.Error):
                    if {_WORKER, "serve"} <= set(child.cmdline()):
                        self.bytes = max(self.bytes, child.memory_info().rss, _highest(child.pid))


def _highest(pid: int) -> int:
    """Linux remembers a peak that came between two looks."""
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) * 1024
    return 0
