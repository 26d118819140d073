"""The tool with which a genius job hands a piece of its work to a sub-job."""

from typing import Annotated

from assistant.jobs.budget import Exhausted, Stuck
from assistant.jobs.thread import Thread
from assistant.jobs.tools.table import Bench, Told, job_tool, within
from capabilities.errors import EquerryError
from mcp_servers.kit.tools import Strings, about


@job_tool(
    "Start a sub-job",
    offered=lambda thread: thread.job.lane == "genius" and not thread.id,
    untrusted=("answer",),
)
async def job_delegate(
    bench: Bench,
    goal: Annotated[str, about("All that it needs to know", min_length=1, max_length=20_000)],
    tools: Annotated[Strings | None, about("Give it only these")] = None,
    small: Annotated[bool, about("Use the mechanic lane's cheaper model")] = False,
) -> Told | None:
    """Hand a piece of work to a sub-job that starts afresh, and get its answer. It spends from
    your budget."""
    config, parent = bench.config.current, bench.thread
    model = config.model_for("mechanic") if small else parent.job.model
    # Its answer comes back to its parent's model, so it may read only what both may.
    remote = parent.remote or config.models[model].is_remote
    only = parent.tools if tools is None else frozenset(t for t in tools if within(parent, t))
    try:
        own = Thread(parent.job, goal, model, remote, bench.call.id, only, parent.read)
        answer = await bench.advance(own)
    except Exhausted:
        raise
    except Stuck as error:
        raise EquerryError("unavailable", f"The sub-job failed. {error.cause}") from None
    return None if answer is None else Told(answer, {"answer": answer})
