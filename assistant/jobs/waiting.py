"""What a job can wait for besides a change: the owner's reply, or a model that is down."""

from datetime import UTC, datetime, timedelta
from typing import Literal

from assistant.journal import Journal
from assistant.journal.jobs import Job
from assistant.models.failures import Failure
from capabilities.records import Record

_FIRST_PAUSE, _LONGEST_PAUSE = 30, 900
# With the pauses above, about a day.
_MOST_WAITS = 100


class Wait(Record):
    kind: Literal["question", "review", "model"]
    text: str
    # When the job goes on by itself.
    until: datetime
    call: str | None = None
    choices: tuple[str, ...] = ()


class Waits(Exception):
    """Raised to put a job aside. The step that raised it is made again afterwards."""

    def __init__(self, wait: Wait) -> None:
        self.wait = wait


def put_aside(journal: Journal, job: Job, wait: Wait, failure: Failure | None = None) -> None:
    with journal.transaction():
        journal.events.record("job_waits", wait.model_dump(mode="json"), job=job.id)
        journal.jobs.move(job.id, "waiting_human", wait.text, failure.code if failure else None)


def for_model(journal: Journal, job: Job, failure: Failure) -> Wait | None:
    """None if waiting would not help, or has not."""
    waits = journal.events.of_types(job.id, "job_waits")
    before = sum(event.body["kind"] == "model" for event in waits)
    if not failure.passing or before >= _MOST_WAITS:
        return None
    pause = min(max(_FIRST_PAUSE * 2**before, failure.pause), _LONGEST_PAUSE)
    text = (
        f"{failure.message} The job waits, and tries again by itself. `equerry retry {job.id}` "
        f"tries now, and `equerry cancel {job.id}` ends it."
    )
    return Wait(kind="model", text=text, until=datetime.now(UTC) + timedelta(seconds=pause))


def of(journal: Journal, job: Job) -> Wait | None:
    """What it waits for now, unless that is only a change."""
    if job.status != "waiting_human" or job.answer is None:
        return None
    return Wait(**journal.events.of_types(job.id, "job_waits")[-1].body)
