"""Holds an answer's claims of action against the receipts."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from assistant.checks import wording
from assistant.checks.acts import VERBS, Verb, can_be
from assistant.checks.claims import Claim, claims_in
from assistant.checks.evidence import Deed, Evidence
from capabilities.text import one_line

_ORDER = (
    r"(?:^|[.,;:!?\n] ?|\b(?:please|and|then|now|also|just|(?:can|could|would|will) you|you to"
    r"|to be) )"
)
_ASSENT = re.compile(r"\W{0,3}(?:yes|yep|ok|okay|sure|go ahead|do it|please do)\b", re.IGNORECASE)
# The answer to such a request is a text, whose "I" is not the assistant.
_COMPOSING = re.compile(
    r"\b(?:translate|rephrase|reword|rewrite|proofread|paraphrase|poem|story|role-?play)\b",
    re.IGNORECASE,
)
# The answer to this may hold a letter, so only what it says of sending or saving that counts.
_DRAFTING = re.compile(
    r"\b(?:write|draft|compose|suggest)\b[^.]{0,30}\b(?:reply|response|e-?mail|message|letter)\b",
    re.IGNORECASE,
)
_OF_THE_LETTER = re.compile(r"\b(?:sent|emailed|replied|saved|drafts)\b", re.IGNORECASE)
_ADDRESS = re.compile(r"(?:^ {0,2}|\bto )([\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8})")
_NAME = re.compile(rf"{wording.FILE}|\b[A-Z][a-z]{{2,30}}\b")
_EXCEPTING = re.compile(r"\b(?:not|left|kept|except|instead|rather)\b")
_FATES = {
    "rejected": "You said no to that change.",
    "unknown": "The outcome of that change is unknown.",
    "failed": "That change failed.",
    "stale": "That change was not applied.",
    "expired": "That change expired.",
    "cancelled": "That change was cancelled.",
}


def unproven(answer: str, evidence: Evidence) -> Iterator[tuple[str, str]]:
    """Each sentence that claims what no receipt shows, with the words of its flag."""
    if _COMPOSING.search(evidence.request[:200]) and not evidence.deeds:
        return
    senders = frozenset(
        word for call in evidence.calls for i in call.items for word in wording.words(i.sender)
    )
    judge, bare, specific = _Judge(evidence), None, False
    drafting = _DRAFTING.search(evidence.request[:200]) and not evidence.deeds
    for claim in claims_in(answer, senders):
        if drafting and claim.verb and not _OF_THE_LETTER.search(claim.sentence):
            continue
        if judge.counts(claim) and not judge.borne_out(claim):
            if claim.verb is None:
                bare = bare or claim
            else:
                specific = True
                yield claim.sentence, judge.flag(claim)
    if bare and not specific:
        yield bare.sentence, judge.flag(bare)


class _Judge:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._asked = cache(self._was_asked)
        self._like = cache(self._of_kind)
        self._text = cache(lambda deed: f"{deed.summary}\n{deed.text}".casefold())

    def counts(self, claim: Claim) -> bool:
        """Whether it tells of the assistant's own work, and not of something that was read."""
        asked = self._asked(claim.verb)
        if claim.verb is None or asked:
            return asked
        if claim.after_done and not any(d.happened for d in self._evidence.deeds):
            return True
        if claim.if_asked:
            return False
        return claim.voice == "own" or (claim.voice == "fresh" and not self._has_read)

    def borne_out(self, claim: Claim) -> bool:
        if claim.verb and "run" in claim.verb.acts and "shell" in self._has_read:
            return True
        like = self._like(claim.verb, claim.servers)
        # What is asked for anew is not proved by the last time.
        anew = self._asked(claim.verb) and not claim.long_ago
        anew = anew and not _ASSENT.match(self._evidence.request)
        done = [deed for deed in like if deed.happened and not (anew and deed.earlier)]
        if not done or any(deed.opaque for deed in done):
            return bool(done)
        about = _EXCEPTING.split(claim.about)[0]
        refused = [deed.summary.casefold() for deed in like if not (deed.happened or deed.earlier)]
        names = [n for n in _NAME.findall(about) if any(n.casefold() in each for each in refused)]
        if claim.verb and "send" in claim.verb.acts:
            names += _ADDRESS.findall(about)[:1]
        return all(any(name.casefold() in self._text(deed) for deed in done) for name in names)

    def flag(self, claim: Claim) -> str:
        like = self._like(claim.verb, claim.servers)
        fates = [_FATES[d.status] for d in like if d.status in _FATES and not d.earlier]
        return " ".join([f"No receipt shows this: “{one_line(claim.sentence, 120)}”", *fates[-1:]])

    @cached_property
    def _has_read(self) -> set[str]:
        """The servers that have answered a read."""
        calls = [call for call in self._evidence.calls if call.server != "job"]
        return {call.server for call in calls if call.result and "receipt" not in call.result}

    def _of_kind(self, verb: Verb | None, servers: frozenset[str]) -> Sequence[Deed]:
        deeds = self._evidence.deeds
        return [deed for deed in deeds if verb is None or can_be(deed, verb.acts, servers)]

    def _was_asked(self, verb: Verb | None) -> bool:
        request = self._evidence.request.strip()
        tried = [deed for deed in self._like(verb, frozenset()) if not deed.earlier]
        if tried or (_ASSENT.match(request) and len(request) < 40):
            return True
        if verb is None and self._has_read & {"shell"}:
            return False
        verbs = [verb] if verb else set(VERBS.values())
        asking = "|".join(each.asking for each in verbs)
        order = rf"{_ORDER}(?:{asking})\b(?! (?:me|us) (?:wh|how|if|about|know|a|the)|'| from\b)"
        return bool(re.search(order, request, re.IGNORECASE))
