"""Finds the source that a call means."""

from collections.abc import Sequence

from capabilities.errors import EquerryError
from capabilities.text import one_line, some


def chosen(kind: str, name: str | None, among: Sequence[str]) -> str:
    """The name may be left out if there is only one."""
    found = [each for each in among if not name or each.lower() == name.strip().lower()]
    found = [each for each in found if each == name] or found
    if len(found) == 1:
        return found[0]
    if found:
        raise EquerryError("ambiguous", f"Say which {kind}: {some(found, 30)}.")
    raise EquerryError(
        "not_found", f"No {kind} is named {one_line(name or '', 80)}. Use {some(among, 30)}."
    )
