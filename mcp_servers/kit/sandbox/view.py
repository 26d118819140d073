"""What a command may see."""

import os
from dataclasses import dataclass
from pathlib import Path

from mcp_servers.kit import paths


@dataclass(frozen=True)
class Layer:
    """An overlay on one folder. `mask` hides paths; `upper`, if there is one, takes the writes."""

    root: str
    mask: Path
    upper: Path | None = None
    work: Path | None = None


@dataclass(frozen=True)
class View:
    """Besides system programs, a command sees only this. All paths are resolved."""

    cwd: str
    scratch: str
    readable: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    network: bool = False
    # With these, the folders are seen through overlays, and nothing is written to them.
    layers: tuple[Layer, ...] = ()
    # On Linux, a writable folder to show at `cwd`, in place of what is there.
    stand_in: str | None = None
    # On Linux, a folder of files to show in /etc.
    settings: Path | None = None
    scratch_bytes: int = 1_000_000_000

    @property
    def folders(self) -> list[str]:
        return [root for root in paths.outermost(self.readable) if os.path.isdir(root)]
