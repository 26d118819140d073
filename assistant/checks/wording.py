"""Takes an answer apart. Every repeat in a pattern is bounded or cannot backtrack, so the time is
linear in the answer's length."""

import re
from collections.abc import Iterator

from assistant.checks.evidence import Evidence

LONGEST_SENTENCE = 600

FILE = (
    r"(?<![\w.@-])[\w-][\w.-]{0,120}\.(?:md|txt|pdf|docx?|xlsx?|pptx?|od[tsp]|csv|tsv|rtf|eml|ics"
    r"|html?|json|ya?ml|toml|log|py|sh|png|jpe?g|zip)(?![\w@-])"
)
REPORTING = (
    r"(?<!\bI )(?<!\byou )(?<!\bI've )(?<!\bI have )(?<!\band )(?<!, )\b(?:says?|said"
    r"|saying|writes|wrote"
    r"|reads|states?|stated|mentions?|mentioned|confirms|according to|words|means)\b"
)
# Says that something went wrong, or was not found.
ADMISSION = re.compile(
    r"\b(?:(?<!you )(?:could|can|did|would)(?: ?not|n't|'t)|exceed\w{0,2}|ran into|nothing came"
    r"|unable|\w{3,5}n't able|not able|fail\w{0,4}|errors?|sorry"
    r"|unfortunately|(?<!no )(?:problem|trouble|issue)s?|missing|denied|refused|rejected|invalid"
    r"|un(?:available|reachable|readable|known|clear|successful)|timed? ?out|offline|went wrong"
    r"|(?:not|\w{2,6}n't|never) (?:\w{1,12} ){0,3}(?:know|find|found|exists?|see|sure"
    r"|access\w{0,4}|read"
    r"|available|permi\w{1,7}|granted|reach\w{0,4}|respond\w{0,3}|work\w{0,3}|there|sent|possible)"
    r"|no (?:such|access|permission|match\w{0,3}|results?|file|folder|record|information|luck)"
    r"|outside (?:the|my|your|of)|try again"
    r"|partly|partial\w{0,2}|exit(?:ed| code| status)|too (?:large|big|many)"
    rf"|read \d{{1,9}} of \d{{1,9}}|no {FILE})\b",
    re.IGNORECASE,
)

_QUOTED = re.compile(
    r'“[^“”]{0,2000}”|"[^"\n]{0,2000}"|«[^«»]{0,2000}»'
    r"|(?<!\w)['‘](?:[^'‘\n]|(?<=\w)'(?=\w)){1,600}+'(?!\w)"
)
_GREETING = re.compile(r"(?:hi|hello|hey)\b[^.!?]{0,40},$|dear |subject:", re.IGNORECASE)
_INTRODUCES = re.compile(
    rf"{REPORTING}|\b(?:draft|template|suggest\w{{0,4}}|wording|example|text|contents?|reply)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) ")
_WORD = re.compile(r"\w++(?:(?:[.:@-]|(?<=\d),(?=\d{3}(?!\d)))\w++)*+")


def words(text: str) -> list[str]:
    """`1,150`, `09:30` and `notes.md` are one word each."""
    return _WORD.findall(text.casefold())


def without_echoes(answer: str, evidence: Evidence) -> str:
    """The answer, less what code wrote: receipts, errors and results that it repeats whole."""
    echoes = {call.words for call in evidence.calls if not call.by_code}
    echoes |= {line for deed in evidence.deeds for line in deed.outcome.splitlines()}
    for echo in sorted(echoes, key=len, reverse=True):
        # A short one, such as a command's output, may be the answer's own words by chance.
        if len(echo) >= 20:
            answer = answer.replace(echo, "\n")
    return answer


def plain(text: str) -> str:
    return re.sub(r"\*|`(?!``)(?<!```)(?<!``)|(?<!\w)_|_(?!\w)", "", text.replace("’", "'"))


def unquoted(text: str) -> str:
    """A quoted name of a file stays, as it is no one's speech."""

    def blank(found: re.Match[str]) -> str:
        inner = found[0][1:-1]
        return inner if re.fullmatch(FILE, inner) else "…"

    return _QUOTED.sub(blank, text)


def own_lines(answer: str) -> Iterator[str]:
    """Those that are not code, a quotation, a letter, or a paragraph introduced as another's."""
    fenced = False
    # How many more paragraphs are someone else's, and whether one of them has begun.
    foreign, begun, letter = 0, False, False
    for number, raw in enumerate(answer.splitlines()):
        if raw.lstrip().startswith(("```", "~~~")):
            fenced, foreign = not fenced, 0
            continue
        line = " ".join(plain(raw).split())
        if fenced:
            continue
        if not line:
            foreign, begun = max(0, foreign - begun), False
        elif _GREETING.match(line) and (number or not line.lower().startswith("h")):
            letter, foreign = True, 0
        elif letter:
            # It ends with a rule, or a name under it.
            letter = len(line.split()) > 3 or line[-1] in ".,!?:"
        elif foreign or line.startswith(">"):
            begun = True
        else:
            yield line
            foreign, begun = int(line[-1] == ":" and bool(_INTRODUCES.search(line[-80:]))), False


def sentences(line: str) -> Iterator[str]:
    for sentence in _SENTENCE_END.split(line):
        for start in range(0, len(sentence), LONGEST_SENTENCE):
            yield sentence[start : start + LONGEST_SENTENCE]
