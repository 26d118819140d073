"""The tools that sum mail up: who writes most, the contacts and the folders."""

from collections import defaultdict
from datetime import datetime
from typing import Annotated

from capabilities.records import Record
from capabilities.text import count
from mcp_servers.kit.headers import Person
from mcp_servers.kit.index import Filter
from mcp_servers.kit.tools import Answer, Call, Toolbox, about
from mcp_servers.mail.account import Account
from mcp_servers.mail.index import messages, people
from mcp_servers.mail.index.mailbox import mail_of
from mcp_servers.mail.server import MailServer
from mcp_servers.mail.store.base import SEEN
from mcp_servers.mail.tools import arguments as a
from mcp_servers.mail.tools.criteria import Criteria
from mcp_servers.mail.tools.searching import day, moment, noted

_MAX_FOLDERS = 1000

toolbox = Toolbox()


class SenderCount(Record):
    address: str
    name: str
    count: int
    unread: int
    last: str
    # That of the latest mail.
    id: str
    can_unsubscribe: bool


class Senders(Answer):
    total: int
    senders: list[SenderCount]

    def words(self) -> str:
        lines = (
            f"{Person(s.name, s.address)}: {count(s.count, 'mail')}, {s.unread:,} unread"
            for s in self.senders
        )
        return "\n".join(lines) or "No mail matches."


@toolbox.tool(
    "read",
    "Count mail by sender",
    untrusted=("senders",),
    self_explaining=True,
    cues=("most", "senders"),
)
def mail_senders(
    server: MailServer,
    call: Call,
    query: a.Query = "",
    since: a.Since = None,
    until: a.Until = None,
    folder: a.InFolder = None,
    unread: a.Unread = None,
    limit: a.Limit = 20,
    offset: a.Offset = 0,
    account: a.AccountName = None,
) -> Senders:
    """Count emails by sender, the most first."""
    accounts = server.current(call, account)
    criteria = Criteria(query, since=since, until=until, folder=folder, unread=unread)
    found: dict[str, list[tuple[people.Sender, Account]]] = defaultdict(list)
    for each, where in criteria.filters(accounts, datetime.now(server.zone)).items():
        for match in criteria.matches()[:1]:
            for sender in people.senders(each.mailbox, where.matching(match)):
                found[sender.address].append((sender, each))
    ranked = sorted(found.values(), key=lambda rows: -sum(row.messages for row, _ in rows))
    senders = []
    for rows in ranked[offset : offset + limit]:
        latest, holder = max(rows, key=lambda pair: pair[0].last)
        if hit := holder.mailbox.index.item(latest.last_item):
            mail = mail_of(hit)
            senders.append(
                SenderCount(
                    address=mail.sender.address.lower()[:300],
                    name=mail.sender.name[:300],
                    count=sum(row.messages for row, _ in rows),
                    unread=sum(row.unread for row, _ in rows),
                    last=moment(server, hit.date),
                    id=hit.id,
                    can_unsubscribe=bool(mail.unsubscribe),
                )
            )
    note = noted(accounts, _more(len(ranked), offset + limit))
    return Senders(total=len(ranked), senders=senders, note=note)


class Exchange(Record):
    id: str
    subject: str
    date: str
    sent_by_owner: bool


class ContactCard(Record):
    address: str
    name: str
    received: int
    sent: int
    last: Exchange


class Contacts(Answer):
    total: int
    contacts: list[ContactCard]

    def words(self) -> str:
        lines = (
            f"{Person(c.name, c.address)}: {'you' if c.last.sent_by_owner else 'they'} last wrote "
            f"on {day(c.last.date)}, “{c.last.subject}”"
            for c in self.contacts
        )
        return "\n".join(lines) or "No contact matches."


@toolbox.tool(
    "read",
    "List contacts",
    untrusted=("contacts",),
    self_explaining=True,
    cues=("contact", "address", "in touch", "correspond"),
)
def mail_contacts(
    server: MailServer,
    call: Call,
    name: Annotated[str, about("Part of a name or address", max_length=500)] = "",
    limit: a.Limit = 25,
    offset: a.Offset = 0,
    account: a.AccountName = None,
) -> Contacts:
    """List the people that the owner exchanges mail with: address, and the last exchange."""
    accounts = server.current(call, account)
    who = messages.named(name) if name.strip() else Filter()
    found: dict[str, list[tuple[people.Contact, Account]]] = defaultdict(list)
    for each in accounts:
        for contact in people.contacts(each.mailbox, each.own(), who):
            found[contact.address].append((contact, each))
    ranked = sorted(found.values(), key=lambda rows: -max(row.last for row, _ in rows))
    cards = []
    for rows in ranked[offset : offset + limit]:
        latest, holder = max(rows, key=lambda pair: pair[0].last)
        if hit := holder.mailbox.index.item(latest.last_item):
            last = Exchange(
                id=hit.id,
                subject=mail_of(hit).subject[:500],
                date=moment(server, hit.date),
                sent_by_owner=latest.last_was_sent,
            )
            cards.append(
                ContactCard(
                    address=latest.address[:300],
                    name=next((row.name for row, _ in rows if row.name), "")[:300],
                    received=sum(row.received for row, _ in rows),
                    sent=sum(row.sent for row, _ in rows),
                    last=last,
                )
            )
    note = noted(accounts, _more(len(ranked), offset + limit))
    return Contacts(total=len(ranked), contacts=cards, note=note)


class FolderCount(Record):
    account: str
    name: str
    role: str | None
    messages: int
    unread: int
    not_indexed: int


class Folders(Answer):
    folders: list[FolderCount]

    def words(self) -> str:
        return "\n".join(
            f"{f.account}: {f.name}, {count(f.messages, 'mail')}, {f.unread:,} unread"
            for f in self.folders
        )


@toolbox.tool(
    "read",
    "List mail folders",
    untrusted=("folders",),
    self_explaining=True,
    cues=("label", "mailbox"),
)
def mail_folders(server: MailServer, call: Call, account: a.AccountName = None) -> Folders:
    """List the mail accounts and their folders, with how many emails each holds."""
    accounts = server.current(call, account)
    sql = (
        f"SELECT name, role, count(serial), total(NOT flags & {SEEN}), count(serial) - count(item) "
        "FROM folders LEFT JOIN places ON folder = name GROUP BY name "
        "ORDER BY role IS NOT 'inbox', name"
    )
    folders = [
        FolderCount(account=each.name, name=name, role=role, messages=n, unread=u, not_indexed=left)
        for each in accounts
        for name, role, n, u, left in each.mailbox.index.rows(sql)
    ]
    cut = [f"These are the first {_MAX_FOLDERS:,}."] * (len(folders) > _MAX_FOLDERS)
    return Folders(folders=folders[:_MAX_FOLDERS], note=noted(accounts, cut))


def _more(total: int, end: int) -> list[str]:
    return [f"There are {total} in all. For more, pass offset={end}."] * (total > end)
