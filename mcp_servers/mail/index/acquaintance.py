"""What one account's mail shows of whom the owner knows."""

import json

from capabilities.text import mail_label
from capabilities.wire import Acquaintance, Enquiry
from mcp_servers.mail.index import messages
from mcp_servers.mail.index.mailbox import Mailbox, ref_of
from mcp_servers.mail.index.people import Own


def of(mailbox: Mailbox, own: Own, enquiry: Enquiry) -> Acquaintance:
    """Only what the owner sent counts as writing: no automatic reply, and no unvouched mail."""
    rows, ours = mailbox.index.rows, [ref_of(id) for id in enquiry.unvouched]
    written = rows(
        "WITH unvouched AS MATERIALIZED (SELECT item FROM mails JOIN items ON number = item "
        "WHERE thread IN (SELECT thread FROM threads WHERE ref IN (SELECT value FROM json_each(?)))"
        " AND json_extract(fields, '$.message_id') IN (SELECT value FROM json_each(?))) "
        "SELECT DISTINCT address FROM places CROSS JOIN mails USING (item) "
        "CROSS JOIN recipients USING (item) CROSS JOIN people USING (person) "
        "WHERE folder IN (SELECT name FROM folders WHERE role = 'sent') AND NOT automated "
        "AND +sender IN (SELECT value FROM json_each(?)) AND item NOT IN unvouched "
        "AND address != ''",
        [json.dumps(ours), json.dumps(enquiry.unvouched), own.people(mailbox)],
    )
    headers, names = {}, {}
    for address in enquiry.addresses:
        called = rows("SELECT name FROM people WHERE address = ? AND name != ''", [address])
        names[address] = tuple(name for (name,) in called)
        same = "(SELECT person FROM people WHERE address = :address)"
        ids = rows(
            "SELECT id FROM items WHERE number = coalesce("
            f"(SELECT max(item) FROM mails WHERE sender IN {same}), "
            f"(SELECT max(item) FROM recipients WHERE person IN {same}))",
            {"address": address},
        )
        for _, subject, sender, _ in messages.headings(mailbox, (id for (id,) in ids)):
            headers[address] = mail_label(subject, sender)
    return Acquaintance(
        own=tuple(own.addresses),
        written=tuple(each for (each,) in written),
        headers=headers,
        names=names,
    )
