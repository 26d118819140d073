"""The daemon's side of the embedded model: starts its worker, and lets it go when idle."""

import asyncio
import hashlib
import json
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from assistant.config import ModelConfig
from assistant.models.embedded import room
from assistant.models.planner import Planner, lesson
from assistant.models.protocol import Completion, OnProgress, OnText, Prompt, Turn
from assistant.supervisor.process import child_environment
from capabilities.errors import EquerryError
from capabilities.text import size
from mcp_servers.kit import lifeline

IDLE_SECONDS = 600
# The worker is also replaced when the machine has less than this left.
MIN_FREE_BYTES = 700_000_000
# Between jobs it is replaced early, unless there is room for a job of this many tokens.
_JOB_TOKENS = 2500
# How often a working engine is looked at, and how far below its ceiling it is then stopped.
_WATCH_SECONDS, _MARGIN_BYTES = 0.02, 100_000_000

Process = asyncio.subprocess.Process


class Embedded:
    def __init__(self, config: ModelConfig, models: Path, on_progress: OnProgress) -> None:
        self._config = config
        self._on_progress = on_progress
        tag = hashlib.sha256(config.model.encode()).hexdigest()[:8]
        self._folder = models / f"{Path(config.model).name}-{tag}-q4k"
        self._worker: Process | None = None
        self._dismissed: Process | None = None
        self._allowance = room.Allowance(0, 0)
        self._busy = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None
        self._renewing: asyncio.Task[None] | None = None

    async def probe(self) -> str:
        """Downloads and quantises the model if that has not been done."""
        if find_spec("mistralrs") is None:
            raise EquerryError(
                "unavailable",
                "The embedded engine has no build for this machine. Use --provider ollama.",
            )
        if not self._folder.exists():
            worker = await self._spawn("prepare")
            try:
                await self._listen(worker, lambda _: None)
            finally:
                await lifeline.end(worker)
        stored = sum(file.stat().st_size for file in self._folder.glob("*.uqff"))
        if self._worker is None:
            room.need_memory(self._config.model, room.to_run(stored))
        return f"{size(stored)} in {self._folder}"

    async def calls_tools(self) -> bool:
        return False

    async def turn(self, prompt: Prompt, on_text: OnText) -> Turn:
        turn = await Planner(self, self._config.window).turn(prompt, on_text)
        # Between jobs is the time to do it, as nobody is waiting then.
        if not (turn.calls or prompt.plain or self._busy.locked()) and self._full(_JOB_TOKENS):
            self._dismiss()
            self._renewing = asyncio.create_task(self._warm(lesson.prefix(prompt.tools)[:-1]))
        return turn

    async def _warm(self, opening: list[dict[str, str]]) -> None:
        with suppress(EquerryError):
            await self.complete(opening, None, 1, lambda _: None)

    async def complete(
        self,
        messages: list[dict[str, str]],
        schema: dict[str, Any] | None,
        max_tokens: int,
        on_text: OnText,
    ) -> Completion:
        pieces: list[str] = []

        def collect(piece: str) -> None:
            pieces.append(piece)
            on_text(piece)

        async with self._busy:
            if self._full(lesson.size(messages) + max_tokens):
                self._dismiss()
            worker = await self._ready()
            assert worker.stdin
            request = {"messages": messages, "schema": schema, "max_tokens": max_tokens}
            worker.stdin.write(json.dumps(request).encode() + b"\n")
            watching = asyncio.create_task(self._watch())
            try:
                done = await self._listen(worker, collect)
            except BaseException:
                # Cancelled or broken: ending the process is the only way to stop the engine.
                self._dismiss()
                if watching.done():
                    raise watching.result() from None
                raise
            finally:
                watching.cancel()
            self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._dismiss)
        return Completion("".join(pieces), **done)

    async def close(self) -> None:
        if self._renewing:
            self._renewing.cancel()
        self._dismiss()
        if self._dismissed:
            await self._dismissed.wait()

    def _dismiss(self) -> None:
        if self._worker:
            self._dismissed, self._worker = self._worker, None
            with suppress(ProcessLookupError):
                self._dismissed.kill()

    async def _ready(self) -> Process:
        if self._idle:
            self._idle.cancel()
        if self._worker is None or self._worker.returncode is not None:
            if not self._folder.exists():
                raise EquerryError(
                    "not_found",
                    f"{self._config.model} is no longer in {self._folder.parent}. Run `equerry "
                    "add model …` for it again.",
                )
            if self._dismissed:
                # Its memory must be free before the next one checks for room.
                await self._dismissed.wait()
            self._on_progress("Loading the model; its first answer can take a minute", 0, 0)
            self._allowance = room.Allowance.of(self._folder, self._config.window)
            self._worker = await self._spawn("serve")
        return self._worker

    def _held(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self._worker.pid).memory_info().rss if self._worker else 0
        return 0

    def _full(self, tokens: int) -> bool:
        """Whether this many more tokens could take the worker over its ceiling."""
        needed = self._held() + self._allowance.for_request(tokens) + _MARGIN_BYTES
        short = needed > self._allowance.ceiling or room.free_memory() < MIN_FREE_BYTES
        return short and self._worker is not None

    async def _watch(self) -> EquerryError:
        """Stops a worker that outgrows the forecast."""
        while self._held() < self._allowance.ceiling - _MARGIN_BYTES:
            await asyncio.sleep(_WATCH_SECONDS)
        self._dismiss()
        return EquerryError(
            "too_large",
            f"{self._config.model} was stopped at its ceiling of {size(self._allowance.ceiling)} "
            "of memory. Ask something shorter, or serve the model with Ollama.",
        )

    async def _spawn(self, task: str) -> Process:
        env = child_environment("HF_", "RAYON_NUM_THREADS", "XDG_CACHE_HOME", "REQUESTS_CA_BUNDLE")
        env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "RUST_LOG": "warn"}
        return await lifeline.spawn(
            "assistant.models.embedded.worker", task, self._config.model, str(self._folder), env=env
        )

    async def _listen(self, worker: Process, on_text: OnText) -> Any:
        assert worker.stdout
        async for line in worker.stdout:
            message = json.loads(line)
            if "error" in message:
                raise EquerryError.from_json(message["error"])
            if "done" in message:
                return message["done"]
            if "progress" in message:
                self._on_progress(*message["progress"])
            else:
                on_text(message["text"])
        raise EquerryError(
            "unavailable",
            "The embedded model's process died, perhaps for lack of memory. Close some programs "
            "and try again, or use Ollama or a cloud model.",
        )
