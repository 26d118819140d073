"""Changes, the steps that they take, and the receipts of their parts."""

import hashlib
import json
from datetime import datetime
from itertools import islice
from typing import Any

from sqlite_utils import Database

from assistant.journal.bodies import receipt_without_secrets, without_secrets
from assistant.journal.events import Events, now
from assistant.journal.schema import new_id, rows
from capabilities.changes import STEPS, Change, Receipt, Status
from capabilities.errors import EquerryError
from capabilities.grants import Caller
from capabilities.jobs import NOTHING_CHANGED
from capabilities.records import Record
from capabilities.text import SECRET

_IN_WORDS: dict[Status, str] = {
    "proposed": "is waiting for an answer",
    "approved": "is approved, and about to start",
    "started": "is being applied",
    "done": "is done",
    "partial": "is partly done",
    "failed": "failed",
    "stale": "was not applied, as its target had changed",
    "unknown": "has an unknown outcome",
    "undone": "has been undone",
    "rejected": "was rejected",
    "expired": "has expired",
    "superseded": "was replaced by another",
    "cancelled": "was cancelled",
}


class Entry(Record):
    """A change as the journal holds it."""

    id: str
    job: str | None
    call: str | None
    caller: Caller
    tool: str
    change: Change
    status: Status
    reason: str | None
    undoes: str | None
    created: str
    # Those of the call that proposed it.
    arguments: dict[str, Any] | None = None
    supersedes: str | None = None
    # What the owner altered or left out, for the caller to be told.
    revision: dict[str, Any] | None = None
    # The standing approval that said yes to it.
    standing: str | None = None
    # One for each part that was begun; None while its outcome has not been recorded.
    receipts: tuple[Receipt | None, ...]

    @property
    def settled(self) -> list[Receipt]:
        return [receipt for receipt in self.receipts if receipt]

    @property
    def editable(self) -> dict[str, Any] | None:
        """Its arguments, if a call with them would give this change again."""
        picked = (self.revision or {}).get("left_out")
        return None if picked or SECRET in json.dumps(self.arguments) else self.arguments

    @property
    def state(self) -> str:
        return f"Change {self.id} {_IN_WORDS[self.status]}"

    def outcome(self) -> str:
        """What happened, in the words of the receipts."""
        if self.status == "undone":
            return f"Undone: {self.change.summary}"
        if self.status == "started":
            return f"{self.state}; its outcome is not known yet. See `equerry show {self.id}`."
        if self.status == "approved" and self.reason:
            return f"Change {self.id} is approved, and held. {self.reason}"
        if self.status == "approved":
            return f"{self.state}. If the daemon stops first, you will be asked again."
        if not self.settled:
            reason = f" Reason: {self.reason}" if self.reason else ""
            return f"{self.state}. Nothing was changed.{reason}"
        lines = [receipt.text for receipt in self.settled]
        if self.undoes and self.status == "done":
            lines.insert(0, "Undone.")
        if left := len(self.change.parts) - len(self.receipts):
            lines.append(f"{left} of its {len(self.change.parts)} parts did not run.")
        return "\n".join(lines)


