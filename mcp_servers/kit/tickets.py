"""Evidence about an effect that cannot be read back, such as a mail or a command.

The gate issues a ticket before the part starts. The server uses it up just before the point of no
return, and notes the receipt right after. So an unused ticket proves that nothing happened, and a
note proves what did. A file that is lost, or found no room, only leaves the outcome unknown.
"""

from collections.abc import Callable, Container
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

from capabilities.changes import Part, Receipt
from mcp_servers.kit import disk

# These connect and sign in first, and call `use` themselves.
_USED_LATE = ("send", "invite")
_NOT_BEGUN = "It was interrupted before it began, so nothing was done. Ask for it again."

_held: ContextVar[Path | None] = ContextVar("ticket", default=None)


class Tickets:
    """The gate's side."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, change: str, position: int) -> Path:
        return self._folder / f"{change}-{position}"

    def issue(self, change: str, position: int) -> None:
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True, mode=0o700)
            self.path(change, position).touch()

    def discard(self, change: str) -> None:
        for file in self._folder.glob(f"{change}-*"):
            file.unlink(missing_ok=True)

    def keep_only(self, changes: Container[str]) -> None:
        for file in self._folder.glob("*"):
            if file.name.partition("-")[0] not in changes:
                file.unlink(missing_ok=True)


def hold(ticket: Path | None) -> None:
    """Each request runs in a context of its own, so the ticket is held for this one only."""
    _held.set(ticket)


def applying(ticket: Path | None, part: Part, apply: Callable[[], Receipt]) -> Receipt:
    hold(ticket)
    if part.action not in _USED_LATE:
        use()
    receipt = apply()
    if receipt.status != "unknown":
        note(receipt)
    return receipt


def checking(ticket: Path | None, check: Callable[[], Receipt]) -> Receipt:
    """The server looks in any case, as it also clears away what the interruption left."""
    hold(ticket)
    found = check()
    if ticket and ticket.exists():
        return noted() or Receipt(status="failed", text=_NOT_BEGUN)
    return (noted() or found) if found.status == "unknown" else found


def use() -> None:
    if ticket := _held.get():
        with suppress(FileNotFoundError), disk.parent(ticket.resolve()) as folder:
            ticket.unlink()
            disk.flush(folder)


def note(receipt: Receipt) -> None:
    if ticket := _held.get():
        with suppress(OSError):
            draft = ticket.with_suffix(".draft")
            draft.write_text(receipt.model_dump_json(), "utf-8")
            draft.replace(ticket.with_suffix(".receipt"))


def noted() -> Receipt | None:
    if ticket := _held.get():
        with suppress(OSError, ValueError):
            return Receipt.model_validate_json(ticket.with_suffix(".receipt").read_bytes())
    return None
