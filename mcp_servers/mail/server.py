"""The accounts of the mail server, and the operations that only the gate calls."""

import sys
from datetime import datetime
from functools import partial
from typing import Self
from zoneinfo import ZoneInfo

from capabilities import sections
from capabilities.addresses import checked_address
from capabilities.changes import Part, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Access
from capabilities.sources import MailAccount
from capabilities.text import count
from capabilities.watching import Look, Sightings
from capabilities.wire import Acquaintance, Enquiry, FileRef, Probe, Progress, Setup
from mcp_servers.kit.index import Hit, drop_other_indexes
from mcp_servers.kit.meaning import Meaning
from mcp_servers.kit.server import Server
from mcp_servers.kit.tools import Call
from mcp_servers.mail import arrivals
from mcp_servers.mail.account import PUT_AWAY, Account, index_name, store_of
from mcp_servers.mail.effects import (
    deliver,
    drafts,
    filing,
    folders,
    invites,
    letter,
    marking,
    one_click,
)
from mcp_servers.mail.index import acquaintance, backlog
from mcp_servers.mail.index.mailbox import mail_of
from mcp_servers.mail.store.login import Login

_SETTLERS = {"file": filing.settle, "mark": marking.settle, "folder": folders.settle}


class MailServer(Server):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        # A search takes the interpreter's lock many times, and would wait for indexing each time.
        sys.setswitchinterval(0.0005)
        self._accounts: dict[str, Account] = {}
        self.meaning = Meaning(setup)
        self.reconfigured(setup)

    def reconfigured(self, setup: Setup) -> Self:
        """A new token or signature interrupts nothing."""
        self.setup, self.zone = setup, ZoneInfo(setup.zone)
        given = {name: s for name, s in setup.sources.items() if isinstance(s, MailAccount)}
        stores = {name: index_name(name, settings) for name, settings in given.items()}
        kept = {}
        for name, account in self._accounts.items():
            if stores.get(name) == index_name(name, account.settings):
                kept[name] = account
            else:
                account.follower.close()
        drop_other_indexes(self.data, stores.values())
        for name, settings in given.items():
            login = Login(name, settings, setup.secrets.get(name, ""))
            if name not in kept:
                kept[name] = Account(login, self.data, self.zone)
            elif (account := kept[name]).login != login:
                account.login.account, account.login.secret = settings, login.secret
                account.follower.retry()
            kept[name].follower.sync.zone = self.zone
        self._accounts = kept
        self.meaning.follow(account.mailbox.index for account in kept.values())
        self.meaning.configure(setup)
        return self

    def accounts(self, call: Call, access: Access, wanted: str | None = None) -> list[Account]:
        """The accounts in scope, or the one among them with this name or address."""
        granted = [self._accounts[name] for name in call.scope.sources(access)]
        key = (wanted or "").strip().lower()
        chosen = [a for a in granted if key in ("", a.name.lower(), a.settings.address.lower())]
        if not chosen:
            names = ", ".join(account.name for account in granted)
            raise EquerryError(
                "denied", f"No account {str(wanted)[:80]} is granted for this. Use one of: {names}."
            )
        return [a.seen_in(call.scope) for a in [a for a in chosen if a.name == wanted] or chosen]

    def only(self, call: Call, accounts: list[Account]) -> Account:
        if len(accounts) > 1:
            names = ", ".join(account.name for account in accounts)
            raise EquerryError("ambiguous", f"Several accounts could do. Pass `account`: {names}.")
        call.cited.add(accounts[0].name)
        return accounts[0]

    def current(self, call: Call, wanted: str | None) -> list[Account]:
        """The accounts to answer from. Raises if none of them has ever been read."""
        accounts = self.accounts(call, "read", wanted)
        call.cited.update(account.name for account in accounts)
        for account in accounts:
            account.follower.soon()
        failures = [a.follower.failure for a in accounts if not a.entire.mailbox.folders()]
        if len(failures) == len(accounts) and failures[0]:
            raise failures[0]
        return accounts

    def message(self, call: Call, id: str, wanted: str | None) -> tuple[Account, Hit]:
        accounts = self.accounts(call, "read", wanted)
        for patient in (False, True):
            for account in accounts:
                if patient:
                    account.follower.soon()
                if hit := account.mailbox.index.get(id.strip()):
                    call.cited.add(account.name)
                    return account, hit
        raise no_such_mail(id)

    def probe(self, probe: Probe) -> str:
        settings = probe.source
        assert isinstance(settings, MailAccount)
        for address in settings.addresses:
            checked_address(address)
        letter.single_line("The name or the password", settings.user + probe.secret)
        letter.single_line("The full name", settings.full_name or "")
        login = Login(probe.name, settings, probe.secret)
        store = store_of(login)
        try:
            found = count(len(store.folders()), "folder")
        finally:
            store.close()
        if settings.smtp:
            with login.smtp():
                pass
        found += "; can send" if settings.smtp else "; cannot send, as there is no SMTP server"
        known = self._accounts.get(probe.name)
        if known and self.setup.search_model:
            found += f"; {self.meaning.state()}"
        caveat = known.caveat() if known and known.login == login else None
        return f"{found}. {caveat}" if caveat else found

    def sync(self, call: Call, source: str) -> str:
        account = self._accounts[source]
        account.follower.now()
        indexed, faults = account.mailbox.index.count(), backlog.faults(account.mailbox)
        return count(indexed, "message") + (f". {faults}" if faults else "")

    def progress(self, source: str) -> Progress:
        return backlog.progress(self._accounts[source].mailbox)

    def trouble(self, source: str) -> EquerryError | None:
        return self._accounts[source].follower.failure

    def look(self, call: Call, asked: Look) -> Sightings:
        wanted = asked.mail.account if asked.mail else None
        return arrivals.look(self.accounts(call, "read", wanted), asked, self.zone)

    def stamp(self) -> object:
        return [
            (each.mailbox.era, each.mailbox.index.commits, each.follower.has_looked)
            for each in self._accounts.values()
        ]

    def fetch(self, call: Call, path: str) -> FileRef:
        """The invitation in the mail whose id is `path`."""
        account, hit = self.message(call, path, None)
        data = invites.held_in(account, hit.id)
        return FileRef(
            path=hit.id,
            blob=self.blobs.put(data),
            size=len(data),
            sender=mail_of(hit).sender.address,
        )

    def recognise(self, call: Call, enquiry: Enquiry) -> Acquaintance:
        accounts = [self._accounts[name] for name in call.scope.read]
        for account in accounts:
            account.follower.soon()
        found = [acquaintance.of(each.mailbox, each.own(), enquiry) for each in accounts]
        return Acquaintance(
            own=tuple(address for each in found for address in each.own),
            written=tuple(address for each in found for address in each.written),
            headers={address: mail for each in found for address, mail in each.headers.items()},
            names={
                address: tuple(name for each in found for name in each.names[address])
                for address in enquiry.addresses
            },
        )

    def apply(self, call: Call, part: Part) -> Receipt:
        account = self._holder(call, part)
        if part.action == "send":
            frozen = self.blobs.get(part.payload["blob"])
            return deliver.send(account, part, frozen, datetime.now(self.zone))
        if part.action == "invite":
            frozen = invites.message(account, part, call.earlier)
            return deliver.send(account, part, frozen, datetime.now(self.zone))
        if part.action == "unsubscribe":
            return one_click.post(account, part)
        return self._settle(account, part, act=True)

    def check(self, call: Call, part: Part) -> Receipt:
        account = self._holder(call, part)
        if part.action in ("send", "invite"):
            return deliver.check(account, part)
        if part.action == "unsubscribe":
            return one_click.check(part)
        return self._settle(account, part, act=False)

    def _holder(self, call: Call, part: Part) -> Account:
        """The account to apply a part in. Raises if the part needs a folder that is not granted."""
        sections.require_mail(call.scope, part)
        account = self._accounts[part.sources[0]]
        if (granted := call.scope.sections("change", account.name)) is None:
            return account
        ends = {folder.name for folder in account.mailbox.folders() if folder.role in PUT_AWAY}
        ends |= {*granted, part.payload.get("make") or ""}
        if any(shifted - ends for shifted in sections.shifted(part)):
            raise sections.beyond(account.name, "mail")
        # A mark goes on every copy that can be seen. A move names its folders.
        return account.seen_in(call.scope, "change") if part.action == "mark" else account

    def _settle(self, account: Account, part: Part, *, act: bool) -> Receipt:
        if part.action in ("draft", "undraft"):
            return account.follower.run(partial(drafts.settle, account, self.blobs, part, act=act))
        return account.follower.run(partial(_SETTLERS[part.action], account, part, act=act))


def no_such_mail(id: str) -> EquerryError:
    return EquerryError("not_found", f"No mail has the id {id[:40]!r}. Get one from mail_search.")
