"""Reads the journal's events for those that the owner should hear of."""

from collections.abc import Container

from assistant.config import NoticeKind
from assistant.journal import Journal
from assistant.journal.events import Event
from assistant.journal.notices import Waiting
from capabilities.jobs import CANCELLED, ENDED

# The key of the alert that notices are overdue. Whatever could tell of it tells of them instead.
OVERDUE_ALERT = "notices"

TYPES = (
    "change_proposed",
    "change_status",
    "job_status",
    "job_waits",
    "alert",
    "alert_cleared",
    "client_seen",
)


def derive(journal: Journal, events: list[Event]) -> None:
    """Call it in a transaction, with events of the `TYPES` in their order."""
    waiting = journal.notices.waiting()
    subjects = {each.change: subject for subject, changes in waiting.items() for each in changes}
    for event in events:
        match event.type:
            case "change_proposed" | "change_status" if event.change in subjects:
                _approval(journal, event, waiting[subjects[event.change]][0])
            case "job_status" if event.body["status"] in ENDED:
                _ending(journal, event, waiting)
            case "job_waits":
                _wait(journal, event)
            case "alert" if event.body["key"] != OVERDUE_ALERT:
                _renew(journal, event, "alert", event.body["key"])
            case "alert_cleared":
                journal.notices.close(journal.notices.open_about("alert", event.body["key"]))
            case "client_seen":
                _renew(journal, event, "client", event.body["client"])


def _approval(journal: Journal, event: Event, oldest: Waiting) -> None:
    assert event.change
    # The owner is looking at what they have just edited.
    if event.type == "change_proposed" and journal.changes.get(event.change).supersedes:
        return
    # A job is told of once for as long as it waits. A client may call again days later.
    told = event.job and journal.notices.open_about("approval", oldest.subject)
    if not told or event.change == oldest.change:
        _renew(journal, event, "approval", oldest.subject)


def _ending(journal: Journal, event: Event, under_review: Container[str]) -> None:
    job = journal.jobs.get(event.job or "")
    started_by = (job.origin or "").partition(":")[0]
    if started_by == "dry-run":
        return
    if job.status != "succeeded" or started_by == "routine-notice":
        if (job.background or job.origin) and job.answer != CANCELLED:
            journal.notices.add(event, "failed", job.id)
    elif started_by == "reminder":
        journal.notices.add(event, "reminder", job.id)
    elif (job.background or job.desk) and job.id not in under_review and (job.answer or "").strip():
        journal.notices.add(event, "finished", job.id)


def _wait(journal: Journal, event: Event) -> None:
    job = journal.jobs.get(event.job or "")
    if event.body["kind"] != "model":
        _renew(journal, event, "question", job.id)
    elif job.background and not journal.notices.open_about("stalled", job.id):
        journal.notices.add(event, "stalled", job.id)


def _renew(journal: Journal, event: Event, kind: NoticeKind, subject: str) -> None:
    """One that has not been delivered yet will tell of this too."""
    earlier = journal.notices.open_about(kind, subject)
    if all(entry.delivered for entry in earlier):
        journal.notices.close(earlier)
        journal.notices.add(event, kind, subject)
