"""The tools that read an attachment as text, and save attachments as files."""

import mimetypes
import os
import re
from collections.abc import Container
from itertools import count as numbers
from pathlib import Path
from typing import Annotated

from capabilities import sections
from capabilities.changes import Change, Part
from capabilities.errors import Code, EquerryError
from capabilities.facts import Facts, Item
from capabilities.grants import Scope, require
from capabilities.text import count, inert_name, one_line, size
from mcp_servers.kit import decoding, documents, invitations, mime, parts, paths, words
from mcp_servers.kit.tools import Answer, Call, Toolbox, about
from mcp_servers.mail.index import messages
from mcp_servers.mail.index.mailbox import mail_of
from mcp_servers.mail.server import MailServer
from mcp_servers.mail.tools import arguments as a
from mcp_servers.mail.tools.reading import PAGE_CHARACTERS

MAX_SAVED_BYTES = 50_000_000

toolbox = Toolbox()

Name = Annotated[str, about("The attachment's name, or its number from 1", max_length=1000)]


class AttachmentText(Answer):
    name: str
    sender: str
    text: str

    def words(self) -> str:
        return f"{self.name}:\n{self.text}"


@toolbox.tool("read", "Read an attachment", untrusted=("name", "sender", "text"), cues=("attach",))
def mail_read_attachment(
    server: MailServer,
    call: Call,
    id: a.MailId,
    name: Name = "",
    offset: a.Characters = 0,
    account: a.AccountName = None,
) -> AttachmentText:
    """Read the text of a file that is attached to an email."""
    holder, hit = server.message(call, id, account)
    listed = mail_of(hit).attachments
    place, *others = _picked(listed, name)
    if others:
        raise _which(listed, "ambiguous", "There is more than one")
    if kept := holder.mailbox.index.item(hit.number, place + 1):
        text = kept.passage.text
    else:
        text = _text_of(server, *_same(listed, holder.attachments(hit.id))[place])
        if len(text) <= mime.MAX_BODY_CHARACTERS:
            holder.mailbox.add_attachment(hit.number, place + 1, listed[place].name, text)
    end = offset + PAGE_CHARACTERS
    note = f"The text was cut. For the rest, pass offset={end}." if text[end:] else None
    return AttachmentText(
        name=listed[place].name,
        sender=str(mail_of(hit).sender)[:2000],
        text=text[offset:end],
        note=note,
    )


@toolbox.tool("change", "Save an attachment", only_adds=True, cues=("attach", "download"))
def mail_save_attachment(
    server: MailServer,
    call: Call,
    id: a.MailId,
    path: Annotated[str, about("A folder (end a new one with /), or the new file's path")],
    name: Name = "",
    account: a.AccountName = None,
) -> Change:
    """Save one attachment of an email as a file, or with no name all of them."""
    holder, hit = server.message(call, id, account)
    files = paths.writing_scope(call.scope)
    require(files, "files", "change")
    listed = mail_of(hit).attachments
    # A refusal can name any of these folders, or tell what is in it.
    call.cited.update(files.change)
    places, where = _picked(listed, name), _destination(files, path)
    call.cited -= set(files.change) - set(paths.roots_of(files, "change", where))
    into = where.is_dir() or path.endswith("/") or len(places) > 1
    if os.path.lexists(where) and not (into and where.is_dir()):
        raise EquerryError("invalid_state", f"{where} is taken. Choose another name.")
    attached = _same(listed, holder.attachments(hit.id))
    writes: dict[Path, Part] = {}
    lines = []
    for file, part in (attached[place] for place in places):
        target, data = _free(where, file.name, writes) if into else where, part.content()
        if len(data) > MAX_SAVED_BYTES:
            raise EquerryError("too_large", "The file is over 50 MB. Save it in a mail program.")
        paths.require_creatable(files, target)
        lines.append(f"Save {one_line(file.name)} ({size(len(data))}) as {inert_name(target)}")
        item = Item(key=str(target), label=lines[-1])
        writes[target] = Part(
            server="files",
            action="write",
            sources=(paths.allowed(files, "change", target),),
            target=str(target),
            payload={"blob": server.blobs.put(data), "creates": paths.missing_folders(target)},
            facts=Facts(items=(item,), places=(str(target.parent),)),
        )
    what = (
        one_line(listed[places[0]].name) if len(places) == 1 else count(len(places), "attachment")
    )
    leaves = "This account is local-only. Unless the folder is too, a remote model could read this."
    change = Change(
        summary=f"Save {what} to {where}",
        preview="\n".join(lines),
        parts=tuple(writes.values()),
        warnings=(leaves,) * holder.settings.local_only,
    )
    homes = messages.homes(messages.copies(holder.mailbox, [hit.id])[hit.id])
    return sections.needing(change, holder.name, homes)


