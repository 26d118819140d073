"""What the owner adds to a request while its job is at work. It counts as part of the goal."""

from collections.abc import Sequence

from assistant.jobs.thread import Thread
from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.models.protocol import ToolCall
from capabilities.errors import EquerryError
from capabilities.jobs import ENDED

_OVERTAKEN = "This call was not made, as the owner has said more since. Read the request again."


def record(journal: Journal, job: Job, text: str) -> None:
    if job.status in ENDED:
        raise EquerryError(
            "already_done",
            f"Job {job.id} has ended ({job.status}). Go on with `equerry ask --after {job.id}`.",
        )
    # A routine's standing approvals were given for its own goal, and for no other.
    if not job.model or job.desk or (job.origin or "").startswith("routine:"):
        raise EquerryError(
            "invalid_state",
            f"Job {job.id} does what was set down for it. `equerry cancel {job.id}` ends it.",
        )
    journal.events.record("job_steered", {"text": text, "turns": _turns(journal, job)}, job=job.id)


def _turns(journal: Journal, job: Job) -> int:
    return sum(event.type == "model_turn" for event in journal.events.steps(job.id, None))


def goal_of(journal: Journal, job: Job) -> str:
    return joined(job, [e.body["text"] for e in journal.events.of_types(job.id, "job_steered")])


def joined(job: Job, added: Sequence[str]) -> str:
    return "\n\nThe owner then said: ".join([job.goal, *added])


def _overtaken(journal: Journal, job: Job) -> int:
    """How many of the job's turns came before the owner's latest words."""
    said = journal.events.of_types(job.id, "job_steered")
    return int(said[-1].body["turns"]) if said else 0


def still_wanted(journal: Journal, thread: Thread, due: Sequence[ToolCall]) -> list[ToolCall]:
    """Calls that the model chose before the owner spoke are sent back to it. A change that is
    proposed stays for the owner to answer, and a job's own tools go on, as they may be half way."""
    job = thread.job
    before = 0 if thread.id or thread.goal == job.goal else _overtaken(journal, job)
    if not before or before < _turns(journal, job):
        return list(due)
    return [
        call if call.tool.startswith("job_") else call.model_copy(update={"fault": _OVERTAKEN})
        for call in due
    ]
