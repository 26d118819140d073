"""Works out which of the things that a conversation read an answer names, or draws on."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from assistant.checks import wording
from assistant.checks.evidence import Evidence
from assistant.checks.items import Item
from capabilities.wire import VOICE

MOST = 50
# What an item must share with the answer: a number, a pair of words, or two words.
_ENOUGH = 2.0
# And what a further item must add to that.
_FURTHER = 3.0
# A longer text has most words by chance.
_SHORT_WORDS = 300
_YES_OR_NO = re.compile(r"\W{0,3}(?:yes|no)[.,!]", re.IGNORECASE)
_LISTED = "\n\nFrom:\n"
_COMMON = frozenset(
    """a about after all also am an and any are as at be been before but by can could d did do does
    for from had has have he hello her here hi him his how i if in into is it its just know let like
    ll m may me more my need no not now of ok on one or our out please re s said says she should so
    some t than thank thanks that the their them then there these they this to too up us ve was we
    welcome were what when where which who will with would yes you your""".split()  # noqa: SIM905
)


@dataclass
class _Source:
    item: Item
    # The result that had it last, and its place among that result's items.
    seq: int
    place: int
    earlier: bool
    # The answer has it in a list that code wrote.
    listed: bool = False
    texts: set[str] = field(default_factory=set)


def citations(answer: str, evidence: Evidence) -> list[dict[str, Any]]:
    if not (sources := _sources(answer, evidence)):
        return []
    body, _, appended = answer.partition(_LISTED)
    # "I found nothing on the rent in tenancy.md" does name that file, but draws on nothing.
    told = [s for line in body.splitlines() for s in wording.sentences(wording.plain(line))]
    facts = _features(s for s in told if not wording.ADMISSION.search(s))
    # The request's words would be in the answer whatever had been read.
    asked = set(map(_usual, wording.words(evidence.request)))
    open_facts = {fact for fact in facts if fact not in asked}
    names, in_list = _Names(body), _Names(appended)
    features = {id(source): _features(source.texts) for source in sources}
    shared = {key: open_facts & each for key, each in features.items()}
    for source in sources:
        source.listed = source.listed or in_list.has(source.item)
    chosen = [source for source in sources if source.listed][:MOST]
    # Of several with one name, such as the mails of a thread, those that say the most of it.
    named: dict[str, list[_Source]] = {}
    for source in sources:
        if not source.listed and names.has(source.item):
            named.setdefault(source.item.title.casefold(), []).append(source)
    taken = {source.item.title.casefold() for source in chosen}
    for title, alike in named.items():
        exact = [source for source in alike if names.has_exactly(source.item)]
        if exact or title not in taken:
            chosen += exact or [max(alike, key=lambda s: (len(shared[id(s)]), not s.earlier))]
    for source in chosen:
        open_facts -= shared[id(source)]
    enough = min(_ENOUGH, max(1, len(open_facts))) if not chosen else _FURTHER
    rest = [source for source in sources if shared[id(source)]]
    while rest and len(chosen) < MOST:
        scores = [_weight(source, shared[id(source)] & open_facts) for source in rest]
        if not chosen:
            # To be about what was asked counts for one word.
            topical = (not asked.isdisjoint(features[id(source)]) for source in rest)
            scores = [score + more for score, more in zip(scores, topical, strict=True)]
        if max(scores) < enough:
            break
        chosen.append(best := rest[scores.index(max(scores))])
        open_facts -= shared[id(best)]
        enough = _FURTHER
        rest = [source for source, score in zip(rest, scores, strict=True) if score >= enough]
    own = [source for source in sources if not source.earlier]
    if not chosen and len(own) == 1 and facts <= asked and _YES_OR_NO.match(body):
        chosen = own
    return [_recorded(source) for source in chosen[:MOST]]


def _recorded(source: _Source) -> dict[str, Any]:
    if source.earlier:
        # Named here, it would outlive the forgetting of the job that read it.
        return {"kind": source.item.kind, "event": source.seq, "place": source.place}
    return source.item.cited() | {"listed": source.listed}


def _sources(answer: str, evidence: Evidence) -> list[_Source]:
    """This job's first."""
    found: dict[tuple[str, str], _Source] = {}
    for call in sorted(evidence.calls, key=lambda call: call.earlier):
        whole = bool(call.words) and not call.by_code and call.words in answer
        # An example of the owner's voice lends its manner, and no facts.
        for place, item in enumerate(() if call.tool == VOICE and call.by_code else call.items):
            if item.text:
                new = _Source(item, call.seq, place, call.earlier)
                source = found.setdefault((item.kind, item.id), new)
                source.texts.add(item.text)
                source.listed |= whole
    return list(found.values())


def _features(texts: Iterable[str]) -> set[str]:
    """Words that carry meaning, and neighbouring pairs of them."""
    features: set[str] = set()
    for text in texts:
        words = [_usual(word) for word in wording.words(text) if word not in _COMMON]
        features.update(words, map(" ".join, pairwise(words)))
    return features


def _usual(word: str) -> str:
    """So that 1,150 is 1150, and 09:30 is 9:30am, and a plural is its singular."""
    return (
        re.sub(r"^0(?=\d)|,|(?<=\d)[ap]m$", "", word)
        if word[0].isdigit()
        else word.removesuffix("s")
    )


def _weight(source: _Source, features: set[str]) -> float:
    word = 1 if sum(map(len, source.texts)) < 6 * _SHORT_WORDS else 0.25
    telling = (" " in each or (len(each) > 2 and not each.isalpha()) for each in features)
    return sum(_ENOUGH if each else word for each in telling)


class _Names:
    def __init__(self, text: str) -> None:
        words = wording.words(text)
        self._words, self._pairs = set(words), set(pairwise(words))
        # An event called Work is not named by "that should work".
        told = [s for line in text.splitlines() for s in wording.sentences(line)]
        timed = wording.words(" ".join(s for s in told if re.search(r"\d", s)))
        self._marked = {*timed, *map(str.casefold, re.findall(r"\b[A-Z]\w*", text))}

    def has(self, item: Item) -> bool:
        title = re.sub(r"^(?:(?:re|fwd?): ){1,5}", "", item.title, flags=re.IGNORECASE)
        return self.has_exactly(item) or self._holds(title)

    def has_exactly(self, item: Item) -> bool:
        return item.kind != "attachment" and len(item.id) > 3 and self._holds(item.id)

    def _holds(self, name: str) -> bool:
        words = wording.words(name)
        if _COMMON.issuperset(words) or (name.isalpha() and name.casefold() not in self._marked):
            return False
        return self._words.issuperset(words) and self._pairs.issuperset(pairwise(words))
