"""The states of a job, which the daemon and its clients share."""

from typing import Literal

JobStatus = Literal["queued", "running", "waiting_human", "succeeded", "failed", "aborted"]

ENDED: tuple[JobStatus, ...] = ("succeeded", "failed", "aborted")

CANCELLED = "Cancelled by the owner."
NOTHING_CHANGED = "Nothing was changed."
