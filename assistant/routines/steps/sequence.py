"""Takes steps in their order, with their loops and conditions."""

from collections.abc import Sequence
from typing import Any

from assistant.jobs.budget import Stuck
from assistant.models.failures import Failure
from assistant.routines import templates
from assistant.routines.filters import as_list
from assistant.routines.run import Full, Run
from assistant.routines.steps.table import Step
from assistant.routines.templates import Values
from capabilities.errors import EquerryError
from mcp_servers.kit.room import DiskFull

_SKIPPED = object()
# These are no fault of a step, and end or suspend the whole run.
BEYOND = (Stuck, Failure, Full, DiskFull)


class StepFailed(EquerryError):
    """Its message names the step."""


async def perform(steps: Sequence[Step], run: Run, values: Values) -> dict[str, Any]:
    """Gives the results that have names. Stops at a step that fails."""
    named: dict[str, Any] = {}
    for number, step in enumerate(steps, 1):
        here = run.within(str(number), step=number)
        try:
            result = await _whole(step, here, {**values, **named})
        except BEYOND:
            raise
        except EquerryError as error:
            if not step.optional:
                raise _named(here, error) from None
            result = None
            _note(step, here, error)
        if step.name:
            named[step.name] = result
    return named


async def _whole(step: Step, run: Run, values: Values) -> Any:
    if step.for_each is None:
        result = await _one(step, run, values)
        return None if result is _SKIPPED else result
    over, results = step.for_each, []
    every = over if isinstance(over, list) else as_list(templates.value_of(over, values))
    for number, each in enumerate(every, 1):
        try:
            results.append(await _one(step, run.within(f"#{number}"), {**values, step.each: each}))
        except BEYOND:
            raise
        except EquerryError as error:
            # One bad item must not cost the others their turn.
            _note(step, run, error)
    return [result for result in results if result is not _SKIPPED]


async def _one(step: Step, run: Run, values: Values) -> Any:
    await run.breathe()
    if not (step.when if isinstance(step.when, bool) else templates.holds(step.when, values)):
        return _SKIPPED
    once = step.once and templates.text_of(step.once, values)
    with run.once(once) as due:
        return await step.run(run, values) if due else _SKIPPED


def _note(step: Step, run: Run, error: EquerryError) -> None:
    if not (step.optional and error.code in ("denied", "not_found")):
        run.trouble(_named(run, error).message)


def _named(run: Run, error: EquerryError) -> StepFailed:
    if isinstance(error, StepFailed):
        return error
    return StepFailed(error.code, f"Step {run.step}: {error.message}")
