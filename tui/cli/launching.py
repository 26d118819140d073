"""Settles how a server is started, so that the daemon starts it as this shell would."""

import os
import shutil
from collections.abc import Mapping, Sequence
from typing import Any

from capabilities.errors import EquerryError


def by_command(command: Sequence[str], env: Mapping[str, str], cwd: str) -> dict[str, Any]:
    path = env.get("PATH", os.environ.get("PATH", os.defpath))
    program = os.path.expanduser(command[0])
    found = shutil.which(os.path.join(cwd, program) if os.sep in program else program, path=path)
    if not found:
        hint = (
            "Give each argument by itself." if " " in program else "Install it, or give its path."
        )
        raise EquerryError("not_found", f"There is no program {program[:200]}. {hint}")
    # A link stays a link: a virtual environment's Python knows its place by that.
    line = [os.path.abspath(found), *command[1:]]
    # `npx` and its like find their interpreter on the PATH, which a service does not inherit.
    return {"command": line, "cwd": cwd, "env": {"PATH": path, **env}}


def variable(given: str) -> tuple[str, str]:
    name, equals, value = given.partition("=")
    if not name or not (equals or name in os.environ):
        raise EquerryError(
            "invalid_argument", f"{name or 'That'} is not set here. Export it, or give NAME=VALUE."
        )
    return name, value if equals else os.environ[name]


def header(given: str) -> tuple[str, str]:
    name, colon, value = given.partition(":")
    if not (colon and name.strip()):
        raise EquerryError("invalid_argument", "Write a header like 'X-Api-Key: VALUE'.")
    return name.strip(), value.strip()
