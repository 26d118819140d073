"""The tools to record a plan, see the budget, and give up."""

from dataclasses import replace
from typing import Annotated

from assistant.jobs.budget import Stuck
from assistant.jobs.thread import Thread
from assistant.jobs.tools.table import Bench, Told, job_tool
from assistant.journal import Journal
from assistant.models.protocol import Exchange, ToolCall, Turn
from capabilities.text import one_line
from mcp_servers.kit.tools import Strings, about

_PLAN_FIRST = "\n\n(Call job_plan before any other tool.)"
_MAX_STEPS = 30


@job_tool("Record a plan", cues=("step by step", "make a plan", "plan first"))
async def job_plan(
    bench: Bench, steps: Annotated[Strings, about("In order", min_length=1, max_length=_MAX_STEPS)]
) -> Told:
    """Record your plan for the owner to see. Call it again when the plan changes."""
    bench.note("plan", steps=[one_line(step, 300) for step in steps])
    return Told("The plan is recorded. Go on with it.")


@job_tool("See the budget", cues=("how much budget", "remaining budget"), self_explaining=True)
async def job_budget(bench: Bench) -> Told:
    """The steps, seconds and dollars that this job has left."""
    steps, seconds, cost = bench.thinker.budget.left(bench.thread.job)
    left = {"steps": steps, "seconds": int(seconds), "dollars": round(cost, 4)}
    return Told(f"Left for this job: {steps} steps, {seconds:.0f} s and ${cost:.2f}.", left)


@job_tool("Give up", cues=("give up",))
async def job_give_up(bench: Bench, reason: Annotated[str, about("Why, for the owner")]) -> Told:
    """End this job because it cannot be done. That is better than guessing."""
    if bench.thread.id:
        return Told("Give that reason as your answer.")
    said = one_line(reason, 1000).rstrip(".")
    raise Stuck(bench.thread.job, f"The model gave up: “{said}”.")


def instructed(thread: Thread, exchange: Exchange) -> Exchange:
    return replace(exchange, goal=exchange.goal + _PLAN_FIRST) if _must_plan(thread) else exchange


def require_plan(
    journal: Journal, thread: Thread, turn: Turn, due: list[ToolCall]
) -> list[ToolCall]:
    """A genius job has a plan on record before any call runs. If its model gave none, the words
    and the calls of its first turn stand for one. Gives those that are due and may run now."""
    if not _must_plan(thread) or journal.events.of_types(thread.job.id, "plan"):
        return due
    if due[0].tool == job_plan.__name__:
        # It may be refused.
        return due[:1]
    steps = [*turn.text.splitlines(), *(f"Call {call.tool}" for call in due)]
    said = [one_line(step, 300) for step in steps if step.strip()][:_MAX_STEPS]
    journal.events.record("plan", {"steps": said, "implied": True}, job=thread.job.id)
    return due


def _must_plan(thread: Thread) -> bool:
    return thread.job.lane == "genius" and not thread.id
