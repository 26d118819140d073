"""The tools that propose to send, answer and forward mail, or to leave it as a draft."""

import re
from dataclasses import replace
from datetime import datetime
from pathlib import PurePath
from typing import Annotated

from capabilities import sections
from capabilities.addresses import envelope_form
from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.facts import Facts, Thing
from capabilities.grants import require
from capabilities.text import inert_name, mail_label
from mcp_servers.kit.mime import Mail
from mcp_servers.kit.tools import Call, Strings, Toolbox, about
from mcp_servers.mail import quoting
from mcp_servers.mail.account import Account
from mcp_servers.mail.effects import deliver, drafts
from mcp_servers.mail.effects.letter import Enclosure, Letter, signed, single_line
from mcp_servers.mail.index.mailbox import mail_of
from mcp_servers.mail.server import MailServer
from mcp_servers.mail.tools import addressing
from mcp_servers.mail.tools import arguments as a

MAX_RECIPIENTS = 500

toolbox = Toolbox()

_TO = "Addresses, or names of people in the owner's mail"
To = Annotated[Strings, about(_TO, copies="person", min_length=1, max_length=MAX_RECIPIENTS)]
Cc = Annotated[Strings | None, about(_TO, copies="person", max_length=MAX_RECIPIENTS)]
Subject = Annotated[str, about("One line", max_length=1000)]
Body = Annotated[
    str, about("Plain text, in the owner's voice: see mail_voice", max_length=1_000_000)
]
Files = Annotated[Strings | None, about("Paths of files", max_length=100)]
Sender = Annotated[str | None, about("Another of the owner's addresses", max_length=500)]
Everyone = Annotated[bool, about("Reply to everyone who got it")]


@toolbox.tool(
    "change", "Send a mail", only_adds=True, outward=True, file_arguments=("attachments",)
)
def mail_send(
    server: MailServer,
    call: Call,
    to: To,
    subject: Subject,
    body: Body,
    cc: Cc = None,
    attachments: Files = None,
    sender: Sender = None,
    account: a.AccountName = None,
) -> Change:
    """Send a new email to someone."""
    holder, address = addressing.sending(server, call, account, sender, draft=False)
    deliver.require_smtp(holder)
    letter = Letter(address, [], single_line("The subject", subject), body)
    return _sending(server, holder, _completed(server, call, holder, letter, to, cc, attachments))


@toolbox.tool(
    "change", "Reply to a mail", only_adds=True, outward=True, file_arguments=("attachments",)
)
def mail_reply(
    server: MailServer,
    call: Call,
    id: a.MailId,
    body: Body,
    all: Everyone = False,
    cc: Cc = None,
    attachments: Files = None,
    account: a.AccountName = None,
) -> Change:
    """Reply to the sender of an email that was found before."""
    holder, mail = _original(server, call, id, account)
    letter = _reply(holder, mail, body, all)
    letter = _completed(server, call, holder, letter, [], cc, attachments)
    return _about(holder, id, _sending(server, holder, letter))


@toolbox.tool("change", "Forward a mail", only_adds=True, outward=True, cues=("forward", "fwd"))
def mail_forward(
    server: MailServer,
    call: Call,
    id: a.MailId,
    to: To,
    body: Body = "",
    cc: Cc = None,
    account: a.AccountName = None,
) -> Change:
    """Forward an email that was found before, with its attachments, under an optional note."""
    holder, mail = _original(server, call, id, account)
    deliver.require_smtp(holder)
    subject = _subject(mail, "" if quoting.is_forward(mail.subject) else "Fwd: ")
    letter = Letter(addressing.written_to(holder, holder.own(), mail), [], subject, body)
    letter = _completed(server, call, holder, letter, to, cc, None)
    files = [
        Enclosure(file.name, part.content(), file.name, file.type, part.charset())
        for file, part in (holder.attachments(id.strip()) if mail.attachments else ())
        if not file.enclosed
    ]
    text = f"{letter.body}\n\n---------- Forwarded message ----------\n{mail.as_text()}"
    text = text.lstrip("\n").replace("\0", "")
    label = mail_label(mail.subject, mail.sender.either)
    whole = Thing(key=id, label=label, names=(id.strip(), mail.subject, str(mail.sender)))
    facts = Facts(carries=(whole,))
    letter = replace(letter, body=text, files=files, facts=facts)
    return _about(holder, id, _sending(server, holder, letter))


