"""The states of a job, which the daemon and its clients share."""

from typing import Literal

from capabilities.errors import EquerryError

JobStatus = Literal["queued", "running", "waiting_human", "succeeded", "failed", "aborted"]

ENDED: tuple[JobStatus, ...] = ("succeeded", "failed", "aborted")

CANCELLED = "Cancelled by the owner."
# How the origin of a routine's job starts.
ROUTINE, DRY_RUN = "routine:", "dry-run:"

# The same for a job that deals with what a caller has sent or said.
DESK = "desk:"
# The origin of a job that drafts a routine, and the tool under whose name a run's items come.
DRAFTING, TRIGGER = "routine-draft", "trigger"

NOTHING_CHANGED = "Nothing was changed."

# The tool, and the call, under which piped text is recorded.
PIPED = "piped_text"
MAX_PIPED_BYTES = 2_000_000


def too_much_piped() -> EquerryError:
    return EquerryError(
        "too_large",
        "More than 2 MB was piped in. Cut it down, as with `tail` or `grep`; or save it in a "
        "folder that you have added, and name the file.",
    )
