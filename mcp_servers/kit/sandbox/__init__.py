"""The one interface to each platform's sandbox."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from capabilities.errors import EquerryError
from mcp_servers.kit import trees
from mcp_servers.kit.sandbox import bubblewrap, seatbelt
from mcp_servers.kit.sandbox.view import View

# Gives the arguments to put before a command so that it runs confined to the view, and the
# descriptors that it must inherit.
Sandbox = Callable[[View], AbstractContextManager[tuple[list[str], list[int]]]]

_PATH = "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin:/usr/sbin:/sbin"

_found: list[Sandbox] = []


@contextmanager
def scratch(*, own_tmp: bool = sys.platform == "linux") -> Iterator[str]:
    """A folder for one command's temporary files. In bubblewrap it has a /tmp of its own."""
    if own_tmp:
        yield "/tmp"
        return
    folder = Path(tempfile.mkdtemp(prefix="equerry-command-")).resolve()
    try:
        yield str(folder)
    finally:
        trees.erase(folder)


def environment(tools: Sequence[str], scratch: str, zone: str) -> dict[str, str]:
    """All that a command is given. `tools` are folders of programs, or with a `bin`."""

    def programs(root: str) -> str:
        return next(filter(os.path.isdir, (f"{root}/bin", f"{root}/.bin")), root)

    path = ":".join([*map(programs, tools), _PATH])
    return {"PATH": path, "HOME": scratch, "TMPDIR": scratch, "LANG": "C.UTF-8", "TZ": zone}


def find(server: str = "shell") -> Sandbox:
    """This platform's sandbox, once it has been seen to work."""
    if not _found:
        module = seatbelt if sys.platform == "darwin" else bubblewrap
        fault = "there is no sandbox"
        if shutil.which(module.PROGRAM):
            with scratch() as folder:
                fault = trial(module.confined, View("/", folder), "true")
        if fault:
            without = " Or, if you accept the risk, run `equerry shell --without-sandbox`."
            raise EquerryError(
                "unavailable",
                f"The {server} is off: {fault}. {module.HOW_TO_GET}{without * (server == 'shell')}",
            )
        _found.append(module.confined)
    return _found[0]


def trial(sandbox: Sandbox, view: View, command: str) -> str:
    """What went wrong, if anything."""
    with sandbox(view) as (line, inherited):
        done = subprocess.run(
            [*line, "/bin/sh", "-c", command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            pass_fds=inherited,
            text=True,
            timeout=60,
            check=False,
        )
    return f"the sandbox does not start ({done.stderr.strip()[:200]})" * bool(done.returncode)
