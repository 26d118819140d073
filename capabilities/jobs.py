"""The states of a job, which the daemon and its clients share."""

from typing import Literal

JobStatus = Literal["queued", "running", "waiting_human", "succeeded", "failed", "aborted"]

ENDED: tuple[JobStatus, ...] = ("succeeded", "failed", "aborted")

CANCELLED = "Cancelled by the owner."
# How the origin of a routine's job starts.
ROUTINE, DRY_RUN = "routine:", "dry-run:"

NOTHING_CHANGED = "Nothing was changed."
