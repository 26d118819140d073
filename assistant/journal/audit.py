"""Checks the chain of events, their contents, and the rows that are derived from them."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from assistant.journal import blanks
from assistant.journal.events import digest_of, link_of
from assistant.redaction import agrees
from capabilities.changes import Change, Receipt
from capabilities.records import Record


class Fault(Record):
    seq: int
    text: str
    # The end was lost here, which the owner can accept.
    gap: bool = False


class Verdict(Record):
    ok: bool
    # How many were checked. That is all of them, unless the chain is broken.
    events: int
    erased: int = 0
    first_bad: Fault | None = None
    # The events that note a lost end which the owner has accepted.
    accepted_gaps: tuple[int, ...] = ()


class _Bad(Exception):
    def __init__(self, seq: int, text: str) -> None:
        self.fault = Fault(seq=seq, text=text)


@dataclass(slots=True)
class _Told:
    """What the chain says of a job or a change. Events with much text are read again later."""

    first: int
    last: int
    status: str | None = None
    forgotten: bool = False
    receipts: dict[int, int] = field(default_factory=dict)


class Audit:
    """Runs in a thread, on a snapshot. Setting `abandoned` ends it early."""

    def __init__(self, db: sqlite3.Connection, key: bytes, abandoned: threading.Event) -> None:
        self._db, self._key, self._abandoned = db, key, abandoned
        self._checked = self._erased = 0
        # One byte for each event: 1 while its content is gone and nothing accounts for that.
        self._missing = bytearray(1)
        self._jobs: dict[str, _Told] = {}
        self._changes: dict[str, _Told] = {}
        self._switched = 0, False
        self._gaps: list[Fault] = []
        self._accepted: list[int] = []

    def run(self) -> Verdict:
        try:
            self._walk()
            faults = [*self._gaps, *self._unaccounted()]
            # Without an event's content, its row would be blamed for nothing.
            faults += self._rows() if 1 not in self._missing else ()
        except _Bad as bad:
            faults = [bad.fault]
        except sqlite3.DatabaseError as error:
            faults = [Fault(seq=self._checked + 1, text=f"the file cannot be read ({error})")]
        return Verdict(
            ok=not faults,
            events=self._checked,
            erased=self._erased,
            first_bad=min(faults, key=lambda fault: fault.seq, default=None),
            accepted_gaps=tuple(self._accepted),
        )

    def _each(self, sql: str) -> Iterator[Any]:
        for row in self._db.execute(sql):
            if self._abandoned.is_set():
                raise _Bad(self._checked, "the check was abandoned")
            yield row

    def _walk(self) -> None:
        link = b""
        # The casts give bytes to compare, whatever has been put in a column.
        for *head, digest, chain, salt, content in self._each(
            "SELECT seq, time, type, job, change, CAST(digest AS BLOB), chain, CAST(salt AS BLOB), "
            "CAST(body AS BLOB) FROM events LEFT JOIN contents USING (seq) ORDER BY seq"
        ):
            seq = self._checked + 1
            if head[0] != seq:
                raise _Bad(seq, "it was removed" if head[0] > seq else "one was put before it")
            if bytes in map(type, head) or chain != link_of(self._key, link, digest or b"", head):
                cause = "it was edited, inserted or moved"
                raise _Bad(seq, cause + ", or the vault is not this journal's" * (seq == 1))
            if content is not None and digest != digest_of(salt or b"", content):
                raise _Bad(seq, "its content was edited")
            self._checked, link = seq, chain
            self._missing.append(content is None)
            self._erased += content is None
            self._note(seq, head[2], head[3], head[4], content)

    def _note(self, seq: int, kind: str, job: str, change: str, content: bytes | None) -> None:
        if kind == "job_created":
            self._jobs[job] = _Told(seq, seq, "queued")
        elif kind == "change_proposed":
            self._changes[change] = _Told(seq, seq, "proposed")
        elif kind in ("paused", "resumed"):
            self._switched = seq, kind == "paused"
        elif content is None:
            return
        elif kind in ("job_status", "change_status"):
            told = self._jobs[job] if kind == "job_status" else self._changes[change]
            told.last, told.status = seq, json.loads(content)["status"]
        elif kind == "receipt":
            self._changes[change].receipts[json.loads(content)["part"]] = seq
        elif kind == "forgotten":
            said = json.loads(content)
            for first, last in said["events"]:
                self._missing[first : last + 1] = bytes(last + 1 - first)
            for table, known in (("jobs", self._jobs), ("changes", self._changes)):
                for id, status in said[table].items():
                    first = known[id].first if id in known else seq
                    known[id] = _Told(first, seq, status, forgotten=True)
        elif kind == "gap":
            reached = json.loads(content)["reached"]
            text = f"it had reached event {reached}, so its end was cut off or it is an older copy"
            self._gaps.append(Fault(seq=seq, text=text, gap=True))
        elif kind == "gap_accepted":
            self._accepted += [gap.seq for gap in self._gaps]
            self._gaps.clear()

    def _unaccounted(self) -> Iterator[Fault]:
        if (seq := self._missing.find(1)) > 0:
            yield Fault(seq=seq, text="its content was removed, and not by `forget`")

    def _rows(self) -> Iterator[Fault]:
        end = self._checked + 1
        self._db.row_factory = sqlite3.Row
        for noun, known, differs in (
            ("job", self._jobs, self._job_differs),
            ("change", self._changes, self._change_differs),
        ):
            for row in self._each(f"SELECT * FROM {noun}s"):
                name = f"{noun} {row['id']}"
                if (told := known.pop(row["id"], None)) is None:
                    yield Fault(seq=end, text=f"no event tells of {name}")
                elif row["status"] != told.status:
                    yield Fault(seq=told.last, text=f"the status of {name} was edited")
                else:
                    try:
                        for seq, what in differs(row, told):
                            yield Fault(seq=seq, text=f"the {what} of {name} was edited")
                    except (ValueError, TypeError, AttributeError):
                        yield Fault(seq=told.last, text=f"{name} cannot be read")
            for id, told in known.items():
                yield Fault(seq=told.first, text=f"{noun} {id} was removed")
        seq, paused = self._switched
        if paused != any(self._each("SELECT 1 FROM switches WHERE name = 'paused'")):
            yield Fault(seq=seq or end, text="the pause was switched without an event")

    def _job_differs(self, row: sqlite3.Row, told: _Told) -> Iterator[tuple[int, str]]:
        if row["forgotten"] != told.forgotten:
            yield told.last, "mark as forgotten"
        elif told.forgotten:
            if row["goal"] != blanks.TEXT or row["answer"] not in (None, blanks.TEXT):
                yield told.last, "text"
        else:
            created = self._said(told.first)
            for name in ("goal", "conversation", "lane", "model"):
                if not agrees(created[name], row[name]):
                    yield told.first, name
            if not agrees(self._said(told.last).get("answer"), row["answer"]):
                yield told.last, "answer"

    def _change_differs(self, row: sqlite3.Row, told: _Told) -> Iterator[tuple[int, str]]:
        sql = "SELECT position, receipt FROM parts WHERE change = ? AND receipt IS NOT NULL"
        receipts = dict(self._db.execute(sql, [row["id"]]).fetchall())
        if told.forgotten:
            change = Change.model_validate_json(row["body"])
            kept = map(Receipt.model_validate_json, receipts.values())
            if change != blanks.change(change) or any(r != blanks.receipt(r) for r in kept):
                yield told.last, "content"
            return
        said = self._said(told.first)
        if said["sha256"] != _sha256(row["body"]):
            yield told.first, "content"
        (job,) = self._db.execute("SELECT job FROM events WHERE seq = ?", [told.first]).fetchone()
        stored = {**dict(row), "caller": json.loads(row["caller"])}
        # An older event says less.
        for name, value in {**said, "job": job}.items():
            if name in ("job", "tool", "caller", "undoes") and not agrees(value, stored[name]):
                yield told.first, name
        for position in receipts.keys() | told.receipts.keys():
            seq, text = told.receipts.get(position), receipts.get(position)
            if not (seq and text and _same_receipt(self._said(seq), text)):
                yield seq or told.last, "receipt"

    def _said(self, seq: int) -> dict[str, Any]:
        (body,) = self._db.execute("SELECT body FROM contents WHERE seq = ?", [seq]).fetchone()
        return dict(json.loads(body))


def _same_receipt(said: dict[str, Any], text: str) -> bool:
    if "sha256" in said:
        return bool(said["sha256"] == _sha256(text))
    stored = json.loads(text)
    return all(agrees(said[name], stored.get(name)) for name in ("status", "text", "output"))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
