"""What a search asks for, as a filter on each account; and selections, which remember that."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from capabilities.errors import EquerryError
from capabilities.grants import require
from mcp_servers.kit import dates, words
from mcp_servers.kit.index import Filter, short_id
from mcp_servers.kit.tools import Call
from mcp_servers.mail.account import Account
from mcp_servers.mail.index import messages
from mcp_servers.mail.server import MailServer, no_such_mail
from mcp_servers.mail.store import roles
from mcp_servers.mail.tools.arguments import MAX_MAILS

_KEPT_SELECTIONS = 1000
_selections: dict[str, "Criteria"] = {}


@dataclass(frozen=True)
class Criteria:
    query: str = ""
    sender: str = ""
    recipient: str = ""
    since: str | None = None
    until: str | None = None
    folder: str | None = None
    unread: bool | None = None
    flagged: bool | None = None
    has_attachment: bool | None = None
    account: str | None = None

    def matches(self) -> list[str]:
        """FTS5 queries to try in order. An empty one stands for every mail."""
        return words.queries(self.query) if self.query.strip(" *") else [""]

    def filters(self, accounts: list[Account], now: datetime) -> dict[Account, Filter]:
        """One for each account that has the folder."""
        base = messages.between(self.sender, self.recipient) & self._dated(now)
        base &= messages.attached(self.has_attachment)
        if not self.folder:
            return dict.fromkeys(accounts, base & messages.placed(None, self.unread, self.flagged))
        found = {}
        for account in accounts:
            if folder := account.folder(self.folder):
                found[account] = base & messages.placed([folder.name], self.unread, self.flagged)
                if folder.role == "all" and roles.called(self.folder) == "archive":
                    found[account] &= messages.archived()
        if not found and not roles.called(self.folder):
            raise no_such_folder(self.folder, accounts)
        return found

    def remembered(self) -> str:
        """A name for all that these criteria find. It holds no mail, so it shows nobody any."""
        name = short_id("s", repr(self))
        _selections[name] = _selections.pop(name, self)
        for old in list(_selections)[:-_KEPT_SELECTIONS]:
            _selections.pop(old, None)
        return name

    def _dated(self, now: datetime) -> Filter:
        where = Filter()
        first = dates.resolve(self.since, now, lean="back").start if self.since else None
        if first:
            where &= Filter("date >= ?", (first.timestamp(),))
        if self.until:
            last = dates.resolve(self.until, now, lean="back", after=first)
            where &= Filter("date < ?", ((last.end or last.start).timestamp(),))
        return where


def chosen(
    server: MailServer, call: Call, ids: list[str], wanted: str | None
) -> dict[Account, list[str]]:
    """The mails that ids and selections name, by account. Each account must be open to changes."""
    found: dict[Account, list[str]] = defaultdict(list)
    accounts = server.current(call, wanted)
    left = list(dict.fromkeys(id.strip() for id in ids))
    for criteria in filter(None, map(_selections.get, left)):
        names = {account.name for account in server.accounts(call, "read", criteria.account)}
        among = [account for account in accounts if account.name in names]
        for account, where in criteria.filters(among, datetime.now(server.zone)).items():
            where = where.matching(criteria.matches()[0])
            sql = f"SELECT id FROM items WHERE {where.sql} ORDER BY date DESC LIMIT {MAX_MAILS + 1}"
            found[account] += [id for (id,) in account.mailbox.index.rows(sql, where.values)]
    left = [id for id in left if id not in _selections]
    for account in accounts:
        there = {id for id, copies in messages.copies(account.mailbox, left).items() if copies}
        found[account] += [id for id in left if id in there]
        left = [id for id in left if id not in there]
    if left:
        raise no_such_mail(left[0])
    found = {account: list(dict.fromkeys(some)) for account, some in found.items() if some}
    if not found:
        raise EquerryError("not_found", "That selection finds no mail now. Search again.")
    if sum(map(len, found.values())) > MAX_MAILS:
        raise EquerryError(
            "too_large", f"One change takes {MAX_MAILS:,} mails at most. Narrow the search by date."
        )
    require(call.scope, "mail", "change", [account.name for account in found])
    return found


def no_such_folder(name: str, accounts: list[Account], advice: str = "") -> EquerryError:
    known = sorted({folder.name for each in accounts for folder in each.mailbox.folders()})
    names = ", ".join(known[:50]) + " and more in mail_folders" * (len(known) > 50)
    return EquerryError(
        "not_found", f"No folder is named {name[:80]!r}. Use one of: {names}.{advice}"
    )
