"""Whether the owner's own words point to a file, a mail or an event.

This is a comparison of words, and errs towards no, which costs one more key.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

_REMOVING = re.compile(
    r"\b(delet|remov|trash|cancel|eras|discard|purg|wipe|clear|clean|empty|throw|drop|junk|spam"
    r"|rid\b|bin\b|rm\b|call off|losch|entfern|absag|supprim|effac|annul|borr[ae]|elimin|verwijder)"
    r"|删|削除"
)
_TO_ONESELF = re.compile(
    r"\b(?:e-?mail|mail|send|forward|write|remind|notify|cc|copy|to) me\b|\bmyself\b"
    r"|\bmy (?:own |other |\w+ )?(?:address|account|e-?mail address)|\ban mich\b"
    r"|\b(?:schick|send|mail)\w* mir\b|\benvo\w+-moi\b|\b(?:envia|manda)me\b"
)
# Words that many requests and many names share, and that so tell nothing apart.
_COMMON = """about after all also and any are before but can could das dem den der die does don ein
    eine else every for from had has have her here him his how its just last let main many may more
    most new next not now off old one only onto other our out over please put should some than that
    the their them then there these they this those und use want was were what when where which who
    will with would you your von mit les des una away get day week today tomorrow yesterday
    file folder document email mail message inbox event meeting appointment calendar item fwd"""
_STOP = frozenset(_COMMON.split())


class Pointer:
    def __init__(self, requests: Iterable[str]) -> None:
        text = _folded(" ".join(requests))
        # A name with a dot, a dash or an @ in it is one word: report-1.txt is not report-2.txt.
        tokens = (each.rstrip(".-?").rstrip("/") for each in re.findall(r"[\w.*?@+~/-]+", text))
        last_steps = {token.rpartition("/")[2] for token in tokens}
        self._patterns = {token for token in last_steps if "*" in token and token.strip("*.?")}
        # "The log" is one file, whereas ".log", "the logs" and "log files" are a kind.
        kinds = re.findall(r"(?<![\w*])\.(\w+)|\b(\w{2,4})(?:s\b| files\b)", text)
        self._patterns |= {f"*.{dotted or named}" for dotted, named in kinds}
        self._words = _telling(t.lstrip(".") for t in last_steps if not _REMOVING.match(t))
        self._words |= {token for token in last_steps if "." in token}
        self._text = text

    def __bool__(self) -> bool:
        return bool(self._words)

    def points_to(self, names: Iterable[str]) -> bool:
        for name in map(_folded, names):
            stem = re.sub(r"(?<=.)\.\w{1,4}$", "", name)
            forms = {stem, *re.findall(r"[\w.@+-]+", name), *re.findall(r"[^\W_]+", stem)}
            if name in self._words or not self._words.isdisjoint(_telling(forms)):
                return True
            if any(fnmatchcase(name, pattern) for pattern in self._patterns):
                return True
            # Chinese and Japanese are written without spaces.
            if any(run in self._text for run in re.findall("[\u3040-\u9fff]{2,}", name)):
                return True
        return False


def asks_for_own_mail(requests: Sequence[str]) -> bool:
    return any(_TO_ONESELF.search(_folded(request)) for request in requests)


def removing_in(requests: Sequence[str]) -> list[str]:
    """The sentences that ask to remove something, and those that they refer to: the one before
    "delete it", and the list after "delete these:"."""
    sentences = [s for each in requests for s in re.split(r"(?<=[.!?;])\s+|\n+", each) if s]
    asking: list[str] = []
    for place, sentence in enumerate(sentences):
        if not _REMOVING.search(_folded(sentence)):
            continue
        if sentence.rstrip().endswith(":"):
            return asking + sentences[place:]
        asking += [sentence] if Pointer([sentence]) else sentences[:place][-1:]
    return asking


def _telling(words: Iterable[str]) -> set[str]:
    singular = (word.removesuffix("s") for word in words if word not in _STOP)
    return {word for word in singular if len(word) > 2 and word not in _STOP}


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
