"""The mail that the owner wrote, and to whom."""

import json
import re

from capabilities.origins import spotting
from mcp_servers.kit import words
from mcp_servers.mail.index.mailbox import Mailbox
from mcp_servers.mail.index.people import Own

# Someone else's mail can end up in Sent too.
_WRITTEN = """SELECT item FROM places CROSS JOIN mails USING (item)
    WHERE folder IN (SELECT name FROM folders WHERE role = 'sent') AND NOT automated
    AND +sender IN (SELECT value FROM json_each(:own))"""


def named_in(mailbox: Mailbox, own: Own, text: str) -> list[str]:
    """Of the people written to, those whose address is in `text`, or else most of their name."""
    if given := spotting.addresses(text):
        return sorted(given)
    said = _words(text) - words.FILLER
    rows = mailbox.index.rows(
        "SELECT name, address FROM people WHERE person IN "
        f"(SELECT person FROM recipients WHERE item IN ({_WRITTEN}))",
        {"own": own.people(mailbox)},
    )
    shared = [
        (len(said & _words(f"{name} {address.partition('@')[0]}")), address)
        for name, address in rows
        if address not in own
    ]
    most = max((count for count, _ in shared), default=0)
    return [address for count, address in shared if count == most > 0]


def latest(mailbox: Mailbox, own: Own, limit: int, to: list[str] | None = None) -> list[int]:
    """Newest first; with `to`, only what went to one of those addresses."""
    theirs = (
        "AND item IN (SELECT item FROM people CROSS JOIN recipients USING (person) "
        "WHERE address IN (SELECT value FROM json_each(:to)))"
    )
    rows = mailbox.index.rows(
        f"{_WRITTEN} {theirs * (to is not None)} ORDER BY sent DESC LIMIT :limit",
        {"own": own.people(mailbox), "to": json.dumps(to), "limit": limit},
    )
    return [item for (item,) in rows]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]{2,}", words.fold(text)))
