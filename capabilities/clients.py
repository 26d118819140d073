"""A client is another program that uses Equerry's servers over MCP, under grants of its own."""

import re

from capabilities.errors import EquerryError
from capabilities.grants import ASSISTANT, Caller
from capabilities.records import Record


class OutsideClient(Record):
    # The servers that it has connected to, and those of them that the owner has yet to hear of.
    asked: tuple[str, ...] = ()
    unanswered: tuple[str, ...] = ()
    # Whether the owner may say yes inside the client.
    approves: bool = False
    # SHA-256 of its token for HTTP.
    token: str | None = None


def caller_for(name: str) -> Caller:
    """What a client reads may go anywhere, so it counts as remote. Nothing from it is typed."""
    if name == ASSISTANT or not re.fullmatch(r"\w[\w.@+ -]{0,63}", name):
        raise EquerryError(
            "invalid_argument",
            f"{name[:80]!r} cannot name a client. Use up to 64 letters and digits, other than "
            f"{ASSISTANT}.",
        )
    return Caller(holder=name, remote=True)
