"""Drafts a routine from the owner's plain words. Code validates it, and nothing is saved here."""

from assistant.routines.drafting import form, sorting, whole
from assistant.routines.run import Run
from assistant.routines.shelf import Shelf
from assistant.routines.writing import Draft


async def drafted(run: Run, shelf: Shelf) -> Draft:
    """From the goal of the run's job."""
    if rules := await sorting.drafted(run.within("sorting"), shelf):
        return rules
    thinker, name = run.thinker, run.thread.model
    model = thinker.config.current.models[name]
    provider = await thinker.providers.get(model, thinker.vault.secret(name))
    # A model that needs the planner cannot write a whole file, but can answer plain questions.
    if await provider.calls_tools() and (draft := await whole.drafted(run.within("whole"))):
        return draft
    return await form.drafted(run.within("form"))
