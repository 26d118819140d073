"""Turns what someone typed into FTS5 queries, and finds the part of a text that matches."""

import re
import unicodedata
from collections import Counter
from itertools import islice

MAX_TERMS = 64

# Words that frame a question without saying what it is about.
_FILLER = """a about all an and any are as at be by can could did do does find for from has have
how i in is it me much my of on or our please s say says show tell that the there this to us was we
were what when where which who will with you your"""
FILLER = frozenset(_FILLER.split())

# Letters that Unicode does not take apart, though people type them plain.
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "\u2019": "'"}
)
# Thai, Lao, Burmese, Khmer, kana, Chinese and Korean, where spaces do not mark every word.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\U00020000-\U0003ffff]"
)
_NARROW_KANA = re.compile("[\uff61-\uff9f]+")


def fold(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    parts = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN)
    return "".join(character for character in parts if not unicodedata.combining(character))


class _Spellings(dict[int, str]):
    """How each character is indexed, worked out when it is first met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        folded, kind = fold(character), unicodedata.category(character)
        if _UNSPACED.match(character):
            spelt = f" {unicodedata.normalize('NFKC', character)} "
        elif kind[0] not in "LM" and kind != "Nd":
            # The tokenizer takes the newer emoji for letters, and cuts a word at a soft hyphen.
            spelt = " " if code > 0xFFFF else "" if character == "\xad" else character
        else:
            # The tokenizer itself sees to case, and to Western accents.
            western = code < 0x100 and unicodedata.normalize("NFD", character) != character
            spelt = character if western or folded == character.lower() else folded
        self[code] = spelt
        return spelt


_SPELLINGS = _Spellings()


def searchable(text: str) -> str:
    """Text as FTS5 gets it, in the index and in queries. Most Western text comes back unchanged.

    In a script without spaces each character becomes a word, so that a phrase finds any run.
    """
    if text.isascii():
        return text
    wide = _NARROW_KANA.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    return wide.translate(_SPELLINGS)


def terms(query: str) -> list[str]:
    """The words worth searching for. An address or a hyphenated word stays one term."""
    text = re.sub(r"['\u2019]s\b", "", unicodedata.normalize("NFC", query))
    chunks = re.split(r"[\s\x00-\x1f]+", text)
    found = [" ".join("".join(map(_letter, chunk)).split()) for chunk in chunks]
    every = list(dict.fromkeys(filter(None, found)))
    # Among lower-case words, IT and US are names.
    named = {term for term in every if len(term) > 1 and term.isupper() and not query.isupper()}
    kept = [term for term in every if term in named or term.lower() not in FILLER]
    return (kept or every)[:MAX_TERMS]


def _letter(character: str) -> str:
    return character if unicodedata.category(character)[0] in "LMN" else " "


def queries(query: str) -> list[str]:
    """FTS5 queries to try in order: all the words, then any. Each term is quoted, so stays text.

    In between, a run of characters without spaces is taken for words of two.
    """
    whole = terms(query)
    if whole and is_unfinished(query):
        return _beginnings(whole)
    runs = {term for term in whole if len(term) > 3 and all(map(_UNSPACED.match, term))}
    pairs = [pair for t in whole for pair in (re.findall("..?", t) if t in runs else [t])]
    ways = ((" AND ", whole), (" AND ", pairs[:MAX_TERMS]), (" OR ", whole)) if whole else ()
    return list(dict.fromkeys(joint.join(map(_quoted, some)) for joint, some in ways))


def is_unfinished(query: str) -> bool:
    """A star straight after the last word says that it is still being typed."""
    return query.endswith("*") and _letter(query[-2:-1] or " ") != " "


def _beginnings(whole: list[str]) -> list[str]:
    """The index holds stems, so "meeti" begins no word in it, though "meet" does."""
    *finished, last = whole
    starts = dict.fromkeys((last, last[: max(4, len(last) - 3)]))
    return [" AND ".join([*map(_quoted, finished), f"{_quoted(start)}*"]) for start in starts]


def _quoted(term: str) -> str:
    return '"{}"'.format(searchable(term).replace('"', " "))


def snippet(text: str, query: str, width: int) -> str:
    """About `width` characters of `text` on one line, from where most of the query's words are."""
    flat = " ".join(text.split())
    if len(flat) <= width:
        return flat
    spots = _spots(flat[:100_000], query)

    def covered(start: int) -> int:
        return len({stem for at, stem in spots if start <= at < start + width * 3 // 4})

    best = max((at for at, _ in spots), key=covered, default=0)
    start = max(0, min(best - width // 4, len(flat) - width))
    start = flat.rfind(" ", max(0, start - 30), start) + 1 or start
    cut = flat[start : start + width]
    if start + width < len(flat):
        space = cut.rfind(" ", width - 40)
        cut = (cut[:space] if space > 0 else cut) + "…"
    return "…" * (start > 0) + cut


def best_line(text: str, query: str) -> int:
    """Which line of `text`, counted from 0, has the most of the query's words."""
    spots = {(text.count("\n", 0, at), stem) for at, stem in _spots(text, query)}
    lines = Counter(line for line, _ in sorted(spots))
    return lines.most_common(1)[0][0] if lines else len(text) - len(text.lstrip("\n"))


def _spots(text: str, query: str) -> list[tuple[int, str]]:
    """Where the query's words start. The index matches stems, so their ends are left off."""
    stems = {word[: max(4, len(word) - 3)] for t in terms(query) for word in _aligned(t).split()}
    folded = _aligned(text)
    found = re.finditer("|".join(map(re.escape, sorted(stems))), folded) if stems else ()
    starts = (
        (each.start(), each[0])
        for each in found
        if _UNSPACED.match(each[0]) or not folded[each.start() - 1 : each.start()].isalnum()
    )
    return list(islice(starts, 200))


def _aligned(text: str) -> str:
    """Folded, with each character still in its place."""
    others = (c for c in set(text) if not _UNSPACED.match(c)) if not text.isascii() else ()
    return text.translate({ord(c): fold(c)[:1] or c for c in others}).lower()
