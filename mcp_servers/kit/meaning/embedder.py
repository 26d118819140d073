"""Runs the worker while there is something to embed. Ending it gives all its memory back."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress

from mcp_servers.kit.meaning.model import Model

IDLE_SECONDS = 60.0
# The pauses after each failure in a row. The last one repeats.
BACK_OFF = (60.0, 600.0, 3600.0, 6 * 3600.0)

_QUIET = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "DO_NOT_TRACK": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}


class Embedder:
    def __init__(self, model: Model, environment: Mapping[str, str] = os.environ) -> None:
        self.model = model
        self._environment = environment
        self.fault: str | None = None
        self.loaded = False
        self._failures = 0
        self._retry_at = 0.0
        self._closed = False
        self._process: subprocess.Popen[bytes] | None = None
        self._waiting: deque[tuple[str, bool, Future[bytes | None]]] = deque()
        self._changed = threading.Condition()
        threading.Thread(target=self._serve, name="embedder", daemon=True).start()

    def pause(self) -> float:
        """The seconds until a model that failed is tried again."""
        return max(0.0, self._retry_at - time.monotonic())

    def embed(self, text: str, *, is_query: bool = False) -> Future[bytes | None]:
        """The vector: None after a fault, and empty for a query with no word the model knows."""
        vector: Future[bytes | None] = Future()
        text = text.encode(errors="replace").decode()
        with self._changed:
            if self._closed:
                vector.set_result(None)
            else:
                self._waiting.insert(
                    0 if is_query else len(self._waiting), (text, is_query, vector)
                )
                self._changed.notify()
        return vector

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
            if process := self._process:
                process.kill()

    def _serve(self) -> None:
        while True:
            with self._changed:
                patience = IDLE_SECONDS if self._process else None
                self._changed.wait_for(lambda: self._waiting or self._closed, patience)
                request = self._waiting.popleft() if self._waiting else None
                closed = self._closed
            if request:
                text, is_query, vector = request
                vector.set_result(None if closed or self.pause() else self._ask(text, is_query))
            else:
                self._unload()
                if closed:
                    return

    def _ask(self, text: str, is_query: bool) -> bytes | None:
        if self._process and self._process.poll() is not None:
            self._unload()
        try:
            process = self._process or self._start()
            assert process.stdin
            assert process.stdout
            # A worker that has gone may have left its reason.
            with suppress(BrokenPipeError):
                process.stdin.write(json.dumps([text, is_query]).encode() + b"\n")
                process.stdin.flush()
            answer = json.loads(process.stdout.readline())
        except (OSError, ValueError):
            answer = {"fault": "the model's process stopped"}
        if "vector" in answer:
            self.loaded, self.fault, self._failures = True, None, 0
            return bytes.fromhex(answer["vector"])
        self._unload()
        self._retry_at = time.monotonic() + BACK_OFF[min(self._failures, len(BACK_OFF) - 1)]
        self.fault, self._failures = answer["fault"], self._failures + 1
        return None

    def _start(self) -> subprocess.Popen[bytes]:
        module = f"{__package__}.worker"
        with self._changed:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, self.model.name, self.model.downloads],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**self._environment, **_QUIET},
            )
            if self._closed:
                self._process.kill()
            return self._process

    def _unload(self) -> None:
        process, self._process, self.loaded = self._process, None, False
        if process:
            process.kill()
            process.communicate()
