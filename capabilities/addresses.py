"""Mail addresses: which can be written to, and which are the owner's."""

import re
from collections.abc import Collection

from capabilities.errors import EquerryError

_LOCAL_PART = r"[\w!#$%&'*+/=?^`{|}~-]+(?:\.[\w!#$%&'*+/=?^`{|}~-]+)*"
_ADDRESS = re.compile(rf"{_LOCAL_PART}@[a-z0-9-]+(?:\.[a-z0-9-]+)*", re.ASCII | re.IGNORECASE)


def envelope_form(address: str) -> str | None:
    """The address as it goes on the envelope, if it can. A foreign domain gets its `xn--` form."""
    local, _, domain = address.rpartition("@")
    try:
        plain = f"{local}@{domain.encode('idna').decode()}"
    except UnicodeError:
        return None
    return plain if len(plain) < 320 and _ADDRESS.fullmatch(plain) and "=?" not in plain else None


def checked_address(address: str) -> str:
    if not (plain := envelope_form(address)):
        raise EquerryError(
            "invalid_argument",
            f"{address[:100]!r} is not a mail address. Write one like kim@example.org.",
        )
    return plain


def is_among(address: str, known: Collection[str]) -> bool:
    """`known` is in lower case, and may hold `*@DOMAIN`. A `+tag` makes no other address."""
    local, _, domain = address.lower().rpartition("@")
    return any(f"{form}@{domain}" in known for form in (local, local.partition("+")[0], "*"))
