"""Reads what a caller says for a yes or no, a time, and the values of fields. It knows English."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from functools import lru_cache

from assistant.desks.fields import NO, YES, FormField
from capabilities.errors import EquerryError
from capabilities.origins import spotting
from capabilities.text import one_line
from mcp_servers.kit import dates, words

MAX_TEXT = 80

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: n for n, word in enumerate(_SMALL.split())}
_VALUES |= {word: n * 10 for n, word in enumerate(_TENS.split(), 2)}
_ORDINALS = [
    "first",
    "second",
    "third",
    "fourth",
    "fifth",
    "sixth",
    "seventh",
    "eighth",
    "ninth",
    "tenth",
    "eleventh",
    "twelfth",
    "thirteenth",
    "fourteenth",
    "fifteenth",
    "sixteenth",
    "seventeenth",
    "eighteenth",
    "nineteenth",
    "twentieth",
]
_DAYS = {word: n for n, word in enumerate(_ORDINALS, 1)} | {"thirtieth": 30}
_WORD = "|".join(sorted(_VALUES, key=len, reverse=True))
_SPELT = re.compile(rf"\b(?:a (?=hundred)|(?:{_WORD})\b)(?:[ -]?(?:hundred(?: and)?|{_WORD})\b)*")
_NUMBER = r"(?<![\w:/.-])(\d{1,7}(?:\.\d{1,2})?)(?![\d:/]|st\b|nd\b|rd\b|th\b| ?[ap]\.?m\b)"
_NOT = r"(?:not|isn't|don't (?:need|want|do)|no need for|without|instead of|rather than|skip)"
_DENIED = re.compile(rf"\b{_NOT}(?: (?:a|an|the|any|your))? $")
_DENIED_AFTER = r" (?:is not|isn't|not|no)\b"
_YES = r"yes|yeah|yep|yup|y|sure|ok|okay|right|correct|please|fine|go ahead|it is|that's it"
_NO = r"no|nope|nah|n|wrong|incorrect|not|don't|isn't|leave it"
_CORRECTS = re.compile(r"\b(?:actually|sorry|i meant?|make (?:it|that)|correction|wait|not)\b")
_ASKS = re.compile(
    r"(?:^|[.!?,] )(?:what|when|where|why|who|which|how|(?:do|does|can|could|would|will|are|is) "
    r"(?:you|i|we|it|there|that|the)\b(?! make))"
)
_LEAD_IN = re.compile(r"(?i)^\W*(?:(?:it's|it is|this is|i'm|i am|call me)\s+)?")
# An answer with no word to say what it is about is believed only if it is this short.
_BRIEF = 6


def plain(text: str) -> str:
    """In lower case, and with numbers in figures."""
    text = " ".join(words.fold(text).replace("’", "'").split())
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    text = _SPELT.sub(lambda found: _figures(found[0]), text)
    return re.sub(r"(\d+) and a half", r"\1.5", text)


def _figures(spelt: str) -> str:
    """Words that make no single number, as in "two three", stay several."""
    found: list[int] = []
    room = 0
    for word in re.findall(f"hundred|{_WORD}", spelt):
        if word == "hundred":
            found[-1:], room = [(found[-1] if found else 1) * 100], 100
            continue
        if (value := _VALUES[word]) < room:
            found[-1] += value
        else:
            found.append(value)
        room = 10 if value >= 20 else 0
    return " ".join(map(str, found))


@lru_cache(256)
def pattern(phrases: tuple[str, ...]) -> str:
    """For any of these, also in the plural. A * stands for more letters."""
    each = (re.escape(plain(p)).replace(r"\*", r"\w*").replace(r"\ ", "[ -]") for p in phrases)
    return rf"(?<![a-z])(?:{'|'.join(sorted(each, key=len, reverse=True)) or '(?!)'})(?:e?s)?\b"


def mentions(text: str, phrases: Iterable[str]) -> bool:
    return bool(re.search(pattern(tuple(phrases)), plain(text)))


def is_question(text: str) -> bool:
    return bool(_ASKS.search(plain(text))) or ("?" in text and len(text.split()) > _BRIEF)


def yes_or_no(text: str) -> bool | None:
    """None unless it is plainly one of them. On a keypad, 1 is yes and 2 is no."""
    said = re.sub(r"\bno (?:problem|worries)\b|\bwhy not\b", "yes", plain(text))
    if is_question(said) or len(said.split()) > _BRIEF + 2 or re.search("not sure|n't know", said):
        return None
    if re.search(rf"\b(?:{_NO})\b|^2\W*$", said):
        return None if re.match(r"\W*(?:yes|yeah|yep)\b", said) else False
    return True if re.match(rf"\W*(?:that(?:'s| is) |all )?(?:{_YES})\b|1\W*$", said) else None


def times(text: str, now: datetime) -> list[tuple[dates.When, bool]]:
    """Each day or moment that it names, and whether that was a time of day alone."""
    found, said = [], re.sub(r"\b([ap])\.m\.?", r"\1m", plain(text))
    said = re.sub(
        rf"\b(?:([23]0)[ -])?({'|'.join(_DAYS)})\b",
        lambda m: f"{int(m[1] or 0) + _DAYS[m[2]]}th",
        said,
    )
    for phrase in dates.phrases(said):
        # Nobody books an appointment for three at night.
        for reading in (phrase, re.sub(r"(?: o'clock)?$", " pm", phrase, count=1)):
            try:
                found.append((dates.resolve(reading, now), dates.is_time_alone(reading)))
                break
            except EquerryError:
                continue
    return found


def _names(field: FormField) -> str:
    return pattern((field.label, field.label.removesuffix("s"), *field.words))


def named(fields: Sequence[FormField], text: str) -> list[FormField]:
    return [field for field in fields if re.search(_names(field), plain(text))]


def _affirmed(expression: str, said: str) -> Iterator[re.Match[str]]:
    return (m for m in re.finditer(expression, said) if not _DENIED.search(said[: m.start()]))


def stated(fields: Sequence[FormField], text: str) -> dict[str, str]:
    """The values that say themselves which field they are for. The last word on each counts."""
    said, found = plain(text), {}
    for field in fields:
        names = _names(field)
        if field.kind == "number":
            before = rf"(?:{_NUMBER}|\b(no|an?|a single) )[ -]?(?:(?!and|or|not)[a-z]+ )??{names}"
            after = rf"{names}(?: is| are| to| should be|:) {_NUMBER}"
            # As in "not 2 bedrooms but 3".
            instead = rf"\bnot \d+ {names},? (?:but |it's )?{_NUMBER}(?! [a-z])"
            for m in (m for each in (before, after, instead) for m in _affirmed(each, said)):
                if m[1] or field.name not in found:
                    found[field.name] = _tidy(m[1] or ("0" if m[2] == "no" else "1"))
        elif field.kind == "choice":
            chosen = {
                choice
                for choice, others in field.choices.items()
                if any(_affirmed(pattern((choice, *others)), said))
            }
            found |= {field.name: chosen.pop()} if len(chosen) == 1 else {}
        elif field.kind == "yesno":
            for m in re.finditer(names, said):
                before, after = said[: m.start()], said[m.end() :]
                denied = _DENIED.search(before) or before.endswith("no ")
                found[field.name] = NO if denied or re.match(_DENIED_AFTER, after) else YES
        elif field.kind == "text" and (told := re.search(rf"(?i){names}(?: is|'s|:) (.+)", text)):
            found |= {field.name: kept} if (kept := _text(told[1])) else {}
    return found


def bare(field: FormField, text: str, now: datetime, *, lenient: bool = False) -> str | None:
    """The value, if all this is an answer to the field's question."""
    said = plain(text)
    if field.kind == "text":
        kept = _text(_LEAD_IN.sub("", text))
        return (
            kept
            if kept and not is_question(text) and (lenient or len(kept.split()) <= _BRIEF)
            else None
        )
    if len(said.split()) > _BRIEF + 2 and not lenient:
        return None
    if field.kind == "yesno":
        return {True: YES, False: NO, None: None}[yes_or_no(text)]
    if field.kind == "date":
        days = [when.start for when, alone in times(text, now) if not alone]
        return dates.day_words(days[-1].date()) if days else None
    figures = [m[1] for m in _affirmed(_NUMBER, re.sub(r"\bnone\b", "0", said))]
    if len(figures) != 1:
        return None
    if field.kind == "number":
        return _tidy(figures[0])
    # On a keypad, a choice goes by its place.
    places = {str(place): choice for place, choice in enumerate(field.choices, 1)}
    return places.get(text.strip())


def corrects(text: str) -> bool:
    return bool(_CORRECTS.search(plain(text)))


def _tidy(figure: str) -> str:
    return f"{Decimal(figure).normalize():f}"


def _text(text: str) -> str:
    """It is repeated in templates, so it can carry no link, and not much else."""
    return one_line(spotting.without_either(text), MAX_TEXT).strip(" .,!?")
