"""A line of work within a job: the job itself, or one of its sub-jobs."""

from dataclasses import dataclass, field
from typing import Any

from assistant.journal.jobs import Job
from capabilities.grants import Caller


@dataclass(frozen=True)
class Thread:
    """A sub-job has a prompt of its own and nothing else. Its events, changes, labels and spending
    are its job's, so it cannot outlive, outspend or outreach that."""

    job: Job
    goal: str
    model: str
    # Whether what it reads may leave the machine: to its model, its job's, or a channel.
    remote: bool
    # For a sub-job, the call that started it.
    id: str | None = None
    # The only tools that a sub-job or a fix has.
    tools: frozenset[str] | None = None
    # What `transcript` has read of the journal since the job last began to run.
    read: dict[Any, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def caller(self) -> Caller:
        job = self.job
        return Caller(remote=self.remote, routine=job.routine, dry=job.dry, desk=job.desk)
