"""The first thing that a restored daemon does.

The machine that made the backup may have gone on, and what it did is in no journal here. So
whatever was about to happen then is called off, and nothing changes without a new yes.
"""

import os
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from assistant.backup.contents import Arrival
from assistant.backup.swapping import ARRIVAL
from capabilities.changes import Receipt

if TYPE_CHECKING:
    from assistant.daemon import Daemon

_CHANGE = "It was waiting when the backup was made, and may have been done since."
_PART = "It was being applied when the backup was made. Check whether it happened."
_JOB = "It had not ended when the backup was made, and may have since. If not, ask again."


def settle(daemon: "Daemon") -> None:
    """Call it before anything starts. After a crash it is simply done again."""
    if not (note := daemon.home.data / ARRIVAL).exists():
        return
    arrival, journal = Arrival.model_validate_json(note.read_bytes()), daemon.journal
    changes, jobs = journal.changes, journal.jobs
    zone = daemon.config.last_good.zone
    standing = [rule.words(zone) for rule in daemon.standing.live]
    # Their daily counts are lost too, and any of them may have been revoked.
    for rule in daemon.standing.live:
        daemon.standing.revoke(rule.id)
    with journal.transaction():
        waiting = changes.with_status("proposed") + changes.with_status("approved")
        for entry in waiting:
            changes.move(entry.id, "cancelled", _CHANGE)
        for entry in (started := changes.with_status("started")):
            unknown = Receipt(status="unknown", text=_PART)
            daemon.applier.conclude(entry, len(entry.receipts) - 1, unknown)
        unfinished = jobs.with_status("queued") + jobs.with_status("running")
        for job in (unfinished := unfinished + jobs.with_status("waiting_human")):
            jobs.move(job.id, "aborted", _JOB, "invalid_state")
        skipped = [each.text for each in daemon.schedules.skip_jobs()]
        daemon.triggers.rebase(datetime.now(UTC))
        said = {
            **arrival.model_dump(mode="json"),
            "kept": arrival.kept if os.path.exists(arrival.kept) else None,
            "cancelled": [entry.id for entry in waiting],
            "unknown": [entry.id for entry in started],
            "aborted": [job.id for job in unfinished],
            "standing": standing,
            "skipped": skipped,
        }
        journal.events.record("restored", said)
    note.unlink()
