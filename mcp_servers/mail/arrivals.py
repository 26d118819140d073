"""The mails that a trigger asks for, out of the index."""

from collections.abc import Iterator
from datetime import datetime, tzinfo
from itertools import islice
from typing import Any

from pydantic import TypeAdapter

from capabilities.errors import EquerryError
from capabilities.watching import Look, NewMail, Sighting, Sightings
from mcp_servers.kit import sighting
from mcp_servers.kit.mime import Mail
from mcp_servers.mail.account import Account
from mcp_servers.mail.index.mailbox import PENDING

_MAIL = TypeAdapter(Mail)
# How far back a dry run looks for mails that match.
_LATEST = 5000
# Mail that an earlier version indexed has no time of arrival, and is older than any trigger.
_COPIES = """SELECT id, fields, date, coalesce(json_extract(fields, '$.arrived'), 0) AS arrived
    FROM places CROSS JOIN items ON number = item"""


def look(accounts: list[Account], asked: Look, zone: tzinfo) -> Sightings:
    wanted = asked.mail
    assert wanted
    for account in accounts if asked.first or asked.latest else ():
        account.follower.recheck()
    folders = {account: account.folder(wanted.folder) for account in accounts}
    if not any(folders.values()) and all(account.follower.has_looked for account in accounts):
        raise EquerryError(
            "not_found",
            f"No folder {wanted.folder[:80]!r} is there, or granted. Create it, or name another.",
        )
    found: list[Sighting] = []
    cursor, complete = {}, True
    for account, folder in folders.items():
        complete &= account.follower.has_looked and not account.follower.failure
        if not folder:
            continue
        index = account.mailbox.index
        if asked.latest:
            sql = f"{_COPIES} WHERE folder = ? ORDER BY date DESC LIMIT {_LATEST}"
            rows = index.rows(sql, [folder.name])
            found += islice(_matching(account, folder.name, rows, wanted, zone), asked.latest)
            continue
        # Every copy up to `read` has been read. Serials start anew when an index is rebuilt.
        ((unread,),) = index.rows(
            f"SELECT min(serial) FROM places WHERE folder = ? AND {PENDING}", [folder.name]
        )
        ((last,),) = index.rows("SELECT coalesce(max(serial), 0) FROM places")
        era, _, after = asked.cursor.get(account.name, "").partition(" ")
        start = int(after) if era == account.mailbox.era else 0
        cursor[account.name] = f"{account.mailbox.era} {unread - 1 if unread else last}"
        complete &= not unread
        sql = f"{_COPIES} WHERE serial > ? AND arrived >= ? AND +folder = ? ORDER BY serial"
        rows = index.rows(sql, [start, asked.since, folder.name])
        found += _matching(account, folder.name, rows, wanted, zone)
        if asked.first:
            # What lies in other folders now is no newer for being moved here later.
            rows = index.rows(sql.replace("folder =", "folder !="), [0, asked.since, folder.name])
            here = {each.key for each in found}
            found += (Sighting(key=r[0], time=r[3], ready=False) for r in rows if r[0] not in here)
    if asked.latest:
        found = sorted(found, key=lambda each: each.time)[-asked.latest :]
    refused = (each.follower.failure for each in accounts)
    trouble = next((f.message for f in refused if f and f.code == "denied"), None)
    return Sightings(items=tuple(found), cursor=cursor, complete=complete, trouble=trouble)


def _matching(
    account: Account, folder: str, rows: list[Any], wanted: NewMail, zone: tzinfo
) -> Iterator[Sighting]:
    for id, head, date, arrived in rows:
        mail = _MAIL.validate_json(head)
        files = [file.name for file in mail.attachments if not file.inline]
        if (
            sighting.has_person(wanted.sender, [(mail.sender.name, mail.sender.address)])
            and sighting.has_part(wanted.subject, mail.subject)
            and sighting.has_name(wanted.attachment, files)
        ):
            fields = {
                "id": id,
                "account": account.name,
                "folder": folder,
                "sender": str(mail.sender),
                "address": mail.sender.address,
                "subject": mail.subject,
                "date": datetime.fromtimestamp(date, zone).isoformat(timespec="seconds"),
                "attachments": files,
            }
            yield Sighting(
                key=id,
                alias=mail.message_id,
                time=arrived or date,
                fields=fields,
                sources=(account.name,),
            )
