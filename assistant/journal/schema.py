"""The journal's tables. Add a numbered migration to change them; never edit a released one."""

import secrets
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlite_utils import Database, Migrations

from capabilities.errors import EquerryError
from mcp_servers.kit import room

migrations = Migrations("journal")

# No letters that are mistaken for digits, as people type these ids.
_ID_ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"


@migrations()
def m001_jobs_changes_events(db: Database) -> None:
    for statement in (
        """CREATE TABLE jobs (
            number INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, conversation TEXT NOT NULL,
            goal TEXT NOT NULL, lane TEXT NOT NULL, model TEXT NOT NULL, status TEXT NOT NULL,
            answer TEXT, error TEXT, created TEXT NOT NULL, steps INTEGER NOT NULL DEFAULT 0,
            seconds REAL NOT NULL DEFAULT 0, cost REAL NOT NULL DEFAULT 0)""",
        "CREATE INDEX jobs_by_status ON jobs (status)",
        "CREATE INDEX jobs_by_conversation ON jobs (conversation)",
        """CREATE TABLE labels (
            conversation TEXT, source TEXT, local_only INTEGER NOT NULL,
            PRIMARY KEY (conversation, source))""",
        """CREATE TABLE changes (
            number INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, job TEXT REFERENCES jobs (id),
            call TEXT, caller TEXT NOT NULL, tool TEXT NOT NULL, body TEXT NOT NULL,
            status TEXT NOT NULL, reason TEXT, undoes TEXT REFERENCES changes (id),
            created TEXT NOT NULL, UNIQUE (job, call))""",
        "CREATE INDEX changes_by_status ON changes (status)",
        "CREATE INDEX changes_by_undoes ON changes (undoes)",
        """CREATE TABLE parts (
            change TEXT REFERENCES changes (id), position INTEGER, receipt TEXT,
            PRIMARY KEY (change, position))""",
        """CREATE TABLE events (
            seq INTEGER PRIMARY KEY, time TEXT NOT NULL, type TEXT NOT NULL, job TEXT, change TEXT,
            digest BLOB NOT NULL, chain BLOB NOT NULL)""",
        "CREATE INDEX events_by_job ON events (job)",
        """CREATE TABLE contents (
            seq INTEGER PRIMARY KEY REFERENCES events (seq), salt BLOB NOT NULL,
            body TEXT NOT NULL)""",
        *(
            f"CREATE TRIGGER events_no_{verb} BEFORE {verb} ON events "
            "BEGIN SELECT RAISE(ABORT, 'events are append-only'); END"
            for verb in ("update", "delete")
        ),
    ):
        db.execute(statement)


@migrations()
def m002_edits_standing_approvals_pause(db: Database) -> None:
    for statement in (
        "ALTER TABLE changes ADD COLUMN arguments TEXT",
        "ALTER TABLE changes ADD COLUMN supersedes TEXT REFERENCES changes (id)",
        "ALTER TABLE changes ADD COLUMN revision TEXT",
        "ALTER TABLE changes ADD COLUMN standing TEXT",
        "CREATE INDEX changes_by_standing ON changes (standing) WHERE standing IS NOT NULL",
        "CREATE TABLE unvouched (message_id TEXT PRIMARY KEY) WITHOUT ROWID",
        "CREATE TABLE switches (name TEXT PRIMARY KEY) WITHOUT ROWID",
    ):
        db.execute(statement)


@migrations()
def m003_forgetting_requests(db: Database) -> None:
    for statement in (
        "ALTER TABLE jobs ADD COLUMN forgotten INTEGER NOT NULL DEFAULT 0",
        "CREATE INDEX events_by_change ON events (change) WHERE change IS NOT NULL",
        "CREATE INDEX requests ON events (seq) WHERE type = 'model_request'",
        "CREATE INDEX changes_by_supersedes ON changes (supersedes) WHERE supersedes IS NOT NULL",
        "CREATE TABLE local_sources (name TEXT PRIMARY KEY) WITHOUT ROWID",
        # Whether the jobs so far went to a remote model is not known.
        "CREATE TABLE unrecorded AS SELECT max(created) AS until FROM jobs WHERE steps > 0",
    ):
        db.execute(statement)


@migrations()
def m004_lanes(db: Database) -> None:
    for statement in (
        "ALTER TABLE jobs ADD COLUMN background INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE jobs ADD COLUMN persona TEXT",
        """CREATE TABLE spending (
            day TEXT, lane TEXT, steps INTEGER NOT NULL, seconds REAL NOT NULL, cost REAL NOT NULL,
            PRIMARY KEY (day, lane)) WITHOUT ROWID""",
    ):
        db.execute(statement)


