"""Changes, the steps that they take, and the receipts of their parts."""

import hashlib
import json
from typing import Any

from sqlite_utils import Database

from assistant.journal.events import Events, now
from assistant.journal.schema import new_id
from capabilities.changes import STEPS, Change, Receipt, Status
from capabilities.errors import EquerryError
from capabilities.grants import Caller
from capabilities.records import Record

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
    def state(self) -> str:
        return f"Change {self.id} {_IN_WORDS[self.status]}"

    def outcome(self) -> str:
        """What happened, in the words of the receipts."""
        if self.status == "undone":
            return f"Undone: {self.change.summary}"
        if self.status == "started":
            return f"{self.state}; its outcome is not known yet. See `equerry show {self.id}`."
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
    ) -> Entry:
        id, body = new_id(self._db, "changes"), change.in_running_order().model_dump_json()
        sealed = hashlib.sha256(body.encode()).hexdigest()
        with self._events.transaction():
            self._db.execute(
                "INSERT INTO changes (id, job, call, caller, tool, body, status, undoes, created) "
                "VALUES (?, ?, ?, ?, ?, ?, 'proposed', ?, ?)",
                [id, job, call, caller.model_dump_json(), tool, body, undoes, now()],
            )
            said = {"call": call, "tool": tool, "summary": change.summary, "sha256": sealed}
            self._events.record("change_proposed", said, job=job, change=id)
        return self.get(id)

    def get(self, id: str) -> Entry:
        for entry in self._where("id = ?", id):
            return entry
        raise EquerryError(
            "not_found", f"There is no change {id}. `equerry approvals` and `history` list them."
        )

    def with_status(self, status: Status) -> list[Entry]:
        return self._where("status = ? ORDER BY number", status)

    def of_job(self, job: str) -> list[Entry]:
        return self._where("job = ? ORDER BY number", job)

    def decided(self, limit: int) -> list[Entry]:
        return self._where("status != 'proposed' ORDER BY number DESC LIMIT ?", limit)

    def undoing(self, id: str) -> list[Entry]:
        """Every attempt to undo a change."""
        return self._where("undoes = ? ORDER BY number", id)

    def inverses(self) -> list[dict[str, Any]]:
        """The payload of each part that an undo would apply."""
        sql = "SELECT json_extract(value, '$.payload') FROM parts, json_each(receipt, ?)"
        return [json.loads(row[0]) for row in self._db.execute(sql, ["$.inverse.parts"])]

    def move(self, id: str, status: Status, reason: str | None = None) -> Entry:
        """Take one step, or raise if the change's present status does not allow it."""
        with self._events.transaction():
            entry = self.get(id)
            if status not in STEPS.get(entry.status, ()):
                raise refusal(entry)
            self._db.execute(
                "UPDATE changes SET status = ?, reason = ? WHERE id = ?", [status, reason, id]
            )
            entry = entry.model_copy(update={"status": status, "reason": reason})
            said = {"status": status, "summary": entry.change.summary, "outcome": entry.outcome()}
            self._events.record("change_status", said, job=entry.job, change=id)
        return entry

    def begin_part(self, id: str, position: int) -> None:
        """Fails if that part was ever begun before."""
        self._db.execute("INSERT INTO parts VALUES (?, ?, NULL)", [id, position])

    def end_part(self, entry: Entry, position: int, receipt: Receipt) -> None:
        with self._events.transaction():
            self._db.execute(
                "UPDATE parts SET receipt = ? WHERE change = ? AND position = ?",
                [receipt.model_dump_json(), entry.id, position],
            )
            said = {"part": position, **receipt.model_dump(mode="json", exclude={"inverse"})}
            self._events.record("receipt", said, job=entry.job, change=entry.id)

    def _where(self, clause: str, *values: Any) -> list[Entry]:
        rows = list(self._db.query(f"SELECT * FROM changes WHERE {clause}", values))
        return [self._entry(row) for row in rows]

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


def refusal(entry: Entry) -> EquerryError:
    """For a request that comes too late, or too early."""
    acted = entry.status in ("approved", "started", "done", "partial", "undone")
    return EquerryError(
        "already_done" if acted else "invalid_state",
        f"{entry.state}, so nothing more was done. See `equerry show {entry.id}`.",
    )
