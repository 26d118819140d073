"""Puts words together again that were taken apart to be printed."""

import re
import unicodedata

# Each accent that may be drawn on its own: its combining form, and the letters that it goes on.
_ACCENTS = {
    "¨": ("\u0308", "aeiıouy"),
    "´": ("\u0301", "aeiıouy"),
    "`": ("\u0300", "aeiıou"),
    "ˆ": ("\u0302", "aeiıou"),
    "˜": ("\u0303", "ano"),
    "ˇ": ("\u030c", "cdenrstz"),
    "˘": ("\u0306", "ag"),
    "˚": ("\u030a", "au"),
    "˝": ("\u030b", "ou"),
    "˙": ("\u0307", "ez"),
    "¸": ("\u0327", "cst"),
}
_WORD = r"[^\W\d_]+"
_BROKEN = re.compile(rf"(?<!\S)(\S*?[^\W\d_]) ?([-\u2010\xad]) *\n *({_WORD})(\S*) *\n?")
# "Ein- und Ausgang", "pre- and post-war": the hyphen stands for a part that was left out.
_CONJUNCTIONS = {"and", "or", "to", "und", "oder", "bis", "bzw", "sowie", "og", "och"}
_ALWAYS_HYPHENATED = {"well", "self", "non", "half", "so", "long", "short", "high", "follow"}


def undone(pages: list[str]) -> list[str]:
    """The whole document is the evidence for what a sign on one page means."""
    whole = "\n".join(pages)
    for accent in _ACCENTS:
        if accent in whole and (pattern := _placing(accent, whole)):
            pages = [pattern.sub(_accented, page) for page in pages]
    pages = [re.sub(r"(?<=\w) (?=[\u0300-\u036f])", "", page) for page in pages]
    pages = [unicodedata.normalize("NFC", page) for page in pages]
    unbroken = _BROKEN.sub(" ", "\n".join(pages)).lower()
    known = set(re.findall(rf"{_WORD}(?:-{_WORD})*", unbroken))
    pages = [_BROKEN.sub(lambda found: _joined(found, known), page) for page in pages]
    return [re.sub("(?<=(.))\xad(?=(.?))", _soft_hyphen, page) for page in pages]


def _soft_hyphen(found: re.Match[str]) -> str:
    """Some fonts call every hyphen a soft one, even in a date."""
    before, after = found.groups()
    return "" if before.isalpha() and (after.islower() or not after) else "-"


def _placing(accent: str, text: str) -> re.Pattern[str] | None:
    """Whether the accent is drawn before its letter or after it, if it is an accent at all."""
    letters = _ACCENTS[accent][1]
    letter, sign = f"(?P<letter>[{letters}{letters.upper()}])", f"(?P<accent>{accent})"
    if accent == "`":
        # Before a word it opens a quotation, except in French "à".
        sign = rf"(?:(?<=\w)|(?=` ?a\b)){sign}"
    patterns = [re.compile(f"{sign} ?{letter}"), re.compile(f"{letter} ?{sign}")]
    best = max(patterns, key=lambda pattern: len(pattern.findall(text)))
    # People also type an acute as an apostrophe, and graves around code.
    return best if len(best.findall(text)) > 0.8 * text.count(accent) else None


def _accented(found: re.Match[str]) -> str:
    return found["letter"].replace("ı", "i") + _ACCENTS[found["accent"]][0]


def _joined(found: re.Match[str], known: set[str]) -> str:
    """Moves the rest of a word up a line, and keeps a hyphen that may belong to the word."""
    start, hyphen, tail, rest = found.groups()
    if hyphen == "\xad":
        return f"{start}{tail}{rest}\n"
    head = re.findall(_WORD, start)[-1]
    first, second = head.lower(), tail.lower()
    if first + second in known and f"{first}-{second}" not in known:
        return f"{start}{tail}{rest}\n"
    if second in _CONJUNCTIONS or found[0][len(start)] == " ":
        return found[0]
    belongs = (
        f"{first}-{second}" in known
        or first in _ALWAYS_HYPHENATED
        or len(head) == 1
        or head[-1].isupper() != tail[0].isupper()
        # An address, or a compound of more than two words.
        or re.search(r"[-/@]\w|\.\w\w", start + tail + rest)
        or all(len(word) > 3 and word in known for word in (first, second))
    )
    return f"{start}{'-' if belongs else ''}{tail}{rest}\n"
