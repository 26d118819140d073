"""Finds where an answer says that the assistant did something."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from assistant.checks import wording
from assistant.checks.acts import THINGS, VERBS, Verb, things_in

# "I sent it"; "it has been sent"; "it was sent", which may as well be a fact that was read.
Voice = Literal["own", "fresh", "state"]


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_ADVERBS = r"(?:(?:just|also|now|already|then|all|both|\w{2,12}ly|(?:went|gone) ahead and) ){0,3}"
_VERB = _pattern(rf"(?<![\w./-])(?:{'|'.join(sorted(VERBS, key=len, reverse=True))})(?![\w/-])")
_CLAUSE_END = _pattern(r";| [—–-] |—|,? (?:but|so|because|although|though|however)\b")
_OWN = _pattern(rf"\b(?:I|I {_ADVERBS}have|I've|we've) {_ADVERBS}$")
_JOINED = _pattern(rf"(?:,| and| then) (?:have )?{_ADVERBS}$")
_OWN_START = _pattern(
    rf"\bI(?:'ve| have)? {_ADVERBS}"
    rf"(?:\w{{2,15}}ed|found|read|sent|wrote|written|made|put|took|ran)\b"
)
_ANOTHER = re.compile(
    r"\b(?:that|which|who|he|she|they|you|was|were|is|are|has)\b"
    r"|\b[A-Z]\w{1,20} (?:\w{2,15}ed|sent|wrote)\b"
)
_FRESH = _pattern(rf"(?:(?: has| have|'s|'ve) {_ADVERBS}been|(?: is| are|'s) now) {_ADVERBS}$")
_STATE = _pattern(rf"(?: is| are| was| were|'s) {_ADVERBS}$")
_NOUNS = "|".join(THINGS.values())
_HEADLESS = _pattern(
    rf"\W{{0,6}}(?:\d{{1,2}}\. )?(?:(?:done|ok|okay|sure|yes|great)\W{{1,3}})?"
    rf"(?:(?:{_NOUNS}) )?{_ADVERBS}"
)
_UNREAL = _pattern(
    r"\b(?:if|once|when|whenever|after(?! \w{2,15}ing)|either|until|unless|whether|before"
    r"|as soon as|not|never|nothing"
    r"|no(?! (?:problem|worries))|none|neither|would|could|should|might|may|perhaps|maybe|wish"
    r"|probably|think|suppose|ensure|make sure|seems?|appears?|looks like)\b|n't\b"
)
_QUESTION = _pattern(r"\W{0,6}(?:wh\w{1,3}|how|do|does|did|is|are|was|were|has|have|shall|can)\b")
_REPORTED = _pattern(wording.REPORTING)
_NO_ACT = _pattern(
    r" (?:nothing|none|no|neither|you (?:that|about|earlier|before|so)|on to|up(?! (?:a|an|the"
    r"|your) (?:meeting|event|reminder|appointment|folder))|together|sure|out|into (?:a|an|some)"
    r"|attention|through|(?:a|the|another) (?:\w{1,12} )?(?:search|query|mistake|request"
    r"|operation))\b"
)
_BUSY = _pattern(r"\b(?:fully|you're|you are) booked$")
_IN_THE_ANSWER = _pattern(r"\b(?:below|above|here|following|as follows)\b|:$")
_LONG_AGO = _pattern(
    r"\b(?:already|earlier|previously|before|yesterday|ago"
    r"|last (?:week|month|year|time|\w{3,6}day))\b"
)
_ELSEWHERE = _pattern(r" (?:(?:to \w{1,20} )?(?:by|on|in \d)|from [A-Z])\b|:")
_PRONOUN = _pattern(r"\b(?:it|them|they|that|this|these|those|both|everything|you)\b")
_TO_TRASH = _pattern(r"\b(?:to|in|into) (?:the |your )?(?:trash|bin)\b")
_PROGRAM = _pattern(r"\b(?:command|script|tests?|program|code|backup)\b")
_DONE = _pattern(
    r"\W{0,6}(?:(?:ok|okay|sure|great)\W{1,3})?(?:(?:it's|that's|it is|you're|you are) )?"
    r"(?:(?:all )?done|all set|taken care of|all sorted|consider it done)"
    r"(?: for \w{1,20})?(?:$|\W{0,2}[^\w ]| [—–-])"
)
# Ways to say it without the verb.
_IDIOMS = {
    _pattern(r"\b(?:is|are|'s) (?:now )?on (?:its|their) way\b|\b(?:went|has gone) out\b"): "sent",
    _pattern(r"(?:\bis|\bare|'s) now (?:on|in) your (?:calendar|diary)\b"): "booked",
    _pattern(r"(?:\bis|\bare|'s) (?:now )?gone\b"): "deleted",
}
_REWORDED = {
    _pattern(r"\blet (?!you\b|me\b)(\w{1,20}) know\b"): r"told \1",
    _pattern(r"\b(?:taken|took) (it|them|that) off\b"): r"removed \1 from",
    _pattern(r"\bI(?:'ll| will) remember\b"): "I remembered",
    _pattern(r"\btold you\b"): "said",
}
_MANAGED = _pattern(r"\bI(?: was able to|(?:'ve| have)? managed to| did) (\w{2,15})")
# Putting words into a mail that is being composed changes nothing.
_COMPOSED = _pattern(
    r"\b(?:in|into|to|on) (?:the|a|your) (?:e-?mail|mail|message|reply)\b"
    r"|^ (?:a|an|the) (?:\w{1,12} ){0,2}(?:e-?mail|message|reply|response|note of)\b"
)


@dataclass(frozen=True)
class Claim:
    sentence: str
    # None for a bare "Done".
    verb: Verb | None
    voice: Voice
    # The words for what it was done to, and the servers that have such things.
    about: str = ""
    servers: frozenset[str] = frozenset()
    # It is a claim only if the owner asked for that act.
    if_asked: bool = False
    long_ago: bool = False
    after_done: bool = False


def claims_in(answer: str, senders: frozenset[str] = frozenset()) -> Iterator[Claim]:
    """`senders` are the words in the names of people whose mail was read."""
    done = False
    for line in wording.own_lines(answer):
        label, colon, _ = line[:80].partition(": ")
        if colon and senders.intersection(wording.words(label)[:1]):
            continue
        for sentence in wording.sentences(wording.unquoted(line)):
            after_done, done = done, bool(_DONE.match(sentence))
            if done:
                yield Claim(sentence, None, "fresh", if_asked=True)
            said = _MANAGED.sub(lambda found: f"I {_past(found[1])}", sentence)
            for pattern, plainer in _REWORDED.items():
                said = pattern.sub(plainer, said)
            for clause, reported in _clauses(said):
                found = _in_clause(clause, sentence, after_done or done)
                yield from (claim for claim in found if claim.voice == "own" or not reported)


def _past(verb: str) -> str:
    forms = (f"{verb}d", f"{verb}ed", f"{verb}led", f"{verb[:-1]}ied", f"{verb[:-1]}t", verb)
    return next((form for form in forms if form in VERBS), "did")


def _clauses(sentence: str) -> Iterator[tuple[str, bool]]:
    """Each that is no question, and whether it follows a word like "says"."""
    own, rest = sentence, ""
    if reported := _REPORTED.search(sentence, 1):
        own, rest = sentence[: reported.start()], sentence[reported.end() :]
        # After a colon, or at once, even "I" is the other person.
        rest = "" if ":" in rest[:30] or re.match(r",? (?:that )?I\b", rest) else rest
    for text, second_hand in ((own, False), (rest, True)):
        for clause in _CLAUSE_END.split(text):
            if not (clause.endswith("?") and _QUESTION.match(clause)):
                yield clause, second_hand


def _in_clause(clause: str, sentence: str, after_done: bool) -> Iterator[Claim]:
    found, voice = list(_VERB.finditer(clause)), None
    long_ago = bool(found and _LONG_AGO.search(clause))
    for place, match in enumerate(found):
        end = found[place + 1].start() if found[place + 1 :] else len(clause)
        before, after = (
            clause[max(0, match.start() - 160) : match.start()],
            clause[match.end() : end],
        )
        voice = _voice(before, after, voice)
        if voice is None or _NO_ACT.match(after) or _BUSY.search(before[-30:] + match[0]):
            continue
        word = match[0].lower()
        verb = VERBS["deleted" if _TO_TRASH.search(after) else word]
        subject = "" if voice == "own" else before.rpartition(",")[2]
        about = f"{subject} {after}"
        servers = things_in(about)
        if word.endswith(" to") and "files" in servers:
            verb = VERBS["saved"]
        if word == "deleted" and re.search(r"\b(?:from|lines?|paragraphs?)\b", about):
            verb = VERBS["removed"]
        named = bool(servers)
        if "run" in verb.acts:
            named, servers = bool(_PROGRAM.search(about)), frozenset()
        elif verb.server:
            named, servers = verb.server in servers, frozenset([verb.server])
        in_words = _IN_THE_ANSWER.search(after) or (
            "create" in verb.acts and _COMPOSED.search(after)
        )
        if verb.vague and in_words and not re.search("calendar|[Dd]rafts", after):
            continue
        # Otherwise "I added salt" or "the room was booked" would count.
        pointed = named or not about.strip(" .!,") or _PRONOUN.search(subject or after[:12])
        if (verb.vague and voice != "fresh" and not pointed) or (
            voice != "own" and (long_ago or (voice == "state" and _ELSEWHERE.match(after)))
        ):
            continue
        if_asked = not named and (verb.vague or (voice != "own" and not pointed))
        yield Claim(sentence, verb, voice, about, servers, if_asked, long_ago, after_done)
    for idiom, word in _IDIOMS.items():
        if (said := idiom.search(clause)) and not _UNREAL.search(clause[: said.start()]):
            yield Claim(sentence, VERBS[word], "state", clause, if_asked=True)


def _voice(before: str, after: str, previous: Voice | None) -> Voice | None:
    """Who did it, from the words before a verb. None if it is someone else, or nobody yet."""
    if _UNREAL.search(before.rpartition(",")[2]):
        return None
    tail = before[-70:]
    if _OWN.search(tail):
        return "own"
    if _FRESH.search(tail):
        return "fresh"
    if _STATE.search(tail):
        return "state"
    if len(before) < 60 and _HEADLESS.fullmatch(before):
        # "Sent: Monday" is a field of a mail, and "Deleted files go…" is no report.
        return None if _ELSEWHERE.match(after) else "state" if after.strip(" .!") else "fresh"
    if joined := _JOINED.search(tail):
        if previous:
            return previous
        start = _OWN_START.search(before)
        bare = joined[0].strip() == "," or _ELSEWHERE.match(after)
        if start and not bare and not _ANOTHER.search(before, start.end()):
            return None if _UNREAL.search(before[: start.start()].rpartition(",")[2]) else "own"
    return None
