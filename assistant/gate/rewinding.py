"""Undoes all that one job changed, newest first."""

from typing import NamedTuple

from assistant.gate.answers import Answers
from assistant.journal import Journal
from assistant.journal.changes import Entry
from capabilities.changes import Change
from capabilities.errors import EquerryError


class Step(NamedTuple):
    entry: Entry
    # The change that takes it back, or why there is none.
    back: Change | EquerryError


def steps(journal: Journal, answers: Answers, job: str) -> list[Step]:
    """In the order opposite to that in which they were applied."""
    found = []
    for entry in journal.changes.applied_in(job)[::-1]:
        try:
            found.append(Step(entry, answers.inverse(entry.id)))
        except EquerryError as error:
            if error.code != "already_done":
                found.append(Step(entry, error))
    return found


async def rewind(answers: Answers, todo: list[Step]) -> list[dict[str, str]]:
    """One that fails does not stop the rest: each checks its own target."""
    outcomes = []
    for entry, back in todo:
        try:
            if isinstance(back, EquerryError):
                raise back
            by = await answers.undo(entry.id)
            status, outcome = "undone" if by.status == "done" else by.status, by.outcome()
        except EquerryError as error:
            status, outcome = "failed", f"{entry.change.summary} stays. {error.message}"
        outcomes.append({"change": entry.id, "status": status, "outcome": outcome})
    return outcomes