def _picked(listed: list[mime.Attachment], name: str) -> list[int]:
    if not listed:
        raise EquerryError("not_found", "That mail has no attachment. Read it with mail_read.")
    key, every = words.fold(name.strip()), list(enumerate(listed))
    if not key:
        return [place for place, file in every if not file.inline] or list(range(len(listed)))
    found = (
        [place for place, file in every if words.fold(file.name) == key]
        or [place for place, _ in every if str(place + 1) == key]
        or [place for place, file in every if key in words.fold(file.name)]
    )
    if len(found) != 1:
        raise _which(listed, "ambiguous" if found else "not_found", f"{name[:80]!r} is not one")
    return found


def _which(listed: list[mime.Attachment], code: Code, cause: str) -> EquerryError:
    names = ", ".join(f"{n}: {one_line(file.name, 80)}" for n, file in enumerate(listed[:30], 1))
    return EquerryError(code, f"{cause} attachment. Pass a name or number as `name`: {names}.")


def _same(listed: list[mime.Attachment], found: list[mime.Attached]) -> list[mime.Attached]:
    """The downloaded attachments in the order of the index, which may know only an outline."""
    left = list(found)
    ordered = []
    for file in listed:
        match = next((each for each in left if each[0].name == file.name), None)
        if match is None:
            raise EquerryError(
                "unavailable", f"{one_line(file.name)} cannot be taken out. Use a mail program."
            )
        left.remove(match)
        ordered.append(match)
    return ordered


def _text_of(server: MailServer, file: mime.Attachment, part: parts.Part) -> str:
    data, name, label = part.content(), file.name, part.charset()
    if file.type in parts.CALENDARS or name.lower().endswith(".ics"):
        return invitations.as_text(data, label, server.zone) or decoding.decode(data)
    if file.type == "text/plain" and label and b"\0" not in data:
        return decoding.unix_lines(decoding.decode(data, label)).removeprefix("\ufeff")
    if not documents.is_document(name):
        name += mimetypes.guess_extension(file.type) or ""
    return documents.text_of(name if documents.is_document(name) else file.name, data)


def _destination(files: Scope, text: str) -> Path:
    readings = paths.readings(files, "change", text)
    inside = [path for path in readings if paths.roots_of(files, "change", path)]
    found = [path for path in inside if os.path.lexists(path)] or inside or readings[:1]
    if len(found) > 1:
        choices = ", ".join(map(str, found[:8]))
        raise EquerryError("ambiguous", f"{text} could be {choices}. Give the whole path.")
    paths.allowed(files, "change", found[0])
    paths.check_new(found[0])
    return found[0]


def _free(folder: Path, name: str, taken: Container[Path]) -> Path:
    """A stranger chose the name, so it cannot lead elsewhere, hide, or replace a file."""
    plain = re.sub(r"[\\:]", "_", inert_name(re.split(r"[/\\]", name)[-1])).lstrip(". -~")
    stem, suffix = os.path.splitext(plain or "attachment")
    stem, suffix = stem.encode()[:180].decode(errors="ignore"), suffix[:16]
    tries = (folder / f"{stem}{f' ({n})' * (n > 1)}{suffix}" for n in numbers(1))
    return next(path for path in tries if not os.path.lexists(path) and path not in taken)
