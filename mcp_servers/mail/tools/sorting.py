"""The tools that propose to move, archive, trash and mark mail, and to make a folder."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated

from capabilities import sections
from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.text import inert_name, one_line
from mcp_servers.kit.tools import Call, Toolbox, about
from mcp_servers.mail.account import PUT_AWAY, Account
from mcp_servers.mail.effects import filing, folders, marking
from mcp_servers.mail.index import messages
from mcp_servers.mail.server import MailServer
from mcp_servers.mail.store import roles
from mcp_servers.mail.store.base import FLAGGED, SEEN
from mcp_servers.mail.store.roles import Folder, Role
from mcp_servers.mail.tools import arguments as a
from mcp_servers.mail.tools import criteria

toolbox = Toolbox()

FolderName = Annotated[str, about("A folder's name; / separates levels", max_length=500)]


@toolbox.tool("change", "Move mail", cues=("move", "label", "spam", "junk"))
def mail_move(
    server: MailServer,
    call: Call,
    ids: a.MailIds,
    folder: FolderName,
    create: Annotated[bool, about("Make the folder if there is none")] = False,
    account: a.AccountName = None,
) -> Change:
    """Move emails that were found before to a folder."""
    changes = []
    for each, some in criteria.chosen(server, call, ids, account).items():
        each.follower.recheck()
        to, role = each.folder(folder), roles.called(folder.strip())
        if not to and role in roles.USUAL_NAMES:
            to = each.entire.special(role) or _special(each, role)
        elif not to and create:
            _require_entire(each)
            to = Folder(_new_name(each, folder))
            changes.append(folders.change(each, to.name))
        elif not to:
            raise criteria.no_such_folder(folder, [each], " Or pass create=true.")
        changes += _moving(server, each, some, to)
    return joined(changes, f"That mail is in {one_line(folder)} already.")


@toolbox.tool("change", "Archive mail", cues=("archiv",))
def mail_archive(
    server: MailServer, call: Call, ids: a.MailIds, account: a.AccountName = None
) -> Change:
    """Archive emails that were found before."""
    return _put_away(server, call, ids, account, "archive")


@toolbox.tool("change", "Trash mail", cues=("trash", "delete", "throw"))
def mail_trash(
    server: MailServer, call: Call, ids: a.MailIds, account: a.AccountName = None
) -> Change:
    """Delete emails that were found before, by moving them to the trash."""
    return _put_away(server, call, ids, account, "trash")


@toolbox.tool("change", "Mark mail as read", cues=("mark",))
def mail_mark_read(
    server: MailServer,
    call: Call,
    ids: a.MailIds,
    read: Annotated[bool, about("False marks them as unread")] = True,
    account: a.AccountName = None,
) -> Change:
    """Mark emails that were found before as read, or as unread."""
    return _marking(server, call, ids, account, SEEN, read)


@toolbox.tool("change", "Flag mail", cues=("flag", "unflag", "starred"))
def mail_flag(
    server: MailServer,
    call: Call,
    ids: a.MailIds,
    flagged: Annotated[bool, about("False takes the flag off")] = True,
    account: a.AccountName = None,
) -> Change:
    """Flag (star) emails that were found before, or take the flag off."""
    return _marking(server, call, ids, account, FLAGGED, flagged)


@toolbox.tool("change", "Make a mail folder", only_adds=True, cues=("label", "mailbox"))
def mail_create_folder(
    server: MailServer, call: Call, name: FolderName, account: a.AccountName = None
) -> Change:
    """Make a new mail folder, or in Gmail a label."""
    holder = server.only(call, server.accounts(call, "change", account))
    _require_entire(holder)
    spelt = _new_name(holder, name)
    if any(spelt.lower() == folder.name.lower() for folder in holder.mailbox.folders()):
        raise EquerryError("already_done", f"There is a folder {spelt} already. Use it.")
    return folders.change(holder, spelt)


def joined(changes: Sequence[Change], otherwise: str) -> Change:
    if not changes:
        raise EquerryError("already_done", f"{otherwise} Nothing is needed.")
    return Change(
        summary=one_line("; ".join(change.summary for change in changes), 500),
        preview="\n".join(change.preview for change in changes),
        format=changes[0].format if len(changes) == 1 else "list",
        parts=tuple(part for change in changes for part in change.parts),
        warnings=tuple(dict.fromkeys(w for change in changes for w in change.warnings)),
    )


def _put_away(
    server: MailServer, call: Call, ids: list[str], account: str | None, role: Role
) -> Change:
    changes = []
    for each, some in criteria.chosen(server, call, ids, account).items():
        each.follower.recheck()
        changes += _moving(server, each, some, each.entire.special(role) or _special(each, role))
    return joined(changes, f"That mail is in the {role} already.")


def _moving(server: MailServer, account: Account, ids: list[str], to: Folder) -> list[Change]:
    if to.role == "view":
        raise EquerryError(
            "invalid_argument", f"{to.name} only shows mail of other folders. Choose another."
        )
    if not (to.role in PUT_AWAY or account.may_change(to.name)):
        raise sections.beyond(account.name, "mail")
    labels = account.entire.special("all") is not None
    moves, needed = [], set() if to.role in PUT_AWAY else {to.name}
    for entry, copies, others in _entries(server, account, ids):
        staying = filing.filed(others)
        # Gmail's trash takes off every label.
        if staying and labels and to.role in ("trash", "junk"):
            raise sections.beyond(account.name, "mail")
        ends = [*staying, *filing.after_moving(copies, to, labels=labels)]
        before, after = filing.filed(copies + others), tuple(sorted(set(ends) if labels else ends))
        if not filing.filed(copies) and not labels:
            raise EquerryError(
                "invalid_state",
                f"{entry['label']} is only in {copies[0].folder}, which nothing can be moved "
                "out of. Use a mail program.",
            )
        if set(before) != set(after):
            moves.append(filing.Move(**entry, before=before, after=after))
            needed.update(set(before) - set(after) or messages.homes(copies))
    if not moves:
        return []
    return [sections.needing(filing.change(account.entire, moves, to), account.name, needed)]


def _marking(
    server: MailServer, call: Call, ids: list[str], account: str | None, flag: int, on: bool
) -> Change:
    changes = []
    for each, some in criteria.chosen(server, call, ids, account).items():
        each.follower.recheck()
        marks = [
            marking.Mark(**entry, spared=tuple({c.folder for c in copies + others} - to_do))
            for entry, copies, others in _entries(server, each, some)
            if (to_do := {copy.folder for copy in marking.lacking(copies, flag, on)})
        ]
        if marks:
            needed = each.open_folders(mark.id for mark in marks)
            changes.append(
                sections.needing(marking.change(each, marks, flag, on), each.name, needed)
            )
    return joined(changes, "That mail is marked so already.")


def _entries(
    server: MailServer, account: Account, ids: list[str]
) -> Iterator[tuple[dict[str, str], list[messages.Copy], list[messages.Copy]]]:
    """How the preview shows each message, the copies that may be changed, and its others."""
    copies = account.open_copies(ids)
    every = copies if account.changeable is None else messages.copies(account.entire.mailbox, ids)
    for id, subject, address, date in messages.headings(account.mailbox, ids):
        sender, day = one_line(address, 80), datetime.fromtimestamp(date, server.zone).date()
        label = f"“{one_line(subject, 80)}” from {sender}, {day}"
        if copies[id]:
            others = [copy for copy in every[id] if not account.may_change(copy.folder)]
            yield {"id": id, "sender": sender, "label": label}, copies[id], others


def _require_entire(account: Account) -> None:
    if account.changeable is not None:
        raise EquerryError(
            "denied",
            f"Making a folder needs all of {account.name}. The owner can grant that with "
            f"`equerry grant CLIENT mail --write --scope {account.name}`.",
        )


def _special(account: Account, role: Role) -> Folder:
    """A trash or an archive that the move is to make."""
    if account.follower.sync.store.labels:
        raise EquerryError(
            "invalid_state",
            f"Gmail hides the {role} from mail programs. In its settings, under Labels, turn on "
            "“Show in IMAP” for All Mail, Trash and Spam.",
        )
    return Folder(_new_name(account, roles.USUAL_NAMES[role]), role)


def _new_name(account: Account, path: str) -> str:
    levels = [level.strip() for level in path.strip("/ ").split("/")]
    if inert_name(path) != path or re.search(r"[*%\t]", path) or {"", ".", ".."} & set(levels):
        raise EquerryError(
            "invalid_argument",
            "A folder's name cannot be empty, or have *, %, or a control code. Choose another.",
        )
    return account.follower.run(lambda sync: sync.store.spelt("/".join(levels)))
