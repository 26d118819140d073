"""Finds addresses and links in text."""

import re

from capabilities.addresses import envelope_form

_ADDRESS = re.compile(r"(?<![\w.+%'-])[\w.+%'-]{1,64}@[\w-]+(?:\.[\w-]+)*")
# Chinese and Japanese put no space around an address.
_UNSPACED = re.compile("[\u3040-\u9fff]+")
_REST = r"[^\s<>\"'`|\\“”‘’]"
_LINK = rf"(?<![a-z0-9])(?:[a-z][a-z0-9+]{{1,15}}://|www\.){_REST}+"
# Without a scheme, most endings are also those of files, so a host needs a path or a usual one.
_LABELS = r"(?<![\w@./-])(?:[\w-]{1,63}\.){1,10}"
_USUAL = "com|org|net|edu|gov|info|biz|io|co|me|dev|xyz|top|online|site|de|uk|fr|eu|ru|cn|test"
_NO_DOMAIN = r"(?!(?:js|ts|txt|json|html?|css|csv|pdf|ya?ml|toml|docx?|xlsx?)/)"
_BARE = (
    rf"(?:{_LABELS}{_NO_DOMAIN}(?:[a-z]{{2,24}}(?=(?::\d+)?/)|{_USUAL})"
    rf"|(?<![\w.])\d{{1,3}}(?:\.\d{{1,3}}){{3}})"
    rf"(?![\w@-]|\.\w)(?:[:/?]{_REST}*)?"
)
_WHOLE = re.compile(_LINK, re.IGNORECASE)
_ANY = re.compile(f"{_LINK}|{_BARE}", re.IGNORECASE)


def plain(address: str) -> str:
    """The form in which addresses are compared."""
    return (envelope_form(address) or address).lower()


def addresses(text: str) -> set[str]:
    found = _ADDRESS.findall(f"{text} {_UNSPACED.sub(' ', text)}") if "@" in text else ()
    # A quote may be part of the address, or stand before it.
    return {plain(form) for each in found for form in (each, each.lstrip("'."))}


def without_addresses(text: str, gap: str = " ") -> str:
    return _ADDRESS.sub(gap, text)


def without_either(text: str, gap: str = " ") -> str:
    return without_addresses(_ANY.sub(gap, text), gap)


def in_header(field: str) -> str:
    """The address in `Name <address>`. The name may pose as another."""
    named = re.search(r"<([^<>]+)>[^<>]*$", field)
    return plain(named[1] if named else field.partition(" ")[0])


def links(text: str, *, bare: bool = True) -> dict[str, str]:
    """Each link as it is written, under the form in which links are compared."""
    return {_compared(link): link for link in _written(text, bare=bare)}


def _written(text: str, *, bare: bool = True) -> list[str]:
    return [each.rstrip(".,;:!?)]}*_") for each in (_ANY if bare else _WHOLE).findall(text)]


def host(link: str) -> str:
    """The host that a browser would go to, which is what follows any `@`."""
    authority = re.split(r"[/?#]", re.sub(r"^[\w+]+://", "", link))[0]
    return authority.rpartition("@")[2].lower()


def is_quoted(value: str, typed: str) -> bool:
    """Whether all of `value` is a link or a run of whole words from `typed`. Nothing that could
    carry a message is overlooked, so not even a letter's case within a path."""
    if not value:
        return True
    if ("/" in value or "." in value) and _exactly(value) in map(_exactly, _written(typed)):
        return True
    phrase = re.compile(rf"(?<![^\s(\"“'‘]){re.escape(value)}[.,;:!?)\"”'’]*(?!\S)", re.IGNORECASE)
    found = phrase.search(" ".join(typed.split()))
    usual = "/" not in value and (value.islower() or value.istitle())
    return bool(found and (value in found[0] or usual))


def _exactly(link: str) -> str:
    first, _, rest = re.sub(r"(?i)^https?://", "", link).partition("/")
    return f"{first.lower()}/{rest}"


def _compared(link: str) -> str:
    first, slash, rest = re.sub(r"(?i)^(https?://)?(www\.)?", "", link).partition("/")
    return (first.lower() + slash + rest).rstrip("/")
