"""The ways to reach a person. A new one is a line in `CHANNELS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from assistant.channels import numbers
from assistant.routines.sweeps.cells import BadCell, quoted
from capabilities.addresses import envelope_form
from capabilities.errors import EquerryError
from capabilities.origins import spotting


@dataclass(frozen=True)
class Message:
    to: str
    subject: str
    body: str
    # For a channel with no subject and no attachments.
    text: str
    attachments: tuple[str, ...]
    account: str | None


@dataclass(frozen=True)
class Channel:
    # What a list may call it.
    names: tuple[str, ...]
    # The column that has the address, and the one address in such a cell. A phone number is read
    # beside that of a line.
    column: str
    address: Callable[[str, str | None], str]
    tool: str
    action: str
    arguments: Callable[[Message], dict[str, Any]]


def mail_address(cell: str) -> str:
    text = cell.strip().removeprefix("mailto:").rstrip(".;,")
    address = envelope_form(spotting.in_header(text)) if text.count("@") == 1 else None
    if not (address and "." in address.rpartition("@")[2]):
        raise BadCell(f"{quoted(cell)} is not one mail address. Write it like kim@example.org.")
    return address


def phone_number(cell: str, beside: str | None) -> str:
    try:
        return numbers.read(cell, beside)
    except EquerryError as error:
        raise BadCell(error.message) from None


def _texting(name: str, *others: str) -> Channel:
    def arguments(message: Message) -> dict[str, Any]:
        return {"to": message.to, "text": message.text, "channel": name}

    return Channel(
        (name, *others), "phone", phone_number, "message_send", "message send", arguments
    )


def _mail(message: Message) -> dict[str, Any]:
    given = {"attachments": list(message.attachments), "account": message.account}
    said = {"to": [message.to], "subject": message.subject, "body": message.body}
    return said | {name: value for name, value in given.items() if value}


CHANNELS = {
    "mail": Channel(
        ("mail", "email", "e-mail", "e mail", "courriel", "correo"),
        "email",
        lambda cell, _: mail_address(cell),
        "mail_send",
        "mail send",
        _mail,
    ),
    "sms": _texting("sms", "text", "texts", "text message", "txt"),
    "whatsapp": _texting("whatsapp", "whats app", "wa"),
}
