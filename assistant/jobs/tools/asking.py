"""The tools that put a question or a draft to the owner. A reply approves no change."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from assistant.jobs.tools.table import Bench, Told, job_tool
from assistant.jobs.waiting import Wait, Waits
from mcp_servers.kit.tools import Strings, about

MAX_CHARACTERS = 20_000


@job_tool("Ask the owner", cues=("ask me", "check with me"))
async def job_ask(
    bench: Bench,
    question: Annotated[str, about("One question", min_length=1, max_length=2000)],
    choices: Annotated[Strings | None, about("Likely replies", max_length=10)] = None,
) -> Told:
    """Ask the owner for something that no tool can tell you, and wait. Not for permission."""
    return _reply(bench, kind="question", text=question, choices=[c[:200] for c in choices or ()])


@job_tool("Ask for review", cues=("let me review", "let me check", "for me to check"))
async def job_review(
    bench: Bench,
    draft: Annotated[str, about("The text or plan", min_length=1, max_length=MAX_CHARACTERS)],
) -> Told:
    """Show the owner a draft or a plan before you go on, and wait for their comments."""
    return _reply(bench, kind="review", text=draft)


def _reply(bench: Bench, **asked: Any) -> Told:
    for event in bench.noted("job_reply"):
        return Told(f"The owner says: {event.body['text']}", {"reply": event.body["text"]})
    now = datetime.now(UTC)
    for event in bench.noted("job_waits"):
        if (wait := Wait(**event.body)).until > now:
            raise Waits(wait)
        return Told("The owner did not reply. Go on without it, or say what you need.")
    until = now + timedelta(days=bench.config.current.approval_days)
    raise Waits(Wait(call=bench.call.id, until=until, **asked))
