"""Notices text that was copied word for word."""

import re
from collections.abc import Iterable

from capabilities.origins import spotting

RUN_OF_WORDS = 6

_DATE = re.compile(r"\d{4}-\d\d-\d\d(T[\d:+.-]+)?|\d\d?[./]\d\d?[./]\d{4}")
# A code, a key or an account number; or a clause of a script that has no spaces.
_TELLING = re.compile(r"(?=(?:\D*\d){5})\w{6,}|(?=\D*\d)(?=\d*\D)\w{8,}|.*[\u3040-\u9fff]{8}.*")


def marks(texts: Iterable[str]) -> set[str]:
    """What two texts share only if one was copied: a run of words, or one telling word."""
    found: set[str] = set()
    for text in texts:
        words = re.findall(r"\w+", _DATE.sub(" ", spotting.without_addresses(text)).casefold())
        found.update(word for word in words if 6 <= len(word) <= 200 and _TELLING.fullmatch(word))
        runs = zip(*(words[start:] for start in range(RUN_OF_WORDS)), strict=False)
        found.update(map(" ".join, runs))
    return found