@toolbox.tool(
    "change", "Save a draft", only_adds=True, file_arguments=("attachments",), cues=("draft",)
)
def mail_draft(
    server: MailServer,
    call: Call,
    body: Body,
    to: Cc = None,
    subject: Subject = "",
    reply_to: Annotated[str | None, about("The id of a mail to answer", copies="id")] = None,
    all: Everyone = False,
    cc: Cc = None,
    attachments: Files = None,
    sender: Sender = None,
    account: a.AccountName = None,
) -> Change:
    """Save a new email or a reply in Drafts, for the owner to finish. Nothing is sent."""
    if reply_to:
        holder, mail = _original(server, call, reply_to, account)
        letter = _reply(holder, mail, body, all)
        if sender:
            _, address = addressing.sending(server, call, holder.name, sender, draft=True)
            letter = replace(letter, sender=address)
    else:
        holder, address = addressing.sending(server, call, account, sender, draft=True)
        letter = Letter(address, [], "", body)
    letter = replace(letter, subject=single_line("The subject", subject) or letter.subject)
    letter = _completed(server, call, holder, letter, to or [], cc, attachments)
    frozen = letter.frozen(holder.settings.full_name, datetime.now(server.zone))
    change = drafts.change(holder, server.blobs, frozen)
    return _about(holder, reply_to, change) if reply_to else change


def _original(server: MailServer, call: Call, id: str, account: str | None) -> tuple[Account, Mail]:
    holder, hit = server.message(call, id, account)
    require(call.scope, "mail", "change", [holder.name])
    return holder, mail_of(hit)


def _about(account: Account, id: str, change: Change) -> Change:
    """Answering or passing on a mail needs the grant to change its folder."""
    return sections.needing(change, account.name, account.open_folders([id.strip()]))


def _reply(account: Account, mail: Mail, body: str, everyone: bool) -> Letter:
    own = account.own()
    to, cc = addressing.answering(own, mail, everyone=everyone)
    if len(to) + len(cc) > 2 * MAX_RECIPIENTS:
        raise EquerryError("too_large", "That mail went to too many people. Reply to the sender.")
    return Letter(
        sender=addressing.written_to(account, own, mail),
        to=to,
        cc=list(filter(envelope_form, cc)),
        warnings=tuple(
            f"{odd[:100]!r} is no usable address, and is left out."
            for odd in cc
            if not envelope_form(odd)
        ),
        subject=_subject(mail, "" if quoting.is_reply(mail.subject) else "Re: "),
        body=body,
        thread=[*mail.references, mail.message_id] if mail.message_id else [],
        facts=Facts(answers=tuple(filter(None, [envelope_form(mail.sender.address)]))),
    )


def _subject(mail: Mail, prefix: str) -> str:
    return prefix + re.sub(r"[\x00-\x1f\x7f]", " ", mail.subject[:1000])


def _completed(
    server: MailServer,
    call: Call,
    account: Account,
    letter: Letter,
    to: list[str],
    cc: list[str] | None,
    paths: list[str] | None,
) -> Letter:
    """With the signature, and the people and files that the caller named."""
    files = [call.files[path] for path in paths or []]
    carried = (
        Thing(key=f.path, label=f"the file {inert_name(f.path)}", names=(PurePath(f.path).name,))
        for f in files
    )
    places = (account.name, *(str(PurePath(f.path).parent) for f in files))
    return replace(
        letter,
        to=[*letter.to, *addressing.resolved(server, call, to)],
        cc=[*letter.cc, *addressing.resolved(server, call, cc or [])],
        body=signed(letter.body, account.settings.signature),
        files=[Enclosure(PurePath(f.path).name, server.blobs.get(f.blob), f.path) for f in files],
        facts=letter.facts.model_copy(update={"carries": tuple(carried), "places": places}),
    )


def _sending(server: MailServer, account: Account, letter: Letter) -> Change:
    if not letter.to:
        raise EquerryError("invalid_argument", "There is no recipient. Give one in `to`.")
    return deliver.change(account, server.blobs, letter.frozen(account.settings.full_name))
