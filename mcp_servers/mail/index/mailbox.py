"""The tables of one account's index, and everything that writes to them."""

import hashlib
import json
import sqlite3
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import TypeAdapter

from mcp_servers.kit import words
from mcp_servers.kit.headers import Person
from mcp_servers.kit.index import Hit, Index, Item, Passage, Writer, short_id
from mcp_servers.kit.mime import Mail
from mcp_servers.mail.store.base import Listing
from mcp_servers.mail.store.roles import Folder

PENDING = "item IS NULL AND fault IS NULL"

_SCHEMA = f"""
CREATE TABLE folders (name TEXT PRIMARY KEY, role TEXT, state TEXT, fault TEXT);
-- One row for each copy in the store. Until its text has been read, it has no item.
CREATE TABLE places (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, folder TEXT NOT NULL, key TEXT NOT NULL,
    flags INTEGER NOT NULL, item INTEGER, twin TEXT, fault TEXT, UNIQUE (folder, key)
);
CREATE INDEX places_by_item ON places (item, folder, flags) WHERE item IS NOT NULL;
CREATE INDEX places_by_twin ON places (twin) WHERE twin IS NOT NULL;
CREATE INDEX places_pending ON places (folder, serial, twin) WHERE {PENDING};
CREATE INDEX places_faulty ON places (serial) WHERE fault IS NOT NULL;
-- Items that have lost a copy, and so may have none left.
CREATE TABLE loose (item INTEGER PRIMARY KEY, twin TEXT);
CREATE INDEX loose_by_twin ON loose (twin);
CREATE TRIGGER place_lost AFTER DELETE ON places WHEN old.item IS NOT NULL
    BEGIN INSERT OR IGNORE INTO loose VALUES (old.item, old.twin); END;
CREATE TABLE mails (
    item INTEGER PRIMARY KEY, thread INTEGER, sender INTEGER, sent REAL, automated INTEGER,
    attached INTEGER
);
CREATE INDEX mails_by_thread ON mails (thread);
CREATE INDEX mails_by_sender ON mails (sender);
-- `ref` is a hash of a Message-ID that some mail has or refers to.
CREATE TABLE threads (ref INTEGER PRIMARY KEY, thread INTEGER);
CREATE INDEX threads_by_thread ON threads (thread);
CREATE TABLE people (
    person INTEGER PRIMARY KEY, address TEXT, name TEXT, folded TEXT, UNIQUE (address, name)
);
-- `listed` is true for those in To or Cc.
CREATE TABLE recipients (
    item INTEGER, person INTEGER, listed INTEGER, PRIMARY KEY (item, person)
) WITHOUT ROWID;
CREATE INDEX recipients_by_person ON recipients (person);
"""

_MAIL = TypeAdapter(Mail)
_MAX_REFERENCES = 100


