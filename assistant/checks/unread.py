"""Finds the files, mails and events that an answer gives as its source, and no tool returned."""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise

from assistant.checks import wording
from assistant.checks.evidence import Evidence
from capabilities.text import one_line

# A request this long may have the mail or the file pasted into it.
_PASTED = 200

_SAYS = r"(?:says|said|states|shows|lists|mentions|contains|notes|confirms|indicates|gives)\b"
_CITES = r"\b(?:according to|per|based on|sources?:|I(?:'ve| have)? (?:read|opened|checked))"
_PATH = r"(?:the |your )?(?:file |document )?[\"“']?(?:[\w~.-]{0,60}/){0,12}"
_FILE = re.compile(wording.FILE, re.IGNORECASE)
_QUOTES = re.compile(rf"{_CITES} {_PATH}$", re.IGNORECASE)
_QUOTED_BY = re.compile(rf"[\"”']? {_SAYS}", re.IGNORECASE)
_POINTS = re.compile(rf"(?:\b(?:in|from|see|found) |[(\[]){_PATH}$", re.IGNORECASE)
_DOCUMENT = re.compile(r"\.(?:md|txt|pdf|docx?|xlsx?|pptx?|od[tsp]|csv|rtf|eml)$", re.IGNORECASE)
_HEADING = re.compile(r"\W{0,4}(?:sources?|references?|from):?$", re.IGNORECASE)
_NOT_CITING = re.compile(
    r"\b(?:no|not|nothing|cannot|unable|if|could|would|should|shall|can|may|might|will|try|such as"
    r"|e\.g|for example|usually|often|typically)\b|n't\b|'ll\b"
    r"|^(?:put|add|save|create|write|open)\b",
    re.IGNORECASE,
)
_KIND = r"(?:e-?mail|mail|message|event|meeting|appointment)"
_TITLED = re.compile(
    rf"\b{_KIND}(?: (?:titled|called|named|with the subject))? [\"“]([^\"“”]{{2,120}})[\"”]"
    rf"|[\"“]([^\"“”]{{2,120}})[\"”] {_KIND}\b",
    re.IGNORECASE,
)
_MAIL_OF = r"(?:(?:the |your )?(\w{2,30})'s (?:e-?)?mail|(?:the|an?) (?:e-?)?mail from (\w{2,30}))"
_SENDER = re.compile(rf"(?:{_CITES}|\bin) {_MAIL_OF}|\b{_MAIL_OF} {_SAYS}", re.IGNORECASE)
_CALENDAR = re.compile(rf"{_CITES} your calendar|\byour calendar {_SAYS}", re.IGNORECASE)
# Each of the patterns above needs one of these, and most sentences have none.
_MAY_CITE = re.compile(r'\.\w|["“]|mail|calendar', re.IGNORECASE)


def unread(answer: str, evidence: Evidence, skipped: Collection[str] = ()) -> Iterator[str]:
    """The words of a flag for each. `skipped` are sentences that have a flag already."""
    seen, listing = _Seen(evidence), False
    for line in wording.own_lines(answer):
        for sentence in wording.sentences(line):
            if (
                sentence not in skipped
                and not sentence.endswith("?")
                and _MAY_CITE.search(sentence)
            ):
                for name in _cited(sentence, seen, listing):
                    yield f"It cites {one_line(name, 120)}, which was never read."
        listing = bool(_HEADING.match(line)) or (listing and not line[0].isalpha())


class _Seen:
    def __init__(self, evidence: Evidence) -> None:
        # What a job's own tools return, such as a sub-job's answer, is the model's word.
        answered = [call for call in evidence.calls if not call.error and call.server != "job"]
        items = [item for call in answered for item in call.items]
        requests = [evidence.request, *evidence.earlier_requests]
        pasted = [text for text in requests if len(text) > _PASTED or "\n" in text.strip()]
        texts = [*pasted, *(f"{deed.summary}\n{deed.text}" for deed in evidence.deeds)]
        texts += [text for call in answered for text in _strings(call.result)]
        # A command or a third-party tool reads what its arguments name.
        blind = [call for call in answered if call.server not in ("files", "mail", "calendar")]
        texts += [text for call in blind for text in _strings(call.arguments)]
        every = wording.words("\n".join(texts))
        self.words = {*every, *(part for word in every for part in re.split("[.@-]", word))}
        self._pairs = set(pairwise(every))
        self.typed = set(wording.words("\n".join(requests)))
        self.servers = {call.server for call in answered} | {
            deed.tool.partition("_")[0] for deed in evidence.deeds
        }
        self.has_mail = bool(pasted or blind) or "mail" in self.servers
        self.has_calendar = bool(pasted or blind) or "calendar" in self.servers
        read = {item.title.casefold() for item in items if item.text}
        listed = {item.title.casefold() for item in items} - read
        self.only_listed = set() if blind or evidence.deeds else listed

    def has(self, name: str) -> bool:
        words = wording.words(name)
        return self.words.issuperset(words) and self._pairs.issuperset(pairwise(words))


def _cited(sentence: str, seen: _Seen, listing: bool) -> Iterator[str]:
    def meant(found: re.Match[str]) -> bool:
        start = max(0, found.start() - 120)
        return not _NOT_CITING.search(sentence[start : found.start()].rpartition(", ")[2])

    for found in _FILE.finditer(sentence):
        name, before = found[0], sentence[max(0, found.start() - 160) : found.start()]
        if listing or _QUOTES.search(before) or _QUOTED_BY.match(sentence, found.end()):
            unknown = not seen.has(name) or (name.casefold() in seen.only_listed and not listing)
        else:
            pointed = _DOCUMENT.search(name) and _POINTS.search(before)
            unknown = bool(pointed) and not seen.has(name) and name.casefold() not in seen.typed
        if unknown and meant(found):
            yield name
    for found in _TITLED.finditer(sentence):
        title = found[1] or found[2]
        if meant(found) and not (seen.has(title) or seen.typed.issuperset(wording.words(title))):
            yield f"“{title}”"
    for found in _SENDER.finditer(sentence):
        who = next(filter(None, found.groups()))
        # "The landlord" may be anyone whose mail was read.
        stranger = who[0].isupper() and not seen.has(who) and who.casefold() not in seen.typed
        if meant(found) and (stranger or not seen.has_mail):
            yield f"a mail from {who}" if who[0].isupper() else "a mail"
    if (diary := _CALENDAR.search(sentence)) and meant(diary) and not seen.has_calendar:
        yield "your calendar"


def _strings(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, dict | list):
            pending += each.values() if isinstance(each, dict) else each
        elif isinstance(each, str):
            yield each
