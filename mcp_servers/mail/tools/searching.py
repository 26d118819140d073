"""The tool that searches mail."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from capabilities.errors import EquerryError
from capabilities.records import Record
from mcp_servers.kit import dates, words
from mcp_servers.kit.index import Filter, Hit, uncounted
from mcp_servers.kit.tools import Answer, Call, Toolbox, about
from mcp_servers.mail.account import Account
from mcp_servers.mail.index import messages
from mcp_servers.mail.index.mailbox import mail_of
from mcp_servers.mail.server import MailServer
from mcp_servers.mail.store.base import FLAGGED, SEEN
from mcp_servers.mail.tools import arguments as a
from mcp_servers.mail.tools.criteria import Criteria

_SNIPPET_CHARACTERS = 300
# By whether any mail has some of the words, and whether any is found by meaning alone.
_INEXACT = {
    (True, False): "have some",
    (False, True): "are close in meaning",
    (True, True): "have some, or are close in meaning",
}

toolbox = Toolbox()


class MailHit(Record):
    id: str
    subject: str
    sender: str
    to: list[str]
    date: str
    snippet: str
    account: str
    folders: list[str]
    unread: bool
    flagged: bool
    attachments: list[str]

    def words(self) -> str:
        return (
            f"“{self.subject}” from {self.sender}, {day(self.date)} (id {self.id}):\n"
            f"> {self.snippet}"
        )


class MailHits(Answer):
    total: int
    hits: list[MailHit]
    # Stands for all the matches, where a tool takes `ids`.
    selection: str | None = None

    def words(self) -> str:
        return "\n\n".join(hit.words() for hit in self.hits) or "No mail matches."


@toolbox.tool("read", "Search mail", untrusted=("hits",), self_explaining=True)
def mail_search(
    server: MailServer,
    call: Call,
    query: a.Query = "",
    sender: a.Someone = "",
    recipient: a.Someone = "",
    since: a.Since = None,
    until: a.Until = None,
    folder: a.InFolder = None,
    unread: a.Unread = None,
    flagged: Annotated[bool | None, about("Only flagged mail, or none that is")] = None,
    has_attachment: Annotated[bool | None, about("Only mail with files, or without")] = None,
    limit: a.Limit = 10,
    offset: a.Offset = 0,
    account: a.AccountName = None,
) -> MailHits:
    """Find emails that the owner received or sent."""
    criteria = Criteria(
        query, sender, recipient, since, until, folder, unread, flagged, has_attachment, account
    )
    accounts, matches = server.current(call, account), criteria.matches()
    if matches and not words.is_unfinished(query) and not _finds_any(server, criteria, accounts):
        for each in accounts:
            each.follower.recheck()
    filters = criteria.filters(accounts, datetime.now(server.zone))
    page, total = _page(filters, matches[0], offset, limit) if matches else ([], 0)
    exact, notes = bool(total), []
    if not exact and any(matches):
        counts = (sum(e.mailbox.index.count(m, w) for e, w in filters.items()) for m in matches[1:])
        total = next(filter(None, counts), 0)
        owners = {each.entire.mailbox.index: each for each in filters}
        within = {index: _in_entire(each, filters[each]) for index, each in owners.items()}
        found = server.meaning.search(query, within, limit, offset)
        page = [(owners[index], hit) for index, hit in found.hits]
        how = _INEXACT.get((bool(total), bool(found.added)))
        lack = uncounted(found.note) if any(e.is_narrowed for e in filters) else found.note
        notes = [f"No mail has all the words; these {how}." if how else "", lack or ""]
        total += found.added
    if total > offset + limit:
        notes.append(f"{total} match in all. For more, pass offset={offset + limit}.")
    return MailHits(
        total=total,
        hits=[shown(server, each, hit, query) for each, hit in page],
        selection=criteria.remembered() if exact and total > 1 else None,
        note=noted(accounts, notes),
    )


def _in_entire(account: Account, where: Filter) -> Filter:
    """The same mail as a condition on the entire index, which is the one that has vectors."""
    if not account.is_narrowed:
        return where
    sql = f"SELECT json_group_array(number) FROM items WHERE {where.sql}"
    (numbers,) = account.mailbox.index.rows(sql, where.values)
    return Filter("number IN (SELECT value FROM json_each(?))", numbers)


def _finds_any(server: MailServer, criteria: Criteria, accounts: list[Account]) -> bool:
    try:
        filters = criteria.filters(accounts, datetime.now(server.zone))
    except EquerryError:
        # The folder may be new. If the fault is another, it is raised again.
        return False
    return any(each.mailbox.index.holds(criteria.matches()[0], w) for each, w in filters.items())


def _page(
    filters: dict[Account, Filter], match: str, offset: int, limit: int
) -> tuple[list[tuple[Account, Hit]], int]:
    """With how many match in all."""
    found = {e: e.mailbox.index.leading(match, w, offset + limit) for e, w in filters.items()}
    ranked = [(*row, account) for account, (rows, _) in found.items() for row in rows]
    ranked.sort(key=lambda row: (-row[0], -row[1]))
    page = ranked[offset : offset + limit]
    hits = [(each, hit) for *_, passage, each in page if (hit := each.mailbox.index.at(passage))]
    return hits, sum(total for _, total in found.values())


def shown(server: MailServer, account: Account, hit: Hit, query: str = "") -> MailHit:
    mail = mail_of(hit)
    copies = messages.copies(account.mailbox, [hit.id])[hit.id]
    return MailHit(
        id=hit.id,
        subject=mail.subject[:500],
        sender=str(mail.sender)[:300],
        to=[str(person)[:300] for person in mail.to[:5]],
        date=moment(server, hit.date),
        snippet=words.snippet(mail.body, query, _SNIPPET_CHARACTERS),
        account=account.name,
        folders=messages.homes(copies),
        unread=any(not copy.flags & SEEN for copy in copies),
        flagged=any(copy.flags & FLAGGED for copy in copies),
        attachments=[file.name for file in mail.attachments if not file.inline][:10],
    )


def noted(accounts: Iterable[Account], notes: Iterable[str] = ()) -> str | None:
    return " ".join(filter(None, (*(account.caveat() for account in accounts), *notes))) or None


def moment(server: MailServer, timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, server.zone).isoformat(timespec="seconds")


def day(iso: str) -> str:
    return dates.day_words(datetime.fromisoformat(iso))
