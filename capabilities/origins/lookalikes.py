"""Addresses that could pass for one that the owner knows."""

import re
from collections.abc import Iterable
from contextlib import suppress

_ALIKE = (("rn", "m"), ("vv", "w"), ("0", "o"), ("1", "l"), ("i", "l"))
# Shorter names are often one letter apart by chance.
_LONG_ENOUGH = 6


def imitated(address: str, known: Iterable[str], *, typed: bool) -> str | None:
    """The known address that this one resembles. The owner's typing is doubted less: only for a
    slip in the domain of someone they know."""
    local, domain = _halves(address)
    for other in known:
        their_local, their_domain = _halves(other)
        if domain == their_domain:
            alike = not typed and _slips(local, their_local)
        elif local == their_local:
            alike = _slips(domain, their_domain) or (not typed and _borrows(domain, their_domain))
        else:
            alike = not typed and _slips(domain, their_domain)
        if alike:
            return other
    return None


def likeness(address: str, other: str) -> str:
    (local, domain), (their_local, their_domain) = _halves(address), _halves(other)
    if local == their_local or domain == their_domain:
        return f"{address} looks like {other}, but is another address."
    return f"The domain of {address} looks like {their_domain}, but is another."


def _halves(address: str) -> tuple[str, str]:
    local, _, domain = address.rpartition("@")
    if "xn--" in domain:
        with suppress(UnicodeError):
            domain = domain.encode().decode("idna")
    return local, domain


def _borrows(domain: str, theirs: str) -> bool:
    """As example.co and example.org.mail.test borrow from example.org."""
    name = theirs.rpartition(".")[0].rpartition(".")[2]
    return len(name) > 3 and name in re.split(r"[.-]", domain) and not domain.endswith(f".{theirs}")


def _slips(one: str, other: str) -> bool:
    if one == other or abs(len(one) - len(other)) > 2:
        return False
    # A letter from another alphabet may look like any of ours.
    foreign = len(one) == len(other) and all(
        a == b or not a.isascii() for a, b in zip(one, other, strict=True)
    )
    close = min(len(one), len(other)) >= _LONG_ENOUGH and _one_edit_apart(one, other)
    return foreign or close or _shape(one) == _shape(other)


def _shape(text: str) -> str:
    for written, seen in _ALIKE:
        text = text.replace(written, seen)
    return text


def _one_edit_apart(one: str, other: str) -> bool:
    """By a letter that is added, dropped, replaced, or swapped with the next."""
    same = next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), None)
    if same is None:
        return abs(len(one) - len(other)) == 1
    a, b = one[same:], other[same:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])
