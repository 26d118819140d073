"""What programs write only to be quicker next time, which is no change."""

import re
from collections.abc import Container
from pathlib import Path

from mcp_servers.kit import plans
from mcp_servers.kit.plans import Step
from mcp_servers.kit.plans.steps import is_folder

_TOOLS = re.compile(r"/(?:\.(?:pytest|mypy|ruff)_cache|\.hypothesis|node_modules/\.cache)(?=/|\Z)")
_BYTECODE = re.compile(r"/__pycache__(?:/[^/]+\.pyc)?\Z")


def without(steps: list[Step], refreshed: Container[str]) -> list[Step]:
    """Clearing or moving a cache is a change like any other. `refreshed` files say nothing new."""
    moved = plans.renames(steps)
    in_use = {_home(step.path) for step in steps if step.writes and step.path not in moved}

    def is_cache(step: Step) -> bool:
        if step.path in moved or step.path in origins or step.in_place:
            return False
        if home := _home(step.path):
            return bool(step.after) or home in in_use
        return step.path in refreshed or bool(step.after and _BYTECODE.search(step.path))

    origins = set(moved.values())
    real = {step.path for step in steps if not is_cache(step)}
    holding = {str(above) for path in real for above in Path(path).parents}
    return [s for s in steps if s.path in real or (is_folder(s.after) and s.path in holding)]


def _home(path: str) -> str | None:
    found = _TOOLS.search(path)
    return path[: found.end()] if found else None
