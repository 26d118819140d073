"""What an index lacks: mail that is still to be read, and mail that cannot be."""

import math
from datetime import datetime

from capabilities.text import count, one_line
from capabilities.wire import Progress
from mcp_servers.kit import dates
from mcp_servers.mail.index.mailbox import PENDING, Mailbox
from mcp_servers.mail.index.sync import Sync

_NAMED = 3


def progress(mailbox: Mailbox) -> Progress:
    done = mailbox.index.count()
    return Progress(done=done, total=done + _waiting(mailbox))


def unread_part(sync: Sync, mailbox: Mailbox) -> str | None:
    """`mailbox` has the folders to speak of."""
    if not (waiting := _waiting(mailbox)):
        return None
    frontier = {name: at for name, at in dict(sync.frontier).items() if mailbox.has(name)}
    newest = max(frontier.values(), default=math.inf)
    where = f" in {_some([one_line(name, 60) for name in frontier])}" if frontier else ""
    if 0 < newest < math.inf:
        where += (
            f", mostly from before {dates.day_words(datetime.fromtimestamp(newest, sync.zone))}"
        )
    return (
        f"{sync.mailbox.name} is still being indexed. Not searched yet: "
        f"{count(waiting, 'message')}{where}."
    )


def faults(mailbox: Mailbox) -> str | None:
    rows = mailbox.index.rows("SELECT name, fault FROM folders WHERE fault IS NOT NULL")
    said = [f"The folder {one_line(name, 60)} cannot be read: {fault}" for name, fault in rows]
    rows = mailbox.index.rows(
        "SELECT folder, key, fault, (SELECT id FROM items WHERE number = item) FROM places "
        "WHERE fault IS NOT NULL"
    )
    if rows:
        which = [
            f"{id or one_line(key if '/' in key else 'UID ' + key.partition('.')[2], 80)} "
            f"in {one_line(folder, 60)} ({fault})"
            for folder, key, fault, id in rows
        ]
        said.insert(0, f"{count(len(rows), 'message')} could not be read: {_some(which)}.")
    return " ".join(said[: _NAMED + 1]) or None


def _waiting(mailbox: Mailbox) -> int:
    sql = f"SELECT count(*) - count(twin) + count(DISTINCT twin) FROM places WHERE {PENDING}"
    return int(mailbox.index.rows(sql)[0][0])


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
