"""Keeps the start and the end of what a command prints, which is where the news usually is."""

from collections.abc import Callable

MAX_OUTPUT_BYTES = 40_000
# The most that is passed on at one time: of a flood, the latest lines.
_STREAMED_BYTES = 2000


class Output:
    def __init__(self, emit: Callable[[str], None]) -> None:
        self._emit = emit
        self._kept = self._waiting = b""
        self.length = 0
        self.began = False

    def add(self, chunk: bytes) -> None:
        # A zero comes just before the command; all before it is from the sandbox.
        if not self.began and b"\0" in chunk:
            self.began, self._kept, self.length = True, b"", 0
            chunk = chunk.partition(b"\0")[2]
        self.length += len(chunk)
        self._kept += chunk
        if len(self._kept) > MAX_OUTPUT_BYTES:
            self._kept = self._kept[: MAX_OUTPUT_BYTES // 2] + self._kept[-MAX_OUTPUT_BYTES // 2 :]
        if self.began:
            self._waiting += chunk
            if len(self._waiting) > _STREAMED_BYTES:
                tail = self._waiting[-_STREAMED_BYTES:]
                self._waiting = "…\n".encode() + tail[tail.find(b"\n", 0, -1) + 1 :]

    def stream(self, *, last: bool = False) -> None:
        """Pass on the whole lines that have come since the last time."""
        end = len(self._waiting) if last else self._waiting.rfind(b"\n") + 1
        lines, self._waiting = self._waiting[:end], self._waiting[end:]
        if lines:
            self._emit(lines.decode(errors="replace"))

    @property
    def text(self) -> str:
        half, dropped = MAX_OUTPUT_BYTES // 2, self.length - len(self._kept)
        gap = f"\n[{dropped:,} bytes left out. Filter the output to see them.]\n" * bool(dropped)
        return (self._kept[:half] + gap.encode() + self._kept[half:]).decode(errors="replace")
