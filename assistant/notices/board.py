"""Keeps each notice until something has really shown it, and says when one is due."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

from assistant.config import ConfigFile, NoticeKind
from assistant.journal import Journal
from assistant.journal.events import Event
from assistant.journal.notices import Entry
from assistant.notices.deriving import TYPES, derive
from assistant.notices.wording import Wording, Words
from assistant.serving.clients import Clients
from capabilities import hours
from capabilities.records import Record
from mcp_servers.kit import room

log = logging.getLogger(__name__)

OVERDUE = timedelta(minutes=10)
# After a start, a wake or the end of quiet hours, the desktop needs a moment to catch up.
GRACE_SECONDS = 60
# Of one kind. Where nothing ever shows them, they must not pile up for years.
MOST_UNTOLD = 200
_KEPT = timedelta(days=30)
# Lets a burst of events become one notice, and a standing approval give its yes.
_SETTLE_SECONDS = 0.3
_PAGE = 500

State = Literal["due", "held", "delivered"]


class Notice(Record):
    notice: int
    kind: NoticeKind
    state: State
    title: str
    text: str
    opens: tuple[str, ...]
    key: str
    pressing: bool
    attended: bool
    created: datetime
    delivered: datetime | None
    via: str | None


class Notices:
    def __init__(self, journal: Journal, config: ConfigFile, clients: Clients) -> None:
        self._journal, self._store = journal, journal.notices
        self._config, self._clients = config, clients
        self._read_until = self._store.read_until
        self._current: list[Notice] = []
        # By the monotonic clock, which stands still while the machine sleeps.
        self._due_since: dict[int, float] = {}

    async def keep_current(self) -> None:
        stirred = asyncio.Event()

        def hear(event: Event) -> None:
            if event.type in (*TYPES, "forgotten", "client_set"):
                stirred.set()

        self._journal.events.listeners.append(hear)
        while True:
            stirred.clear()
            try:
                again = any(notice.state == "held" for notice in self.current())
            except Exception as error:
                # A full disk is reported by every command already.
                if not room.is_full(error):
                    log.exception("notices are not being made")
                again = True
            # Quiet hours end on the minute. A longer timer would miss a sleep or an edit.
            with suppress(TimeoutError):
                async with asyncio.timeout(60.1 - time.time() % 60 if again else None):
                    await stirred.wait()
            await asyncio.sleep(_SETTLE_SECONDS)

    def current(self) -> list[Notice]:
        """Those not yet delivered, and those that still ask for something; oldest first."""
        self._catch_up()
        wording, found, over = self.wording(), [], []
        muted = self._config.last_good.desktop.mute
        quiet = self.quiet_until() is not None
        for entry in self._store.open():
            words = None if entry.kind in muted else wording.of(entry)
            if not words or (entry.delivered and not words.pressing):
                over.append(entry)
            elif words.ready or entry.delivered:
                found.append(self._notice(entry, words, quiet))
        if over:
            with self._journal.transaction(hurried=True):
                self._store.close(over)
                self._store.prune((datetime.now(UTC) - _KEPT).isoformat())
        self._publish(found)
        return found

    def delivered(self, limit: int) -> list[Notice]:
        """The latest that still have something to say."""
        wording = self.wording()
        worded = ((entry, wording.of(entry)) for entry in self._store.latest_delivered(limit))
        return [self._notice(entry, words, False) for entry, words in worded if words]

    def acknowledge(self, numbers: Sequence[int], via: str) -> list[int]:
        """Gives those that were not delivered before."""
        with self._journal.transaction():
            taken = self._store.deliver(numbers, via)
        self.current()
        return taken

    def overdue(self) -> list[Notice]:
        """Those that nothing has shown for too long, outside quiet hours. It reads no table.

        Alerts are left out, as the status has them already.
        """
        old, settled = datetime.now(UTC) - OVERDUE, time.monotonic() - GRACE_SECONDS
        if not self._due_since:
            return []
        quiet = self.quiet_until() is not None
        return [
            notice
            for notice in self._current
            if notice.state == "due" and notice.kind != "alert" and notice.created <= old
            if self._due_since[notice.notice] <= settled and not self._held(notice.kind, quiet)
        ]

    def holds(self, kind: NoticeKind) -> bool:
        """Whether quiet hours keep that kind back just now."""
        return self._held(kind, self.quiet_until() is not None)

    def quiet_until(self) -> datetime | None:
        config = self._config.last_good
        return hours.quiet_until(config.desktop.quiet_hours, datetime.now(config.zone))

    def wording(self) -> Wording:
        return Wording(self._journal, self._clients, self._config.last_good.zone)

    def _catch_up(self) -> None:
        """The place that was reached is stored with the notices, so a crash loses none."""
        events = self._journal.events
        while page := events.having_types(TYPES, self._read_until, _PAGE):
            reached = page[-1].seq or 0
            with self._journal.transaction(hurried=True):
                derive(self._journal, page)
                self._store.close_all_but(MOST_UNTOLD, ("finished", "failed", "reminder"))
                self._store.mark_read(reached)
            self._read_until = reached
        self._read_until = events.last

    def _held(self, kind: NoticeKind, quiet: bool) -> bool:
        return quiet and (kind != "reminder" or self._config.last_good.desktop.quiet_reminders)

    def _notice(self, entry: Entry, words: Words, quiet: bool) -> Notice:
        zone = self._config.last_good.zone

        def local(moment: str) -> datetime:
            return datetime.fromisoformat(moment).astimezone(zone).replace(microsecond=0)

        waits: State = "held" if self._held(entry.kind, quiet) else "due"
        return Notice(
            notice=entry.number,
            kind=entry.kind,
            state="delivered" if entry.delivered else waits,
            title=words.title,
            text=words.text,
            opens=words.opens,
            key=words.key,
            pressing=words.pressing,
            attended=words.attended,
            created=local(entry.created),
            delivered=local(entry.delivered) if entry.delivered else None,
            via=entry.via,
        )

    def _publish(self, found: list[Notice]) -> None:
        before, self._current = self._current, found
        due = (notice.notice for notice in found if notice.state == "due")
        self._due_since = {number: self._due_since.get(number, time.monotonic()) for number in due}
        if [(n.notice, n.state) for n in before] != [(n.notice, n.state) for n in found]:
            self._journal.events.announce(Event("notices", {"due": len(self._due_since)}))
