"""A description that is about sorting mail becomes rules of the triage routine."""

import re

from pydantic import ValidationError

from assistant.routines import settings
from assistant.routines.run import Run
from assistant.routines.shelf import SHIPPED, Shelf
from assistant.routines.triage.rules import Rule, apart
from assistant.routines.writing import Draft
from capabilities.errors import EquerryError
from capabilities.records import explain
from capabilities.text import one_line

TRIAGE = "inbox-triage"
MAX_SENTENCES = 30

_SORTING = re.compile(r"(?i)\b(?:mov|fil[ei]|put|archiv|flag|star|mark|sort|triage|go(?:es)? )")
_ELSE = re.compile(r"(?i)(?:^|\s)[~/]\S|\b(?:attach|pdf|download|files\b|draft|repl[yi]|tell me)")
_KINDS = ("sorting mail", "something else")
_WHICH = (
    "Say what this request is about: sorting mail (moving emails to mail folders, archiving, "
    "flagging, or marking them as read), or something else."
)
_REWORD = """Rewrite this rule for sorting mail as one short order that starts with Move, Archive, \
Flag, Mark or Leave. Keep its names and addresses. Write only the order. Examples:
Adverts belong in Offers -> Move adverts to Offers
I never read anything from shop.example -> Archive mail from shop.example
Mail from my landlord is important -> Flag mail from my landlord"""


async def drafted(run: Run, shelf: Shelf) -> Draft | None:
    """None if it is about something else."""
    said = run.job.goal
    if not _SORTING.search(said) or _ELSE.search(said):
        return None
    listed = re.sub(r"(?i)^\W*(?:please )?(?:sort|triage)\b[^:.\n]{0,60}: ", "", said)
    sentences = [each.strip(" -*•") for each in re.split(r"(?<=[.!;])\s+|\n+", listed)]
    sentences = [each.rstrip(".!;") for each in sentences if each and not each.endswith(":")]
    sentences = [rule for each in sentences[: MAX_SENTENCES + 1] for rule in _clauses(each[:1000])]
    if sentences[MAX_SENTENCES:]:
        raise EquerryError("too_large", f"Give at most {MAX_SENTENCES} rules at a time.")
    understood = not any(map(_fault, sentences))
    if not understood and _KINDS[0] not in (await run.ask(_WHICH, said, choices=_KINDS)).lower():
        return None
    rules = [r for n, each in enumerate(sentences) for r in await _rules(run.within(str(n)), each)]
    filed = shelf.get(TRIAGE)
    # The rules that it comes with are only examples.
    kept = [] if filed.path.parent == SHIPPED else filed.sound.settings.get("rules", [])
    text = settings.with_settings(filed.text, {"rules": kept + [r for r in rules if r not in kept]})
    notes = (f"These are rules for {TRIAGE}{', after those that it has' * bool(kept)}.",)
    return Draft(name=TRIAGE, text=text, notes=notes, replaces=True)


def _clauses(sentence: str) -> list[str]:
    """A small model rewords one rule at a time."""
    rules = apart(sentence)
    split = (each for rule in rules for each in (rule.split(", and ") if _fault(rule) else [rule]))
    return [_as_an_order(each) if _fault(each) else each for each in split]


def _as_an_order(rule: str) -> str:
    if found := re.fullmatch(r"(.+?) (?:should )?(?:go|goes|belongs?) (?:to|in|into) (.+)", rule):
        return f"Move {found[1]} to {found[2]}"
    if found := re.fullmatch(r"(.+?) (?:gets?|is|are|should be) (flagged|starred|archived)", rule):
        return f"{'Archive' if found[2] == 'archived' else 'Flag'} {found[1]}"
    return rule


def _fault(sentence: str) -> str | None:
    try:
        Rule.model_validate(sentence)
    except ValidationError as error:
        return explain(error)
    return None


async def _rules(run: Run, sentence: str) -> list[str]:
    if not (fault := _fault(sentence)):
        return [sentence]
    reworded = one_line((await run.ask(_REWORD, sentence, most=100)).partition("\n")[0])
    rules = apart(reworded.rpartition("->")[2].strip(' ".'))
    if any(map(_fault, rules)):
        raise EquerryError("invalid_argument", f"{fault}.")
    return rules