@migrations()
def m005_job_origins(db: Database) -> None:
    for statement in (
        "ALTER TABLE jobs ADD COLUMN origin TEXT",
        "ALTER TABLE jobs ADD COLUMN late INTEGER NOT NULL DEFAULT 0",
        "CREATE INDEX jobs_by_origin ON jobs (origin) WHERE origin IS NOT NULL",
        "CREATE INDEX jobs_by_age ON jobs (created)",
    ):
        db.execute(statement)


@migrations()
def m006_alerts(db: Database) -> None:
    db.execute(
        """CREATE TABLE alerts (
            key TEXT PRIMARY KEY, kind TEXT NOT NULL, message TEXT NOT NULL, since TEXT NOT NULL)"""
    )


@migrations()
def m007_notices(db: Database) -> None:
    for statement in (
        """CREATE TABLE notices (
            number INTEGER PRIMARY KEY AUTOINCREMENT, seq INTEGER NOT NULL, kind TEXT NOT NULL,
            subject TEXT NOT NULL, created TEXT NOT NULL, delivered TEXT, via TEXT,
            closed INTEGER NOT NULL DEFAULT 0)""",
        "CREATE INDEX open_notices ON notices (kind, subject) WHERE NOT closed",
        "CREATE INDEX notices_by_age ON notices (created)",
        # What happened before is no news.
        "CREATE TABLE noticed AS SELECT coalesce(max(seq), 0) AS seq FROM events",
    ):
        db.execute(statement)


@migrations()
def m008_routines(db: Database) -> None:
    for statement in (
        "CREATE TABLE routines_on (name TEXT PRIMARY KEY, since TEXT NOT NULL) WITHOUT ROWID",
        """CREATE TABLE routine_marks (
            digest BLOB, job TEXT, step TEXT, finished INTEGER NOT NULL,
            PRIMARY KEY (digest, job, step)) WITHOUT ROWID""",
    ):
        db.execute(statement)


@migrations()
def m009_schedules_triggers(db: Database) -> None:
    for statement in (
        "CREATE TABLE schedules (id TEXT PRIMARY KEY, body TEXT NOT NULL)",
        "CREATE TABLE runs (origin TEXT PRIMARY KEY, time TEXT NOT NULL) WITHOUT ROWID",
        "CREATE TABLE watches (routine TEXT PRIMARY KEY, state TEXT NOT NULL) WITHOUT ROWID",
        "CREATE TABLE seen (routine TEXT, key TEXT, PRIMARY KEY (routine, key)) WITHOUT ROWID",
        "CREATE TABLE occupied (routine TEXT, key TEXT, PRIMARY KEY (routine, key)) WITHOUT ROWID",
    ):
        db.execute(statement)


@migrations()
def m010_channels(db: Database) -> None:
    for statement in (
        "ALTER TABLE jobs ADD COLUMN cost_cap REAL",
        "ALTER TABLE jobs ADD COLUMN owner TEXT",
        "ALTER TABLE jobs ADD COLUMN via TEXT",
        "CREATE INDEX jobs_by_way ON jobs (via) WHERE via IS NOT NULL",
        "CREATE TABLE handled (key BLOB PRIMARY KEY, outcome TEXT NOT NULL) WITHOUT ROWID",
        "CREATE TABLE channel_states (key BLOB PRIMARY KEY, state TEXT NOT NULL) WITHOUT ROWID",
    ):
        db.execute(statement)


def open_database(path: Path) -> Database:
    try:
        db = Database(path, execute_plugins=False)
        db.enable_wal()
        for pragma in (
            "synchronous = FULL",
            "fullfsync = ON",
            "foreign_keys = ON",
            "secure_delete = ON",
        ):
            db.execute(f"PRAGMA {pragma}")
        known = {
            each.name for each in migrations.pending(Database(memory=True, execute_plugins=False))
        }
        if any(each.name not in known for each in migrations.applied(db)):
            raise EquerryError(
                "invalid_state",
                f"A newer Equerry has written to the journal {path}. Upgrade this one, or restore "
                "a backup that it made.",
            )
        migrations.apply(db)
    except sqlite3.DatabaseError as error:
        if room.is_full(error):
            raise room.DiskFull.at(path) from None
        raise EquerryError(
            "invalid_state",
            f"The journal {path} cannot be opened ({error}). Free some disk space, or restore it "
            "from a backup; moving it away starts an empty history.",
        ) from None
    return db


def rows(db: Database, sql: str, values: Sequence[Any]) -> list[dict[str, Any]]:
    """As `db.query`, but without its savepoint round each read. For those that every step makes."""
    found = db.execute(sql, values)
    names = [column[0] for column in found.description]
    return [dict(zip(names, row, strict=True)) for row in found]


def new_id(db: Database, table: str) -> str:
    """A short id that starts with the table's initial."""
    while True:
        id = table[0] + "".join(secrets.choice(_ID_ALPHABET) for _ in range(6))
        if not db.execute(f"SELECT 1 FROM {table} WHERE id = ?", [id]).fetchone():
            return id
