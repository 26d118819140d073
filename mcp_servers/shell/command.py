"""A command, with all that its approval covers."""

import os
from itertools import chain, product
from typing import Literal

from capabilities.errors import EquerryError
from capabilities.grants import Scope
from capabilities.records import Record
from capabilities.text import one_line
from mcp_servers.kit import paths

# How a command meets the folders: on overlays, as they are, or with no sandbox at all.
Way = Literal["overlay", "direct", "bare"]


class Command(Record):
    command: str
    python: bool = False
    cwd: str
    network: bool
    seconds: int
    writable: tuple[str, ...]
    way: Way = "direct"

    @property
    def argv(self) -> list[str]:
        return (
            ["python3", "-c", self.command]
            if self.python
            else ["/bin/sh", "-c", "--", self.command]
        )

    @property
    def summary(self) -> str:
        return f"Run{' Python' * self.python}: {one_line(self.command, 200)}"


def require_confinable(scope: Scope) -> None:
    """For a machine with no sandbox, where nothing can be hidden from a command."""
    if scope.withholds:
        raise EquerryError(
            "denied",
            "There is no sandbox to keep local-only sources from a command. Use a local model.",
        )


def writable(scope: Scope) -> tuple[str, ...]:
    """The folders that are open both to commands and to writing."""
    shell, files = (
        Scope(read=roots, hidden=scope.hidden) for roots in (scope.change, scope.writable)
    )
    pairs = chain(product(scope.change, [files]), product(scope.writable, [shell]))
    both = {root for root, other in pairs if paths.roots_of(other, "read", root)}
    return tuple(sorted(filter(os.path.isdir, both)))
