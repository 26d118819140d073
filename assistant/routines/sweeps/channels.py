"""The ways to reach a person. A new one is a line in `CHANNELS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from assistant.routines.sweeps.cells import BadCell, quoted
from capabilities.addresses import envelope_form
from capabilities.origins import spotting


@dataclass(frozen=True)
class Message:
    to: str
    subject: str
    body: str
    attachments: tuple[str, ...]
    account: str | None


@dataclass(frozen=True)
class Channel:
    # What a list may call it.
    names: tuple[str, ...]
    # The column that has the address, and the one address in such a cell.
    column: str
    address: Callable[[str], str]
    tool: str
    action: str
    arguments: Callable[[Message], dict[str, Any]]


def mail_address(cell: str) -> str:
    text = cell.strip().removeprefix("mailto:").rstrip(".;,")
    address = envelope_form(spotting.in_header(text)) if text.count("@") == 1 else None
    if not (address and "." in address.rpartition("@")[2]):
        raise BadCell(f"{quoted(cell)} is not one mail address. Write it like kim@example.org.")
    return address


def _mail(message: Message) -> dict[str, Any]:
    given = {"attachments": list(message.attachments), "account": message.account}
    said = {"to": [message.to], "subject": message.subject, "body": message.body}
    return said | {name: value for name, value in given.items() if value}


CHANNELS = {
    "mail": Channel(
        ("mail", "email", "e-mail", "e mail", "courriel", "correo"),
        "email",
        mail_address,
        "mail_send",
        "mail send",
        _mail,
    ),
}
