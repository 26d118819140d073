"""Append-only events, and the transactions that everything in the journal is written in."""

import hashlib
import hmac
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar, cast

from sqlite_utils import Database

T = TypeVar("T")


@dataclass(frozen=True)
class Event:
    type: str
    body: dict[str, Any]
    job: str | None = None
    change: str | None = None
    time: str | None = None
    # None for an event that is only passed on, such as a piece of streamed text.
    seq: int | None = None

    def to_json(self) -> dict[str, Any]:
        head = {"seq": self.seq, "time": self.time, "job": self.job, "change": self.change}
        return {"type": self.type, **{k: v for k, v in head.items() if v is not None}, **self.body}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Events:
    def __init__(
        self, db: Database, chain_key: bytes, secrets: Callable[[], Iterable[str]]
    ) -> None:
        self._secrets = secrets
        self._db = db
        self._key = chain_key
        self._uncommitted: list[Event] | None = None
        # Listeners must not block or write to the journal.
        self.listeners: list[Callable[[Event], None]] = []

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and on disk before any listener hears of it. Never await inside."""
        if self._uncommitted is not None:
            yield
            return
        events: list[Event] = []
        self._uncommitted = events
        try:
            with self._db.atomic():
                yield
        finally:
            self._uncommitted = None
        for event in events:
            self.announce(event)

    def record(
        self, type: str, body: dict[str, Any], *, job: str | None = None, change: str | None = None
    ) -> None:
        """The chain covers a salted digest, so content can be erased without breaking it."""
        content, salt, time = json.dumps(body), os.urandom(16), now()
        digest = hashlib.sha256(salt + content.encode()).digest()
        with self.transaction():
            last = self._db.execute("SELECT seq, chain FROM events ORDER BY seq DESC LIMIT 1")
            before, link = last.fetchone() or (0, b"")
            head = [before + 1, time, type, job, change]
            chain = hmac.digest(self._key, link + digest + json.dumps(head).encode(), "sha256")
            self._db.execute(
                "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", [*head, digest, chain]
            )
            self._db.execute("INSERT INTO contents VALUES (?, ?, ?)", [before + 1, salt, content])
            assert self._uncommitted is not None
            self._uncommitted.append(Event(type, body, job, change, time, before + 1))

    def clean(self, value: T) -> T:
        """A text or a JSON value, without the vault's secrets."""
        if isinstance(value, str):
            for secret in self._secrets():
                value = cast(T, cast(str, value).replace(secret, "[secret]"))
        return value

    def progress(self, text: str, done: int, total: int, unit: str = "bytes") -> None:
        self.announce(Event("progress", {"text": text, "done": done, "total": total, "unit": unit}))

    def output(self, job: str | None, text: str) -> None:
        """What a command prints while it runs. The journal gets it with the result."""
        self.announce(Event("output", {"text": text}, job))

    def announce(self, event: Event) -> None:
        for listener in list(self.listeners):
            listener(event)

    @property
    def last(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0])

    def read(self, *, job: str | None = None, after: int = 0, limit: int = -1) -> list[Event]:
        rows = self._db.execute(
            "SELECT type, body, job, change, time, seq FROM events LEFT JOIN contents USING (seq) "
            f"WHERE seq > :after {'AND job = :job' if job else ''} ORDER BY seq LIMIT :limit",
            {"after": after, "job": job, "limit": limit},
        )
        return [Event(type, json.loads(body or "{}"), *rest) for type, body, *rest in rows]
