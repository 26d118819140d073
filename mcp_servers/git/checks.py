"""Runs one of the repo's commands in the sandbox, on a throwaway copy of a commit."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from mcp_servers.git import running
from mcp_servers.git.project import Project
from mcp_servers.git.work import Outcome
from mcp_servers.kit import paths, sandbox
from mcp_servers.kit.sandbox.run import limited, run
from mcp_servers.kit.sandbox.view import View
from mcp_servers.kit.tools import Call

_COPYING = (
    'cd "$1" && git init -q . && git fetch -q --depth=1 "file://$2" "$3" && '
    "git checkout -q FETCH_HEAD"
)
_FIRST_CHARACTERS, _LAST_CHARACTERS, _LAST_LINES = 2000, 6000, 8


def ran(project: Project, call: Call, commit: str, tree: str, name: str) -> tuple[Outcome, str]:
    """With what it printed."""
    source, limits = project.source, project.setup.shell
    command, tools = getattr(source, name), tuple(filter(paths.is_resolved, source.tools))
    with _copy(project, commit) as folder:
        # Shown where the checkout is, an editable install or a node_modules there fits the copy.
        stands_in = sys.platform == "linux"
        view = View(
            cwd=source.path if stands_in else folder,
            scratch="",
            readable=tuple(filter(os.path.exists, tools)),
            writable=(folder,) * (not stands_in),
            hidden=call.scope.hidden,
            stand_in=folder if stands_in else None,
            settings=project.folder.parent / "etc",
            scratch_bytes=limits.memory_bytes // 2,
        )
        began = time.monotonic()
        with running.confined(view, project.setup.zone, tools) as box:
            done = run(
                [*box.line, *limited(["/bin/sh", "-c", "--", command], limits, own_users=True)],
                call,
                cwd=folder,
                env=box.env | {"CI": "true"},
                seconds=source.seconds,
                limits=limits,
                writes_to=folder,
                inherited=box.inherited,
            )
        seconds = round(time.monotonic() - began, 1)
    output = "\n".join(filter(None, (done.output.rstrip(), done.stopped)))
    outcome = Outcome(
        tree=tree,
        command=command,
        exit_code=done.exit_code,
        passed=done.began and not (done.exit_code or done.stopped),
        seconds=seconds,
        ending="\n".join(output[-1000:].splitlines()[-_LAST_LINES:]),
    )
    if len(output) > _FIRST_CHARACTERS + _LAST_CHARACTERS:
        output = f"{output[:_FIRST_CHARACTERS]}\n[…]\n{output[-_LAST_CHARACTERS:]}"
    return outcome, output


@contextmanager
def _copy(project: Project, commit: str) -> Iterator[str]:
    with sandbox.scratch(own_tmp=False) as folder:
        view = View(folder, "", readable=(project.clone,), writable=(folder,))
        with running.confined(view, project.setup.zone) as box:
            line = [*box.line, "/bin/sh", "-c", _COPYING, "sh", folder, project.clone, commit]
            running.run(line, box.env, inherited=box.inherited).checked()
        yield folder
