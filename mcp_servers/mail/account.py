"""One mail account: its settings, its index, and the thread that keeps that current."""

import re
from collections.abc import Iterable
from copy import copy as duplicate
from datetime import tzinfo
from pathlib import Path
from typing import Any

from capabilities import sections
from capabilities.changes import Part
from capabilities.errors import EquerryError
from capabilities.grants import Access, Scope
from capabilities.sources import MailAccount
from capabilities.text import one_line
from mcp_servers.kit import mime, parts, words
from mcp_servers.kit.headers import Headers
from mcp_servers.kit.index import index_file
from mcp_servers.mail.index import backlog, messages
from mcp_servers.mail.index.follower import Follower
from mcp_servers.mail.index.mailbox import Mailbox
from mcp_servers.mail.index.narrowed import Narrowed
from mcp_servers.mail.index.people import Own
from mcp_servers.mail.index.sync import Sync
from mcp_servers.mail.store import roles
from mcp_servers.mail.store.base import Refused, Store
from mcp_servers.mail.store.imap import Imap
from mcp_servers.mail.store.login import Login
from mcp_servers.mail.store.maildir import Maildir
from mcp_servers.mail.store.roles import Folder, Role

# Mail from a granted folder may go to these, though they are not granted themselves.
PUT_AWAY: tuple[Role, ...] = ("trash", "archive", "all")


def index_name(name: str, settings: MailAccount) -> str:
    """Differs once the name means another store, so that no mail of the old one is shown."""
    return "\n".join((name, settings.maildir or f"{settings.user} {settings.imap}"))


def store_of(login: Login) -> Store:
    return Maildir(login.account.maildir) if login.account.maildir else Imap(login)


class Account:
    def __init__(self, login: Login, data: Path, zone: tzinfo) -> None:
        self.name = login.name
        self.login = login
        self.mailbox = Mailbox(login.name, index_file(data, index_name(login.name, login.account)))
        self.follower = Follower(login, Sync(store_of(login), self.mailbox, zone))
        # The account with all its folders, and those that a caller may change if not all.
        self.entire = self
        self.changeable: tuple[str, ...] | None = None

    def seen_in(self, scope: Scope, access: Access = "read") -> "Account":
        """The account for one call, in which a folder without that access does not exist."""
        seen = duplicate(self.entire)
        seen.changeable = scope.sections("change", self.name)
        if (folders := scope.sections(access, self.name)) is not None:
            seen.mailbox = Narrowed(seen.mailbox, folders)
        return seen

    @property
    def is_narrowed(self) -> bool:
        return self.mailbox is not self.entire.mailbox

    def may_change(self, folder: str) -> bool:
        return self.changeable is None or folder in self.changeable

    def open_copies(self, ids: Iterable[str]) -> dict[str, list[messages.Copy]]:
        """The copies that the caller may change. Raises if a mail has only others."""
        found = {}
        for id, copies in messages.copies(self.mailbox, ids).items():
            found[id] = [copy for copy in copies if self.may_change(copy.folder)]
            if copies and not found[id]:
                raise sections.beyond(self.name, "mail")
        return found

    def open_folders(self, ids: Iterable[str]) -> set[str]:
        """The folders through which the caller may act on these mails."""
        return {name for each in self.open_copies(ids).values() for name in messages.homes(each)}

    @property
    def settings(self) -> MailAccount:
        return self.login.account

    def own(self) -> Own:
        return Own.of(self.mailbox, self.settings)

    def caveat(self) -> str | None:
        """What an answer from the index may lack."""
        follower = self.follower
        said = [backlog.unread_part(follower.sync, self.mailbox), backlog.faults(self.mailbox)]
        if self.is_narrowed:
            names = one_line(", ".join(folder.name for folder in self.mailbox.folders()), 300)
            said.insert(0, f"Of {self.name}, only these folders are granted: {names or 'none'}.")
        if failure := follower.failure:
            # The cause may lie in a folder that is not granted, and name it.
            why = "`equerry sync` tells the owner why." if self.is_narrowed else failure.message
            said.append(f"Results from {self.name} may be out of date: {why}")
        elif not follower.has_looked:
            said.append(f"{self.name} is still being indexed, so results may be missing.")
        return " ".join(filter(None, said)) or None

    def special(self, role: Role) -> Folder | None:
        """Where folders are labels, All Mail is the archive."""
        by_role = {folder.role: folder for folder in reversed(self.mailbox.folders())}
        return by_role.get("all" if role == "archive" and "all" in by_role else role)

    def folder(self, wanted: str) -> Folder | None:
        """By its name, by what it is for, or by the last part of its name."""
        folders, key = self.mailbox.folders(), _levels(wanted)
        role = roles.called(wanted.strip())
        for found in (
            [folder for folder in folders if folder.name == wanted],
            [folder for folder in folders if _levels(folder.name) == key],
            list(filter(None, [role and self.special(role)])),
            [folder for folder in folders if _levels(folder.name)[-len(key) :] == key],
        ):
            if len(found) > 1:
                names = ", ".join(folder.name for folder in found[:8])
                raise EquerryError(
                    "ambiguous", f"{wanted!r} could be {names}. Give the whole name."
                )
            if found:
                return found[0]
        return None

    def attachments(self, id: str) -> list[mime.Attached]:
        return mime.attached(self.whole(id))[1]

    def whole(self, id: str) -> bytes:
        """Downloads a message."""

        def fetch(sync: Sync) -> bytes:
            sync.store.reach()
            wanted = messages.message_ids(self.mailbox, [id]).get(id)
            for again in (False, True):
                if again:
                    sync.catch_up((), 0, everywhere=True)
                for copy in messages.copies(self.mailbox, [id])[id]:
                    raw = _whole(sync.store, copy, forgiving=not again)
                    if raw and Headers(parts.tree(raw).fields, None).message_id() == wanted:
                        return raw
            raise EquerryError("not_found", f"Mail {id} is no longer there. Search for it again.")

        return self.follower.run(fetch)

    def part(self, action: str, target: str, **fields: Any) -> Part:
        return Part(
            server="mail",
            action=action,
            sources=(self.name,),
            account=self.settings.identity,
            target=target,
            **fields,
        )


def _whole(store: Store, copy: messages.Copy, *, forgiving: bool) -> bytes | None:
    """The index may be behind, so a first try can meet a folder that has gone or is renumbered."""
    try:
        return store.whole(copy.folder, copy.key)
    except EquerryError as error:
        if forgiving and (isinstance(error, Refused) or error.code == "invalid_state"):
            return None
        raise


def _levels(name: str) -> list[str]:
    return re.split("[./]", words.fold(name.strip().strip("/")))
