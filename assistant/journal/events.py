"""Append-only events, and the transactions that everything in the journal is written in."""

import asyncio
import hashlib
import hmac
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

from sqlite_utils import Database

from assistant.journal.flushing import Flusher
from assistant.redaction import Pieces, Redactor

T = TypeVar("T")

# After one of these, a command has printed all that it will.
_ENDS_OUTPUT = ("tool_result", "change_proposed", "receipt", "job_status")


@dataclass(frozen=True)
class Event:
    type: str
    body: dict[str, Any]
    job: str | None = None
    change: str | None = None
    time: str | None = None
    # None for an event that is only passed on, such as a piece of streamed text.
    seq: int | None = None
    # Its content has been forgotten, and its body is empty.
    erased: bool = False

    def to_json(self) -> dict[str, Any]:
        head = {"seq": self.seq, "time": self.time, "job": self.job, "change": self.change}
        # A type of its own, so that no client looks for the fields that the old one had.
        body = {"type": "erased", "was": self.type, "erased": True} if self.erased else self.body
        return {"type": self.type, **{k: v for k, v in head.items() if v is not None}, **body}


def now() -> str:
    return stamp(datetime.now(UTC))


def stamp(moment: datetime) -> str:
    """As times are stored, and so compared."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


def digest_of(salt: bytes, content: bytes) -> bytes:
    return hashlib.sha256(salt + content).digest()


def link_of(key: bytes, before: bytes, digest: bytes, head: list[Any]) -> bytes:
    return hmac.digest(key, before + digest + json.dumps(head).encode(), "sha256")


class Events:
    def __init__(
        self, db: Database, chain_key: bytes, secrets: Callable[[], Iterable[str]], flusher: Flusher
    ) -> None:
        self._redactor = Redactor(secrets)
        self._db = db
        self._key = chain_key
        self._flusher = flusher
        self._link, self._erasures = b"", 0
        self._uncommitted: list[Event] | None = None
        self._printing: dict[str | None, Pieces] = {}
        # Listeners must not block or write to the journal.
        self.listeners: list[Callable[[Event], None]] = []

    async def until(
        self, holds: Callable[[], object], seconds: float, stirs: Callable[[Event], bool]
    ) -> None:
        """Or until the time is up. It looks again after each event that `stirs`."""
        stirred = asyncio.Event()

        def hear(event: Event) -> None:
            if stirs(event):
                stirred.set()

        self.listeners.append(hear)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not holds():
                        await stirred.wait()
                        stirred.clear()
        finally:
            self.listeners.remove(hear)

    @contextmanager
    def transaction(self, *, hurried: bool = False) -> Iterator[None]:
        """All or nothing, and on disk before any listener hears of it. Never await inside.

        A `hurried` one outlasts a kill at once, and a power cut after a moment. It is for records
        that nothing is resumed from.
        """
        if self._uncommitted is not None:
            yield
            return
        events: list[Event] = []
        self._uncommitted = events
        try:
            with self._flusher.hurrying() if hurried else nullcontext(), self._db.atomic():
                self._note_gap()
                yield
        finally:
            self._uncommitted = None
        if events:
            self._flusher.committed(events[-1].seq or 0, self._link, hurried=hurried)
        for event in events:
            self.announce(event)

    def record(
        self, type: str, body: dict[str, Any], *, job: str | None = None, change: str | None = None
    ) -> None:
        """The chain covers a salted digest, so content can be erased without breaking it."""
        if type in _ENDS_OUTPUT and job in self._printing:
            self._stream("output", job, self._printing.pop(job).add("", last=True))
        self._erasures += type == "forgotten"
        body = self.clean(body)
        content, salt, time = json.dumps(body), os.urandom(16), now()
        digest = digest_of(salt, content.encode())
        with self.transaction():
            last = self._db.execute(
                "SELECT seq, CAST(chain AS BLOB) FROM events ORDER BY seq DESC LIMIT 1"
            )
            before, link = last.fetchone() or (0, b"")
            head = [before + 1, time, type, job, change]
            chain = link_of(self._key, link, digest, head)
            self._db.execute(
                "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", [*head, digest, chain]
            )
            # Content that has lost its event must not stop every later one.
            self._db.execute(
                "INSERT OR REPLACE INTO contents VALUES (?, ?, ?)", [before + 1, salt, content]
            )
            assert self._uncommitted is not None
            self._link = chain
            self._uncommitted.append(Event(type, body, job, change, time, before + 1))

    def accept_gaps(self) -> bool:
        """Put on record that the owner knows of each lost end. False if there is none."""
        sql = "SELECT type FROM events WHERE type IN ('gap', 'gap_accepted') ORDER BY seq DESC"
        with self.transaction():
            if found := self._db.execute(f"{sql} LIMIT 1").fetchone() == ("gap",):
                self.record("gap_accepted", {})
        return bool(found)

    def _note_gap(self) -> None:
        """The next event moves the anchor on, so a lost end has to enter the chain first."""
        seq, chain = self._flusher.anchor.seq, self._flusher.anchor.chain
        sql = "SELECT 1 FROM events WHERE seq = ? AND chain = ?"
        if seq and not self._db.execute(sql, [seq, chain]).fetchone():
            self.record("gap", {"reached": seq})

    @property
    def edition(self) -> object:
        """While this is the same, so is all that was read and cleaned."""
        return self._erasures, self._redactor.forms

    def clean(self, value: T) -> T:
        """A text or a JSON value, without secrets."""
        return self._redactor.clean(value)

    def progress(self, text: str, done: int, total: int, unit: str = "bytes") -> None:
        said = {"text": self.clean(text), "done": done, "total": total, "unit": unit}
        self.announce(Event("progress", said))

    def output(self, job: str | None, text: str) -> None:
        """What a command prints while it runs. The journal gets it with the result."""
        self._stream(
            "output", job, self._printing.setdefault(job, Pieces(self._redactor)).add(text)
        )

    @contextmanager
    def writing(self, job: str) -> Iterator[Callable[[str], None]]:
        """Gives a function that streams a model's text."""
        pieces = Pieces(self._redactor)
        yield lambda text: self._stream("text", job, pieces.add(text))
        self._stream("text", job, pieces.add("", last=True))

    def _stream(self, type: str, job: str | None, text: str) -> None:
        if text:
            self.announce(Event(type, {"text": text}, job))

    def announce(self, event: Event) -> None:
        for listener in list(self.listeners):
            listener(event)

    @property
    def last(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0])

    def read(self, *, job: str | None = None, after: int = 0, limit: int = -1) -> list[Event]:
        return self._where("job = :job" if job else "1", job=job, after=after, limit=limit)

    def of_types(self, job: str, *types: str) -> list[Event]:
        """Those of a job's events that still have their content."""
        named = {f"type{place}": type for place, type in enumerate(types)}
        clause = f"job = :job AND type IN (:{', :'.join(named)}) AND body IS NOT NULL"
        return self._where(clause, job=job, after=0, limit=-1, **named)

    def having_types(self, types: Iterable[str], after: int, limit: int) -> list[Event]:
        """Whichever job they belong to, if they still have their content."""
        clause = "type IN (SELECT value FROM json_each(:types)) AND body IS NOT NULL"
        return self._where(clause, types=json.dumps(list(types)), after=after, limit=limit)

    def of_type(self, type: str) -> list[Event]:
        """It goes through all events, so it is for a rare question."""
        return self._where("type = :type", type=type, after=0, limit=-1)

    def steps(self, job: str, thread: str | None, after: int = 0) -> list[Event]:
        """The turns of a job or sub-job, the results, and what the owner added. What code read or
        asked on the side, which may be thousands of items, is left out."""
        clause = """job = :job AND body IS NOT NULL AND (type = 'model_turn'
            AND json_extract(body, '$.thread') IS :thread
            AND coalesce(json_extract(body, '$.aside'), 'sub-job') = 'sub-job'
            OR type = 'tool_result' AND NOT instr(json_extract(body, '$.call'), '/')
            OR type = 'job_steered')"""
        return self._where(clause, job=job, thread=thread, after=after, limit=-1)

    def requests(self, after: int, limit: int) -> list[Event]:
        """Those that record a request to a remote model."""
        return self._where("type = 'model_request'", after=after, limit=limit)

    def last_request(self, job: str) -> Event | None:
        clause = """seq = (SELECT seq FROM events WHERE job = :job AND type = 'model_request'
            ORDER BY seq DESC LIMIT 1)"""
        return next(iter(self._where(clause, job=job, after=0, limit=1)), None)

    def read_by(self, client: str, most: int) -> list[Event]:
        """The latest results that an outside client got, among the last 5,000 events."""
        clause = "type = 'tool_result' AND json_extract(body, '$.client') = :client"
        return self._where(clause, client=client, after=self.last - 5000, limit=-1)[-most:]

    def drawn_by(self, client: str, since: datetime) -> set[str]:
        """The sources that an outside client's results and changes have drawn on."""
        sql = """SELECT source.value FROM events JOIN contents USING (seq),
            json_each(body, '$.sources') AS source WHERE events.type = 'tool_result'
            AND json_extract(body, '$.client') = :client AND seq > coalesce(
                (SELECT seq FROM events WHERE time < :since ORDER BY seq DESC LIMIT 1), 0)
            UNION SELECT source.value FROM changes, json_each(body, '$.parts') AS part,
            json_each(part.value, '$.sources') AS source
            WHERE created >= :since AND json_extract(caller, '$.holder') = :client"""
        rows = self._db.execute(sql, {"client": client, "since": since.isoformat()})
        return {source for (source,) in rows}

    def reported(self, change: str) -> bool:
        """Whether its caller has been given the outcome."""
        sql = "SELECT 1 FROM events WHERE change = ? AND type = 'tool_result'"
        return bool(self._db.execute(sql, [change]).fetchone())

    def last_time(self, change: str) -> datetime:
        sql = "SELECT max(time) FROM events WHERE change = ?"
        return datetime.fromisoformat(self._db.execute(sql, [change]).fetchone()[0])

    def latest(self, clause: str, limit: int, **values: Any) -> list[Event]:
        """The last few that an SQL condition holds for, oldest first."""
        return self._where(clause, "seq DESC", after=0, limit=limit, **values)[::-1]

    def _where(self, clause: str, order: str = "seq", **values: Any) -> list[Event]:
        rows = self._db.execute(
            "SELECT type, body, job, change, time, seq FROM events LEFT JOIN contents USING (seq) "
            f"WHERE seq > :after AND {clause} ORDER BY {order} LIMIT :limit",
            values,
        )
        return [
            Event(type, json.loads(body or "{}"), job, change, time, seq, erased=body is None)
            for type, body, job, change, time, seq in rows
        ]