class Mailbox:
    def __init__(self, name: str, file: Path) -> None:
        self.name = name
        self.index = Index(file, _SCHEMA)
        # Serials can be compared only within one era.
        self.era = uuid.uuid4().hex

    def id_of(self, mail: Mail) -> str:
        """Ids follow content, so they outlive a move, a renumbering and a rebuilt index."""
        return short_id("m", self.name, mail.fingerprint)

    def folders(self) -> list[Folder]:
        return [Folder(*row) for row in self.index.rows("SELECT name, role FROM folders")]

    def has(self, folder: str) -> bool:
        return bool(self.index.rows("SELECT 1 FROM folders WHERE name = ?", [folder]))

    def state(self, folder: str) -> str | None:
        ((state,),) = self.index.rows("SELECT max(state) FROM folders WHERE name = ?", [folder])
        return str(state) if state else None

    def set_folders(self, folders: Sequence[Folder]) -> None:
        known = set(self.folders())
        if known == set(folders):
            return
        with self.index.writing() as writer:
            for name in {f.name for f in known} - {f.name for f in folders}:
                writer.db.execute("DELETE FROM folders WHERE name = ?", (name,))
                writer.db.execute("DELETE FROM places WHERE folder = ?", (name,))
            writer.db.executemany(
                "INSERT INTO folders (name, role) VALUES (?, ?) "
                "ON CONFLICT DO UPDATE SET role = excluded.role",
                ((folder.name, folder.role) for folder in folders),
            )

    def distrust(self, folder: str) -> None:
        """Have the folder listed in full next time."""
        with self.index.writing() as writer:
            writer.db.execute("UPDATE folders SET state = NULL WHERE name = ?", (folder,))

    def set_folder_fault(self, folder: str, fault: str | None) -> None:
        told = {"folder": folder, "fault": fault}
        where = "WHERE name = :folder AND fault IS NOT :fault"
        if self.index.rows(f"SELECT 1 FROM folders {where}", told):
            with self.index.writing() as writer:
                writer.db.execute(f"UPDATE folders SET fault = :fault {where}", told)

    def absorb(self, folder: str, listing: Listing) -> bool:
        """Record what a folder holds, and say whether any copy is new. A table does the
        comparing, so that memory does not grow with the folder."""
        with self.index.writing() as writer:
            db = writer.db
            db.execute("CREATE TEMP TABLE listed (key TEXT PRIMARY KEY, rank, flags) WITHOUT ROWID")
            db.executemany("INSERT OR REPLACE INTO listed VALUES (?, ?, ?)", listing.copies)
            gone = "NOT IN (SELECT key FROM listed)"
            gone = gone if listing.whole else "IN (SELECT key FROM listed WHERE flags IS NULL)"
            db.execute(f"DELETE FROM places WHERE folder = ? AND key {gone}", (folder,))
            db.execute(
                "UPDATE places SET flags = (SELECT flags FROM listed WHERE key = places.key) "
                "WHERE serial IN (SELECT serial FROM listed CROSS JOIN places AS known "
                "ON folder = ? AND known.key = listed.key WHERE known.flags != listed.flags)",
                (folder,),
            )
            added = db.execute(
                "INSERT INTO places (folder, key, flags) SELECT :folder, key, flags FROM listed "
                "WHERE flags IS NOT NULL AND NOT EXISTS (SELECT 1 FROM places "
                "WHERE folder = :folder AND key = listed.key) ORDER BY rank",
                {"folder": folder},
            ).rowcount
            db.execute("DROP TABLE listed")
            db.execute("UPDATE folders SET state = ? WHERE name = ?", (listing.state, folder))
        return added > 0

    def pending(self, folder: str, limit: int) -> list[str]:
        """The keys whose text is still to be read, newest first."""
        sql = f"SELECT key FROM places WHERE folder = ? AND {PENDING} ORDER BY serial DESC LIMIT ?"
        return [key for (key,) in self.index.rows(sql, (folder, limit))]

    def samples(self, number: int) -> list[tuple[str, str]]:
        """Some copies by folder and key, from among those that were read if there are any."""
        return self.index.rows(
            "SELECT folder, key FROM places WHERE fault IS NULL ORDER BY item IS NULL, random() "
            "LIMIT ?",
            [number],
        )

    def link(self, folder: str, ids: Mapping[str, str]) -> None:
        """These keys are known to be copies of these messages, and need not be read."""
        with self.index.writing() as writer:
            writer.db.executemany(
                "UPDATE places SET item = (SELECT number FROM items WHERE id = ?) "
                "WHERE folder = ? AND key = ? AND +item IS NULL",
                ((id, folder, key) for key, id in ids.items()),
            )

    def untwinned(self, folder: str, before: int, limit: int) -> list[tuple[int, str]]:
        return self.index.rows(
            "SELECT serial, key FROM places INDEXED BY places_pending WHERE folder = ? "
            f"AND {PENDING} AND twin IS NULL AND serial < ? ORDER BY serial DESC LIMIT ?",
            (folder, before, limit),
        )

    def set_twins(self, folder: str, twins: Mapping[str, str]) -> None:
        """A message that was read under one label is not read again under another."""
        with self.index.writing() as writer:
            writer.db.executemany(
                "UPDATE places SET twin = :twin, item = coalesce((SELECT max(item) FROM places "
                "INDEXED BY places_by_twin WHERE twin = :twin), "
                "(SELECT item FROM loose WHERE twin = :twin)) "
                "WHERE folder = :folder AND key = :key",
                ({"twin": twin, "folder": folder, "key": key} for key, twin in twins.items()),
            )

    def add(self, writer: Writer, folder: str, key: str, mail: Mail, fault: str | None) -> None:
        id = self.id_of(mail)
        item = writer.number_of(id) or _insert(writer, id, mail)
        twins = writer.db.execute(
            "UPDATE places SET item = ?, fault = ? WHERE folder = ? AND key = ? RETURNING twin",
            (item, fault, folder, key),
        ).fetchall()
        if twins and twins[0][0]:
            writer.db.execute("UPDATE places SET item = ? WHERE twin = ?", (item, twins[0][0]))

    def add_attachment(self, number: int, place: int, name: str, text: str) -> None:
        """Keep the text of an attachment that was read, to find and read it without the server."""
        with self.index.writing() as writer:
            there = writer.db.execute("SELECT 1 FROM items WHERE number = ?", (number,)).fetchall()
            if there and not self.index.item(number, place):
                writer.add_passage(number, place, name, Passage(text))

    def set_fault(self, folder: str, keys: Iterable[str], fault: str) -> None:
        with self.index.writing() as writer:
            writer.db.executemany(
                "UPDATE places SET fault = ? WHERE folder = ? AND key = ?",
                ((fault, folder, key) for key in keys),
            )

    def retry_faults(self) -> None:
        with self.index.writing() as writer:
            writer.db.execute(
                "UPDATE places SET fault = NULL WHERE fault IS NOT NULL AND +item IS NULL"
            )

    def forget(self, folder: str) -> None:
        """For a folder whose keys turn out to name other messages than they did."""
        with self.index.writing() as writer:
            writer.db.execute("DELETE FROM places WHERE folder = ?", (folder,))
        self.distrust(folder)

    def has_loose(self) -> bool:
        return bool(self.index.rows("SELECT 1 FROM loose LIMIT 1"))

    def prune(self) -> None:
        """Forget every message that is now in no folder."""
        with self.index.writing() as writer:
            lost = writer.db.execute(
                "SELECT number, id FROM loose CROSS JOIN items ON number = item "
                "WHERE NOT EXISTS (SELECT 1 FROM places WHERE item = number)"
            ).fetchall()
            for number, id in lost:
                writer.drop(id)
                for table in ("mails", "recipients"):
                    writer.db.execute(f"DELETE FROM {table} WHERE item = ?", (number,))
            writer.db.execute("DELETE FROM loose")


