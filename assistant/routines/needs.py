"""What a step would have to be allowed in advance, to do its work with nobody there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from assistant.routines.filters import as_list
from capabilities.origins import spotting
from capabilities.standing import CARRIES, FOR_GOOD


@dataclass(frozen=True)
class Need:
    """The routine's grants say over which sources and folders."""

    tool: str
    # The server and the action of each part of its changes, such as "mail file".
    actions: tuple[str, ...]
    # The mail folders that it moves to, or the named commands that it runs. With none, any.
    places: tuple[str, ...] = ()
    recipients: tuple[str, ...] = ()
    # Whom else it may name, by the kind of their origin: "listed" are those given to `Run.name`.
    people: tuple[str, ...] = ()
    powers: tuple[str, ...] = ()
    per_day: int = 100


# Whatever deletes, invites, or runs a command that is not named has no entry, and always asks.
_USUAL = {
    need.tool: need
    for need in (
        Need("files_move", ("files move",)),
        Need("files_rename", ("files move",)),
        Need("files_write", ("files write",)),
        Need("files_edit", ("files write",)),
        Need("mail_save_attachment", ("files write",)),
        Need("mail_move", ("mail file",)),
        Need("mail_archive", ("mail file",)),
        Need("mail_mark_read", ("mail mark",)),
        Need("mail_flag", ("mail mark",)),
        Need("mail_draft", ("mail draft",), people=("own", "typed", "written", "answered")),
        Need("mail_send", ("mail send",), powers=(FOR_GOOD,), per_day=10),
        Need("shell_named", ("shell named",), powers=(FOR_GOOD,), per_day=10),
    )
}


def of_call(tool: str, fixed: Mapping[str, Any]) -> list[Need]:
    """`fixed` has the arguments that are the same at each run, and None for the others."""
    if not (need := _USUAL.get(tool)):
        return []
    if fixed.keys() & {"attachments"}:
        need = replace(need, powers=(*need.powers, CARRIES))
    if tool == "mail_send":
        named = as_list(fixed.get("to")) + as_list(fixed.get("cc"))
        found = tuple(sorted(spotting.addresses(" ".join(map(str, named)))))
        return [replace(need, recipients=found)] * bool(found)
    place = fixed.get({"shell_named": "name", "mail_move": "folder"}.get(tool, ""))
    if isinstance(place, str):
        making = ("mail folder",) * (fixed.get("create") is True)
        return [replace(need, actions=need.actions + making, places=(place,))]
    return [need] * (tool != "shell_named")
