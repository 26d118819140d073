"""What changes to many messages share: their preview, the check before, and the receipt."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from capabilities.changes import Change, Outcome, Part, Receipt
from capabilities.errors import EquerryError
from capabilities.facts import Item
from capabilities.records import Record
from capabilities.text import count
from mcp_servers.kit import parts, room
from mcp_servers.kit.headers import Headers
from mcp_servers.kit.index import short_id
from mcp_servers.mail.index import messages
from mcp_servers.mail.index.messages import Copy
from mcp_servers.mail.index.sync import Sync
from mcp_servers.mail.store.base import Silent, Throttled

LISTED = 500
_RETRY_SECONDS = (0.5, 2)
_PATIENCE_SECONDS = 30


class Entry(Record):
    """One message in a change, with the words that show it to the owner."""

    id: str
    sender: str
    label: str


E = TypeVar("E", bound=Entry)


def target(entries: Sequence[Entry]) -> str:
    return entries[0].id if len(entries) == 1 else short_id("mails-", *(e.id for e in entries))


def named(entries: Sequence[Entry]) -> str:
    return entries[0].label if len(entries) == 1 else count(len(entries), "mail")


def preview(heading: str, entries: Sequence[E], detail: Callable[[E], str]) -> str:
    lines = [heading, *(f"  {entry.label}{detail(entry)}" for entry in entries[:LISTED])]
    rest = Counter(entry.sender for entry in entries[LISTED:])
    lines += [f"  and {number:,} more from {sender}" for sender, number in rest.most_common()]
    return "\n".join(lines)


def items(entries: Sequence[E], detail: Callable[[E], str]) -> tuple[Item, ...]:
    return tuple(Item(key=entry.id, label=entry.label + detail(entry)) for entry in entries)


def approved(part: Part, name: str, form: type[E]) -> list[E]:
    """The entries under `name` in the payload, less those that the owner left out."""
    entries = [form.model_validate(entry) for entry in part.payload[name]]
    only = set(part.payload.get("only", (entry.id for entry in entries)))
    return [entry for entry in entries if entry.id in only]


def by_folder(copies: Iterable[Copy]) -> dict[str, list[str]]:
    keys = defaultdict(list)
    for copy in copies:
        keys[copy.folder].append(copy.key)
    return keys


def confirmed(sync: Sync, wanted: dict[str, list[Copy]]) -> set[str]:
    """The ids whose copies still have their Message-ID. Some servers reuse UIDs."""
    wanted = {id: [copy for copy in copies if copy.role != "view"] for id, copies in wanted.items()}
    keys = by_folder(copy for copies in wanted.values() for copy in copies)
    found = {
        (folder, key): Headers(parts.tree(head).fields, None).message_id()
        for folder, some in keys.items()
        for key, head in sync.store.heads(folder, some).items()
    }
    known = messages.message_ids(sync.mailbox, wanted)
    told = {id: [(c.folder, found.get(c[:2])) for c in copies] for id, copies in wanted.items()}
    for folder in {f for id in known for f, now in told[id] if now and known[id] not in ("", now)}:
        sync.mailbox.forget(folder)
    return {
        id
        for id in known
        if all(now is not None and (not now or known[id] in ("", now)) for _, now in told[id])
    }


class Attempt:
    """Runs the steps that change the store, after which nothing may claim that nothing changed."""

    def __init__(self) -> None:
        self.error: EquerryError | None = None
        self.unclear = False

    def act(self, steps: Callable[[], object]) -> None:
        try:
            steps()
        except EquerryError as error:
            self.error = self.error or error

    def read_back(self, look: Callable[[], object]) -> None:
        for pause in (*_RETRY_SECONDS, None):
            try:
                look()
                return
            except room.DiskFull:
                # The gate checks once there is room.
                raise
            except EquerryError as error:
                asked = error.seconds if isinstance(error, Throttled) else 0
                if pause is None or asked > _PATIENCE_SECONDS:
                    self.error, self.unclear = self.error or error, True
                    return
                time.sleep(max(pause, asked))

    def receipt(
        self, did: str, done: int, total: int, back: Change | None, *, stale: int
    ) -> Receipt:
        """`did` says what happened to `done` of the targets; `stale` of them had moved on."""
        cause = f" {self.error.message}" if self.error else ""
        if self.unclear or (done < total and isinstance(self.error, Silent)):
            return Receipt(status="unknown", text=f"The outcome could not be read back.{cause}")
        if done == total:
            return Receipt(status="done", text=did, inverse=back)
        status: Outcome = "partial" if back else "stale" if stale == total else "failed"
        said = [did if done else "Not done." if back else "Nothing was changed."]
        if stale:
            said.append(f"{stale:,} had changed since the preview; look, and ask again.")
        if total - done - stale:
            said.append(f"{total - done - stale:,} did not take.{cause or ' Ask again.'}")
        return Receipt(status=status, text=" ".join(said), inverse=back)