def mail_of(hit: Hit) -> Mail:
    return _MAIL.validate_python({**hit.fields, "body": hit.passage.text})


def ref_of(message_id: str) -> int:
    return int.from_bytes(hashlib.blake2b(message_id.encode(), digest_size=8).digest(), signed=True)


def _insert(writer: Writer, id: str, mail: Mail) -> int:
    assert mail.date
    db, sent = writer.db, mail.date.timestamp()
    listed = (*mail.to, *mail.cc)
    names = (*map(str, (mail.sender, *listed[:50])), *(file.name for file in mail.attachments))
    title = " ".join((mail.subject, *names))
    head = _MAIL.dump_python(
        mail, mode="json", exclude={"body", "fingerprint"}, exclude_defaults=True
    )
    item = writer.add(Item(id, "", title, sent, [Passage(mail.body)], head))
    attached = any(not file.inline for file in mail.attachments)
    db.execute(
        "INSERT INTO mails VALUES (?, ?, ?, ?, ?, ?)",
        (item, _thread(db, item, mail), _person(db, mail.sender), sent, mail.automated, attached),
    )
    rows = [
        (item, _person(db, who), n < len(listed)) for n, who in enumerate([*listed, *mail.unlisted])
    ]
    db.executemany("INSERT OR IGNORE INTO recipients VALUES (?, ?, ?)", rows)
    return item


def _person(db: sqlite3.Connection, person: Person) -> int:
    key = (person.address.lower(), person.name)
    known = db.execute("SELECT person FROM people WHERE address = ? AND name = ?", key).fetchone()
    if known:
        return int(known[0])
    sql = "INSERT INTO people (address, name, folded) VALUES (?, ?, ?)"
    return db.execute(sql, (*key, words.fold(str(person)))).lastrowid or 0


def _thread(db: sqlite3.Connection, item: int, mail: Mail) -> int:
    """The thread of a mail, which may join some that seemed to be apart."""
    named = filter(None, (mail.message_id, *mail.references[-_MAX_REFERENCES:]))
    refs = list(map(ref_of, named))
    sql = "SELECT DISTINCT thread FROM json_each(?) CROSS JOIN threads ON ref = value"
    thread, *others = sorted(t for (t,) in db.execute(sql, (json.dumps(refs),))) or [item]
    for other in others:
        for table in ("mails", "threads"):
            db.execute(f"UPDATE {table} SET thread = ? WHERE thread = ?", (thread, other))
    db.executemany("INSERT OR IGNORE INTO threads VALUES (?, ?)", [(ref, thread) for ref in refs])
    return int(thread)
