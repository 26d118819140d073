"""Builds a message, freezes it, and draws its preview from the same values."""

import mimetypes
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from email.header import Header
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, make_msgid

from capabilities.addresses import checked_address
from capabilities.errors import EquerryError
from capabilities.facts import Facts, Item
from capabilities.text import one_line, size

MAX_MESSAGE_BYTES = 35_000_000

_MAX_REFERENCES = 20
_LINE_BREAK = re.compile("[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")


def single_line(what: str, text: str) -> str:
    if _LINE_BREAK.search(text):
        raise EquerryError(
            "invalid_argument", f"{what} has a line break or control code. Remove it."
        )
    return text.strip()


@dataclass(frozen=True)
class Enclosure:
    name: str
    data: bytes
    # Where it comes from, for the preview.
    origin: str
    type: str | None = None
    charset: str | None = None


@dataclass(frozen=True)
class Frozen:
    data: bytes
    preview: str
    sender: str
    recipients: tuple[str, ...]
    subject: str
    message_id: str
    warnings: tuple[str, ...]
    facts: Facts


@dataclass(frozen=True)
class Letter:
    sender: str
    to: Sequence[str]
    subject: str
    body: str
    cc: Sequence[str] = ()
    files: Sequence[Enclosure] = ()
    # The Message-IDs that this one follows, ending with the one it answers.
    thread: Sequence[str] = ()
    warnings: tuple[str, ...] = ()
    # An iTIP method and its iCalendar text, for calendar programs to act on (RFC 6047).
    invitation: tuple[str, str] | None = None
    message_id: str | None = None
    facts: Facts = field(default_factory=Facts)

    def frozen(self, full_name: str | None, date: datetime | None = None) -> Frozen:
        sender = checked_address(self.sender)
        message = EmailMessage(SMTP.clone(cte_type="7bit"))
        name = single_line("The owner's name", full_name or "")
        message["From"] = Address(name, addr_spec=sender)
        # Others' names stay out of the preview and the header: a stranger chose them, and one
        # could pose as an address.
        unique: dict[str, tuple[str, str]] = {}
        for header, given in (("To", self.to), ("Cc", self.cc)):
            for address in map(checked_address, given):
                unique.setdefault(address.lower(), (header, address))
        head = [f"From: {name} <{sender}>" if name else f"From: {sender}"]
        for header in ("To", "Cc"):
            if addresses := [address for under, address in unique.values() if under == header]:
                message[header] = [Address(addr_spec=address) for address in addresses]
                head.append(f"{header}: {', '.join(addresses)}")
        message_id = self.message_id or make_msgid(domain=sender.rpartition("@")[2])
        verbatim = {"Subject": _encoded(self.subject), "Message-ID": message_id}
        if date:
            verbatim["Date"] = format_datetime(date)
        if self.thread:
            kept = dict.fromkeys((self.thread[0], *self.thread[-_MAX_REFERENCES:]))
            verbatim |= {"In-Reply-To": self.thread[-1], "References": "\r\n ".join(kept)}
        for header, value in verbatim.items():
            message.set_raw(header, _Verbatim(header, value))
        if "\0" in self.body:
            raise EquerryError(
                "invalid_argument", "Text cannot hold a NUL character. Leave it out."
            )
        message.set_content(self.body)
        if self.invitation:
            method, text = self.invitation
            parameters = {"method": method, "charset": "utf-8"}
            message.add_alternative(text.encode(), "text", "calendar", params=parameters)
        data = b""
        if sum(len(file.data) for file in self.files) <= MAX_MESSAGE_BYTES:
            for file in self.files:
                _attach(message, file)
            data = message.as_bytes()
        if not 0 < len(data) <= MAX_MESSAGE_BYTES:
            raise EquerryError("too_large", "The message is over the limit of 35 MB. Attach less.")
        head += [f"Subject: {self.subject}"]
        head += [f"Attached: {one_line(f.origin)} ({size(len(f.data))})" for f in self.files]
        recipients = tuple(address for _, address in unique.values())
        preview = "\n".join([*head, "", self.body])
        item = Item(
            key=message_id,
            label=one_line(f"To {', '.join(recipients)}: {self.subject}"),
            shown=preview,
        )
        facts = self.facts.model_copy(update={"people": recipients, "items": (item,)})
        return Frozen(
            data, preview, sender, recipients, self.subject, message_id, self.warnings, facts
        )


def signed(body: str, signature: str | None) -> str:
    text = (signature or "").strip().removeprefix("-- \n")
    if not text or body.rstrip().endswith(text):
        return body
    return f"{body.rstrip()}\n\n-- \n{text}".lstrip("\n")


def _attach(message: EmailMessage, file: Enclosure) -> None:
    guessed, packed = mimetypes.guess_type(file.name)
    kind = file.type or (None if packed else guessed) or ""
    if not re.fullmatch(r"(?!message/|multipart/)[\w.+-]+/[\w.+-]+", kind, re.ASCII):
        kind = "application/octet-stream"
    main, sub = kind.split("/")
    # `email` would decode an encoded word in the name, line breaks and all.
    name = one_line(file.name).replace("=?", "=_")
    label = (
        file.charset
        if main == "text" and re.fullmatch(r"[A-Za-z0-9_.-]+", file.charset or "")
        else None
    )
    params = {"charset": label} if label else None
    message.add_attachment(file.data, maintype=main, subtype=sub, filename=name, params=params)


def _encoded(subject: str) -> str:
    """Text that looks like an encoded word is encoded itself, or it would be read as one."""
    plain = subject.isascii() and "=?" not in subject and len(subject) < 900
    return (
        subject if plain else Header(subject, "utf-8", header_name="Subject").encode(linesep="\r\n")
    )


class _Verbatim(str):
    """A header value that is written as it is. Left to itself, `email` would decode and refold it,
    turning a long Message-ID into encoded words, which breaks threading."""

    name: str

    def __new__(cls, name: str, value: str) -> "_Verbatim":
        header = super().__new__(cls, value)
        header.name = name
        return header

    def fold(self, *, policy: object) -> str:
        return f"{self.name}: {self}\r\n"