class Changes:
    def __init__(self, db: Database, events: Events) -> None:
        self._db = db
        self._events = events

    def add(
        self,
        change: Change,
        caller: Caller,
        tool: str,
        *,
        job: str | None = None,
        call: str | None = None,
        undoes: str | None = None,
        arguments: dict[str, Any] | None = None,
    ) -> Entry:
        change = without_secrets(change.in_running_order(), self._events.clean)
        id, body = new_id(self._db, "changes"), change.model_dump_json()
        sealed = hashlib.sha256(body.encode()).hexdigest()
        given = None if arguments is None else json.dumps(self._events.clean(arguments))
        with self._events.transaction():
            self._db.execute(
                "INSERT INTO changes (id, job, call, caller, tool, body, status, undoes, created, "
                "arguments) VALUES (?, ?, ?, ?, ?, ?, 'proposed', ?, ?, ?)",
                [id, job, call, caller.model_dump_json(), tool, body, undoes, now(), given],
            )
            for message_id in _unvouched(change, caller):
                self._db.execute("INSERT OR IGNORE INTO unvouched VALUES (?)", [message_id])
            said = {"call": call, "tool": tool, "summary": change.summary, "sha256": sealed}
            said |= {"client": caller.client} if caller.client else {}
            self._events.record("change_proposed", said, job=job, change=id)
        return self.get(id)

    def supersede(
        self, id: str, change: Change, arguments: dict[str, Any] | None, revision: dict[str, Any]
    ) -> Entry:
        """The new change takes over the call that waits for the old one."""
        with self._events.transaction():
            old = self.move(id, "superseded")
            self._db.execute("UPDATE changes SET call = NULL WHERE id = ?", [id])
            new = self.add(
                change, old.caller, old.tool, job=old.job, call=old.call, arguments=arguments
            )
            self._db.execute(
                "UPDATE changes SET supersedes = ?, revision = ? WHERE id = ?",
                [id, json.dumps(self._events.clean(revision)), new.id],
            )
        return self.get(new.id)

    def get(self, id: str) -> Entry:
        for entry in self._where("id = ?", id):
            return entry
        raise EquerryError(
            "not_found", f"There is no change {id}. `equerry approvals` and `history` list them."
        )

    def with_status(self, status: Status) -> list[Entry]:
        return self._where("status = ? ORDER BY number", status)

    def count(self, status: Status) -> int:
        sql = "SELECT count(*) FROM changes WHERE status = ?"
        return int(self._db.execute(sql, [status]).fetchone()[0])

    def successor(self, id: str) -> Entry:
        """The change itself, or the one that has taken its place."""
        while row := self._db.execute(
            "SELECT id FROM changes WHERE supersedes = ?", [id]
        ).fetchone():
            id = row[0]
        return self.get(id)

    def like(self, caller: Caller, tool: str, arguments: dict[str, Any]) -> list[Entry]:
        """The latest change, if any, that this very call made outside a job."""
        rows = self._db.execute(
            "SELECT id, arguments FROM changes WHERE job IS NULL AND tool = ? AND caller = ? "
            "AND supersedes IS NULL ORDER BY number DESC LIMIT 1000",
            [tool, caller.model_dump_json()],
        ).fetchall()
        wanted = self._events.clean(arguments)
        same = (id for id, given in rows if json.loads(given or "null") == wanted)
        return [self.get(id) for id in islice(same, 1)]

    def waiting_from(self, caller: Caller) -> int:
        sql = "SELECT count(*) FROM changes WHERE status = 'proposed' AND caller = ?"
        return int(self._db.execute(sql, [caller.model_dump_json()]).fetchone()[0])

    def of_job(self, job: str) -> list[Entry]:
        return self._where("job = ? ORDER BY number", job)

    def applied_in(self, job: str) -> list[Entry]:
        """Those of a job's changes that have, or may have, an effect, in the order they started."""
        started = (
            "SELECT min(seq) FROM events WHERE events.job = changes.job AND change = id "
            "AND type = 'receipt'"
        )
        clause = "job = ? AND status IN ('done', 'partial', 'unknown', 'started', 'undone')"
        return self._where(f"{clause} ORDER BY ({started}) NULLS LAST", job)

    def effects(self, origin: str, after: int, *, undos: bool) -> list[Entry]:
        """The changes of an origin's jobs, and their undos, that are being applied or got a
        receipt after an event. With `undos`, those of every other change too."""
        sql = """WITH RECURSIVE lately (id, seq) AS (
                SELECT change, max(seq) FROM events WHERE seq > :after AND type = 'receipt'
                GROUP BY +change UNION ALL SELECT id, NULL FROM changes WHERE status = 'started'
            ), chain (id, seq, job, undoes) AS (
                SELECT id, seq, job, undoes FROM lately CROSS JOIN changes USING (id) UNION ALL
                SELECT chain.id, seq, older.job, older.undoes FROM chain
                CROSS JOIN changes AS older ON older.id = chain.undoes
            ) SELECT chain.id FROM chain LEFT JOIN jobs ON jobs.id = job
            WHERE origin = :origin OR (:undos AND undoes IS NOT NULL)
            GROUP BY chain.id ORDER BY max(seq) NULLS LAST"""
        found = self._db.execute(sql, {"origin": origin, "after": after, "undos": undos})
        return [self.get(id) for (id,) in found.fetchall()]

    def receipt_of(self, job: str) -> str:
        made = (entry for entry in self.applied_in(job) if not entry.change.only_reads)
        return "\n".join(entry.outcome() for entry in made) or NOTHING_CHANGED

    def waiting_since(self, time: datetime) -> list[str]:
        sql = "SELECT id FROM changes WHERE status = 'proposed' AND created <= ?"
        return [id for (id,) in self._db.execute(sql, [time.isoformat(timespec="milliseconds")])]

    def allowed_by(self, standing: str, since: datetime) -> int:
        sql = "SELECT count(*) FROM changes WHERE standing = ? AND created > ?"
        return int(self._db.execute(sql, [standing, since.isoformat()]).fetchone()[0])

    def unvouched(self) -> tuple[str, ...]:
        return tuple(id for (id,) in self._db.execute("SELECT message_id FROM unvouched"))

    def decided(self, limit: int, offset: int = 0) -> list[Entry]:
        clause = "status != 'proposed' ORDER BY number DESC LIMIT ? OFFSET ?"
        return self._where(clause, limit, offset)

    def undoing(self, id: str) -> list[Entry]:
        """Every attempt to undo a change."""
        return self._where("undoes = ? ORDER BY number", id)

    def inverses(self) -> list[dict[str, Any]]:
        """The payload of each part that an undo would apply."""
        sql = "SELECT json_extract(value, '$.payload') FROM parts, json_each(receipt, ?)"
        return [json.loads(row[0]) for row in self._db.execute(sql, ["$.inverse.parts"])]

    def move(
        self, id: str, status: Status, reason: str | None = None, standing: str | None = None
    ) -> Entry:
        """Take one step, or raise if the change's present status does not allow it."""
        with self._events.transaction():
            entry = self.get(id)
            if status not in STEPS.get(entry.status, ()):
                raise refusal(entry)
            reason = self._events.clean(reason)
            standing = standing if status in ("approved", "proposed") else entry.standing
            self._db.execute(
                "UPDATE changes SET status = ?, reason = ?, standing = ? WHERE id = ?",
                [status, reason, standing, id],
            )
            update = {"status": status, "reason": reason, "standing": standing}
            entry = entry.model_copy(update=update)
            said: dict[str, Any] = {"status": status, "summary": entry.change.summary}
            said["outcome"] = entry.outcome()
            said |= {"held": True} if status == "approved" and entry.change.recipients else {}
            said |= {"standing": standing} if standing else {}
            self._events.record("change_status", said, job=entry.job, change=id)
        return entry

    def postpone(self, id: str, reason: str) -> None:
        """An approved change keeps its yes, and says why it has not started."""
        with self._events.transaction():
            if self.get(id).reason == (reason := self._events.clean(reason)):
                return
            self._db.execute("UPDATE changes SET reason = ? WHERE id = ?", [reason, id])
            entry = self.get(id)
            said = {"status": entry.status, "summary": entry.change.summary, "postponed": True}
            said |= {"outcome": entry.outcome()}
            self._events.record("change_status", said, job=entry.job, change=id)

    def begin_part(self, id: str, position: int) -> None:
        """Fails if that part was ever begun before."""
        self._db.execute("INSERT INTO parts VALUES (?, ?, NULL)", [id, position])

    def end_part(self, entry: Entry, position: int, receipt: Receipt) -> None:
        receipt = receipt_without_secrets(receipt, self._events.clean)
        with self._events.transaction():
            self._db.execute(
                "UPDATE parts SET receipt = ? WHERE change = ? AND position = ?",
                [receipt.model_dump_json(), entry.id, position],
            )
            said = {"part": position, **receipt.model_dump(mode="json", exclude={"inverse"})}
            self._events.record("receipt", said, job=entry.job, change=entry.id)

    def _where(self, clause: str, *values: Any) -> list[Entry]:
        found = rows(self._db, f"SELECT * FROM changes WHERE {clause}", values)
        return [self._entry(row) for row in found]

    def _entry(self, row: dict[str, Any]) -> Entry:
        parts = "SELECT receipt FROM parts WHERE change = ? ORDER BY position"
        del row["number"]
        for name in ("arguments", "revision"):
            row[name] = row[name] and json.loads(row[name])
        return Entry(
            change=Change.model_validate_json(row.pop("body")),
            caller=Caller.model_validate_json(row.pop("caller")),
            receipts=tuple(
                Receipt.model_validate_json(receipt) if receipt else None
                for (receipt,) in self._db.execute(parts, [row["id"]])
            ),
            **row,
        )


def _unvouched(change: Change, caller: Caller) -> list[str]:
    """The mails that merely answer a stranger. Were that to count as writing to them, anyone
    could earn trust by asking for a reply."""
    answered = {each.what for each in change.origins if each.kind == "answered" and not each.warned}
    return [
        part.target
        for part in change.parts
        if part.server == "mail" and not answered.isdisjoint(map(str.lower, part.recipients))
        if part.facts.wordless or part.after or not caller.by_owner
    ]


def refusal(entry: Entry) -> EquerryError:
    """For a request that comes too late, or too early."""
    acted = entry.status in ("approved", "started", "done", "partial", "undone")
    return EquerryError(
        "already_done" if acted else "invalid_state",
        f"{entry.state}, so nothing more was done. See `equerry show {entry.id}`.",
    )
