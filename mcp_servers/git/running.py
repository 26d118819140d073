"""Runs git: as it is on a repository that only we write, and in the sandbox on any other."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import psutil

from capabilities.errors import EquerryError
from capabilities.text import one_line
from mcp_servers.kit import sandbox
from mcp_servers.kit.sandbox.view import View

MAX_BYTES = 20_000_000
SECONDS = 100

_SETTINGS = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.quotePath=false"),
    *("gc.auto=0", "maintenance.auto=false", "color.ui=false", "log.showSignature=false"),
)
GIT = ("git", "--no-pager", *(word for each in _SETTINGS for word in ("-c", each)))
# Whatever a repository or the owner has set up, a diff is git's own and hides no text.
PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")
UNCONFIGURED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_ALWAYS = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}


@dataclass(frozen=True)
class Done:
    code: int
    data: bytes
    complaint: str
    cut: bool = False

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")

    def checked(self, advice: str = "Check the repo, or what was asked.") -> str:
        if self.code and not self.cut:
            raise EquerryError(
                "not_found" if "revision" in self.complaint else "unavailable",
                f"git says: {self.complaint.rstrip('.')}. {advice}",
            )
        return self.text.rstrip("\n")


def run(
    line: Sequence[str],
    env: Mapping[str, str],
    *,
    given: bytes = b"",
    seconds: float = SECONDS,
    inherited: Sequence[int] = (),
) -> Done:
    """It stays in this process's group, so a push cannot outlive the server."""
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
        stdin.write(given)
        stdin.seek(0)
        try:
            process = subprocess.Popen(
                line,
                cwd="/",
                env={**env, **_ALWAYS},
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                pass_fds=inherited,
            )
        except FileNotFoundError:
            raise EquerryError("unavailable", "git is not installed. Install it.") from None
        except ValueError:
            raise EquerryError(
                "invalid_argument", "git takes no such character. Remove it."
            ) from None
        (timer := threading.Timer(seconds, _kill, [process.pid])).start()
        with process:
            assert process.stdout
            data = process.stdout.read(MAX_BYTES)
            if cut := len(data) == MAX_BYTES:
                _kill(process.pid)
        late = timer.finished.is_set()
        timer.cancel()
        stderr.seek(0)
        said = one_line(stderr.read(4000).decode(errors="replace"), 400)
    return Done(process.returncode, data, f"it took over {seconds:g} s" if late else said, cut)


@contextmanager
def confined(view: View, zone: str, tools: Sequence[str] = ()) -> Iterator["Confinement"]:
    with (
        sandbox.scratch() as scratch,
        sandbox.find("git server")(replace(view, scratch=scratch)) as (line, inherited),
    ):
        yield Confinement(line, inherited, sandbox.environment(tools, scratch, zone))


@dataclass(frozen=True)
class Confinement:
    # To put before a command.
    line: list[str]
    inherited: list[int]
    env: dict[str, str]


def _kill(pid: int) -> None:
    with suppress(psutil.Error):
        first = psutil.Process(pid)
        for process in [*first.children(recursive=True), first]:
            with suppress(psutil.Error):
                process.kill()
