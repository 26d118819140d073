"""Steps that the tests of the journal share."""

import sqlite3
from contextlib import closing

from capabilities.changes import Change, Part, Receipt
from capabilities.grants import Caller

KEY = b"k" * 32
PART = Part(server="files", action="write", sources=("/notes",), target="/notes/a.md")
CHANGE = Change(summary="Write a.md", preview="+milk", parts=(PART,))


def work(journal):
    """Seven events: a job, its change, the change's three steps and receipt, and the job's end."""
    job = journal.jobs.add("Note milk", "mechanic", "m", None)
    entry = journal.changes.add(CHANGE, Caller(), "files_write", job=job.id, call="1")
    for status in ("approved", "started"):
        journal.changes.move(entry.id, status)
    journal.changes.begin_part(entry.id, 0)
    journal.changes.end_part(entry, 0, Receipt(status="done", text="Wrote it.", inverse=CHANGE))
    journal.changes.move(entry.id, "done")
    journal.jobs.move(job.id, "succeeded", "Noted.")
    return job.id


def stored(owner):
    """Every byte of the journal and the log, free pages and all."""
    files = [*owner.home.data.glob("journal*"), owner.home.log]
    return b"\0".join(file.read_bytes() for file in files)


def edit(path, script):
    """As someone with the `sqlite3` command would, whom the triggers do not stop."""
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "DROP TRIGGER IF EXISTS events_no_update; DROP TRIGGER IF EXISTS events_no_delete;"
            + script
        )
