"""Holds a part to the mail folders or calendars that a narrow grant names."""

from collections.abc import Iterable, Iterator
from typing import Any

from capabilities.changes import Change, Part
from capabilities.errors import EquerryError
from capabilities.grants import Access, Scope, require

# In a part's payload: by account, the folders of the mail that it acts on or draws on.
_FOLDERS = "mail_folders"


def needing(change: Change, account: str, folders: Iterable[str]) -> Change:
    """The change, marked so that it lapses with the grant on any of these folders."""
    mark = {_FOLDERS: {account: sorted(set(folders))}}
    parts = tuple(part.model_copy(update={"payload": part.payload | mark}) for part in change.parts)
    return change.model_copy(update={"parts": parts})


def shifted(part: Part) -> Iterator[set[str]]:
    """For each mail that a part moves, the folders that it leaves or enters."""
    for move in part.payload["moves"] if part.action == "file" else ():
        before, after = move["before"], move["after"]
        yield {name for name in (*before, *after) if before.count(name) != after.count(name)}


def require_mail(scope: Scope, part: Part) -> None:
    """`scope` is that of the mail server, though the part may be another's."""
    access: Access = "change" if part.server == "mail" else "read"
    for account, folders in part.payload.get(_FOLDERS, {}).items():
        require(scope, "mail", access, [account])
        if not all(scope.reaches(access, account, folder) for folder in folders):
            raise beyond(account, "mail")
    granted = scope.sections("change", part.sources[0])
    if part.server != "mail" or granted is None:
        return
    # An undo has no mark. Its other end may be the trash, which only the server can tell.
    if part.action == "folder" or any(ends.isdisjoint(granted) for ends in shifted(part)):
        raise beyond(part.sources[0], "mail")


def require_calendars(scope: Scope, part: Part) -> None:
    writes: list[dict[str, Any]] = part.payload.get("writes") or [
        {"account": part.sources[0], "calendar": part.payload.get("url", "").rstrip("/") + "/"}
    ]
    for write in writes:
        if not scope.reaches("change", write["account"], write["calendar"]):
            raise beyond(write["account"], "calendar")


def beyond(account: str, server: str) -> EquerryError:
    """It names no folder or calendar, since the caller may not know of that."""
    kind = "folder" if server == "mail" else "calendar"
    return EquerryError(
        "denied",
        f"This needs a {kind} of {account} that is not granted for it. The owner can grant more "
        f"with `equerry grant CLIENT {server} --write --scope …`.",
    )
