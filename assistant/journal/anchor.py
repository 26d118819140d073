"""The newest link of the chain, kept outside the journal: a chain with its end cut off is whole."""

import os
from contextlib import suppress
from pathlib import Path


class Anchor:
    """Written after each commit and never synced, so a power cut leaves it behind, not ahead."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.seq, self.chain = 0, b""
        with suppress(OSError, ValueError):
            seq, chain = path.read_text().split()
            self.seq, self.chain = int(seq[-18:]), bytes.fromhex(chain)

    def move(self, seq: int, chain: bytes) -> None:
        self.seq, self.chain = seq, chain
        # The event is safe already, and a full disk must not make it look lost.
        with suppress(OSError):
            file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                # Always the same length, so that one write replaces it all.
                os.write(file, f"{seq:018} {chain.hex()}\n".encode())
            finally:
                os.close(file)
