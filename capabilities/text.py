"""Makes outside text safe to show."""

import re
from collections.abc import Sequence

# What stands in place of a password in the journal and in prompts.
SECRET = "[secret]"

# Control characters (but not tab or line feed), marks that reorder or hide text, and surrogates.
# Joiners stay: emoji and Persian need them, and they cannot move other text.
_ACTIVE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)


def inert(text: str) -> str:
    """Spell out every character that a terminal would act on, so that none can forge a screen."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def inert_name(name: object) -> str:
    """A name as it is, spaces and all, that cannot pass for more than one line."""
    return inert(str(name)).replace("\n", "\\n")


def one_line(text: str, width: int | None = None) -> str:
    """Inert text with its white space collapsed, cut to `width` characters."""
    line = inert(" ".join(text.split()))
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def mail_label(subject: str, sender: str) -> str:
    return f"the mail “{one_line(subject, 60)}” from {one_line(sender, 80)}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def some(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" * (len(names) > most)
    return one_line(", ".join(names[:most]) + more)


def size(length: float) -> str:
    """A number of bytes in decimal units, as file managers and model hubs show it."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if length >= scale:
            return f"{length / scale:.1f} {unit}"
    return count(int(length), "byte")
