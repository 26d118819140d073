"""A description that is about sorting mail becomes rules of the triage routine."""

import re

from pydantic import ValidationError

from assistant.routines import settings
from assistant.routines.run import Run
from assistant.routines.shelf import SHIPPED, Shelf
from assistant.routines.triage.rules import Rule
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
    sentences = [each.strip(" -*•") for each in re.split(r"(?<=[.!;])\s+|\n+", said)]
    sentences = [each.rstrip(".!;") for each in sentences if each and not each.endswith(":")]
    if sentences[MAX_SENTENCES:]:
        raise EquerryError("too_large", f"Give at most {MAX_SENTENCES} rules at a time.")
    understood = not any(map(_fault, sentences))
    if not understood and _KINDS[0] not in (await run.ask(_WHICH, said, choices=_KINDS)).lower():
        return None
    rules = [await _rule(run.within(str(n)), each) for n, each in enumerate(sentences)]
    filed = shelf.get(TRIAGE)
    # The rules that it comes with are only examples.
    kept = [] if filed.path.parent == SHIPPED else filed.sound.settings.get("rules", [])
    text = settings.with_settings(filed.text, {"rules": kept + [r for r in rules if r not in kept]})
    notes = (f"These are rules for {TRIAGE}{', after those that it has' * bool(kept)}.",)
    return Draft(name=TRIAGE, text=text, notes=notes, replaces=True)


def _fault(sentence: str) -> str | None:
    try:
        Rule.model_validate(sentence)
    except ValidationError as error:
        return explain(error)
    return None


async def _rule(run: Run, sentence: str) -> str:
    if not (fault := _fault(sentence)):
        return sentence
    reworded = one_line((await run.ask(_REWORD, sentence, most=100)).partition("\n")[0])
    if _fault(reworded := reworded.rpartition("->")[2].strip(' ".')):
        raise EquerryError("invalid_argument", f"{fault}.")
    return reworded
