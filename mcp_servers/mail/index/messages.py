"""Looks up messages in an index: their copies, their thread, and what a search asks for."""

import json
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from mcp_servers.kit import words
from mcp_servers.kit.index import Filter
from mcp_servers.mail.index.mailbox import Mailbox, ref_of
from mcp_servers.mail.store.base import FLAGGED, SEEN
from mcp_servers.mail.store.roles import Role


class Copy(NamedTuple):
    folder: str
    key: str
    flags: int
    role: Role | None

    @property
    def is_real(self) -> bool:
        """False in a folder that only shows the mail of others."""
        return self.role not in ("all", "view")


def copies(mailbox: Mailbox, ids: Iterable[str]) -> dict[str, list[Copy]]:
    """The copies of each message, the latest to arrive in its folder first."""
    found: dict[str, list[Copy]] = {id: [] for id in ids}
    rows = mailbox.index.rows(
        "SELECT items.id, folder, places.key, flags, role FROM json_each(?) "
        "CROSS JOIN items ON items.id = value CROSS JOIN places ON item = number "
        "CROSS JOIN folders ON name = folder ORDER BY serial DESC",
        [json.dumps(list(found))],
    )
    for id, *copy in rows:
        found[id].append(Copy(*copy))
    return found


def homes(copies: Collection[Copy]) -> list[str]:
    """A folder that only repeats others is named if there is no other."""
    real = [copy for copy in copies if copy.is_real]
    return sorted({copy.folder for copy in real or copies})


def message_ids(mailbox: Mailbox, ids: Iterable[str]) -> dict[str, str]:
    rows = mailbox.index.rows(
        "SELECT items.id, coalesce(json_extract(fields, '$.message_id'), '') FROM json_each(?) "
        "CROSS JOIN items ON items.id = value",
        [json.dumps(list(ids))],
    )
    return dict(rows)


def headings(mailbox: Mailbox, ids: Iterable[str]) -> list[tuple[str, str, str, float]]:
    """The id, subject, sender and date of each message."""
    return mailbox.index.rows(
        "SELECT items.id, json_extract(fields, '$.subject'), iif(address = '', name, address), "
        "date FROM json_each(?) CROSS JOIN items ON items.id = value "
        "CROSS JOIN mails ON item = number CROSS JOIN people ON person = sender",
        [json.dumps(list(ids))],
    )


def thread(mailbox: Mailbox, number: int) -> Filter:
    ((thread,),) = mailbox.index.rows("SELECT max(thread) FROM mails WHERE item = ?", [number])
    return Filter("number IN (SELECT item FROM mails WHERE thread = ?)", (thread,))


def with_message_id(mailbox: Mailbox, message_id: str, folder: str) -> list[str]:
    rows = mailbox.index.rows(
        "SELECT id FROM threads JOIN mails USING (thread) JOIN items ON number = item "
        "WHERE ref = ? AND json_extract(fields, '$.message_id') = ? "
        "AND EXISTS (SELECT 1 FROM places WHERE item = number AND folder = ?)",
        (ref_of(message_id), message_id, folder),
    )
    return [id for (id,) in rows]


def named(person: str) -> Filter:
    """A condition on `people`: a whole address, or else the starts of words in a name or address.

    A part from the middle counts only if no word starts so: given a Kim, "kim" is not Joakim.
    """
    if address := re.search(r"(?<![^\s<])[^\s<>@]+@[^\s<>@]+\.\w+", person):
        return Filter("address = ?", (address[0].lower(),))
    where = Filter()
    for word in re.findall(r"[^\s<>\",]+", words.fold(person))[:10] or [person]:
        pattern = "*" + "[^a-z]" * word[0].isalpha() + re.sub(r"([*?[])", r"[\1]", word) + "*"
        where &= Filter(
            "instr(folded, ?) AND (' ' || folded GLOB ? OR "
            "NOT EXISTS (SELECT 1 FROM people WHERE ' ' || folded GLOB ?))",
            (word, pattern, pattern),
        )
    return where


def between(sender: str, recipient: str) -> Filter:
    where = Filter()
    for person, column in ((sender, "mails WHERE sender"), (recipient, "recipients WHERE person")):
        if person.strip():
            who = named(person)
            people = f"SELECT person FROM people WHERE {who.sql}"
            where &= Filter(f"number IN (SELECT item FROM {column} IN ({people}))", who.values)
    return where


def placed(folders: Collection[str] | None, unread: bool | None, flagged: bool | None) -> Filter:
    inside = Filter("item IS NOT NULL")
    if folders is not None:
        inside &= Filter("folder IN (SELECT value FROM json_each(?))", (json.dumps(list(folders)),))
    where = Filter() if folders is None else _having(inside, True)
    for wanted, sql in ((unread, f"NOT flags & {SEEN}"), (flagged, f"flags & {FLAGGED}")):
        if wanted is not None:
            where &= _having(inside & Filter(sql), wanted)
    return where


def archived() -> Filter:
    """Where folders are labels, mail that was received and has left the inbox."""
    roles = "SELECT name FROM folders WHERE role IN ('inbox', 'sent', 'drafts')"
    return _having(Filter(f"item IS NOT NULL AND folder IN ({roles})"), False)


def attached(wanted: bool | None) -> Filter:
    if wanted is None:
        return Filter()
    return Filter("number IN (SELECT item FROM mails WHERE attached = ?)", (wanted,))


def _having(copy: Filter, wanted: bool) -> Filter:
    operator = "IN" if wanted else "NOT IN"
    return Filter(f"number {operator} (SELECT item FROM places WHERE {copy.sql})", copy.values)
