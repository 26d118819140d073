"""Brings an index up to date with its store, in steps that can stop and resume anywhere."""

import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime, tzinfo

from capabilities.errors import EquerryError
from mcp_servers.kit import mime, parts, room
from mcp_servers.kit.headers import Person
from mcp_servers.mail.index.mailbox import Mailbox
from mcp_servers.mail.store.base import Fetched, Refused, Store, Throttled

log = logging.getLogger(__name__)

BATCH = 100
# Batches grow while they take less than this. New mail and changes wait for the one in hand.
_BATCH_SECONDS = 0.4
_LARGEST_BATCH = 1000
# How often one message or folder may fail before it is reported and passed over.
_TRIES = 3
_FETCH_FAULTS = (EquerryError, ValueError, LookupError, TypeError, RecursionError)


class Sync:
    """Used by one thread at a time."""

    def __init__(self, store: Store, mailbox: Mailbox, zone: tzinfo) -> None:
        self.store = store
        self.mailbox = mailbox
        self.zone = zone
        # For each folder with mail still to read, when the last that was read arrived.
        self.frontier: dict[str, float] = {}
        # A copy was not where it had been listed.
        self.missed = False
        # By folder and key, the ids of copies that the store says it has just made for us.
        self.promised: dict[str, dict[str, str]] = defaultdict(dict)
        self._batch = BATCH
        self._strikes = self._throttles = 0
        self._busy_folders: Counter[str] = Counter()

    def list_folders(self) -> list[str]:
        self.store.reach()
        folders = self.store.folders()
        self.mailbox.set_folders(folders)
        names = [folder.name for folder in folders]
        self.frontier = {name: self.frontier[name] for name in names if name in self.frontier}
        return names

    def look_at(self, folder: str, *, thorough: bool = False) -> None:
        """Learn which copies a folder has, and their flags. Their text is left to `fill`."""
        listing = self.store.listing(folder, self.mailbox.state(folder), thorough=thorough)
        if listing and self.mailbox.absorb(folder, listing):
            self.frontier[folder] = math.inf
        if self.store.labels:
            self._pair(folder)
        if promised := self.promised.pop(folder, None):
            self.mailbox.link(folder, promised)
        if self.mailbox.pending(folder, 1):
            self.frontier.setdefault(folder, math.inf)
        else:
            self.frontier.pop(folder, None)

    def looking(self, thorough: Collection[str] = ()) -> Iterator[None]:
        """Look at every folder, pausing after each. One that cannot be opened stops no other."""
        self.missed, throttles = False, 0
        for folder in self.list_folders():
            fault = None
            try:
                self.look_at(folder, thorough=folder in thorough)
                self._busy_folders[folder] = throttles = 0
            except (Refused, Throttled) as error:
                if isinstance(error, Throttled):
                    self._busy_folders[folder] += 1
                    throttles += 1
                    if error.seconds or self._busy_folders[folder] < _TRIES or throttles >= _TRIES:
                        raise
                fault = error.message
                self.frontier.pop(folder, None)
            self.mailbox.set_folder_fault(folder, fault)
            yield

    def fill(self) -> bool:
        """Read one batch, from the folder whose unread part is newest. False if none is left."""
        while self.frontier:
            folder = max(self.frontier, key=self.frontier.__getitem__)
            if keys := self.mailbox.pending(folder, self._batch):
                self._fill_or_narrow(folder, keys)
                return True
            del self.frontier[folder]
        return False

    def catch_up(
        self, folders: Collection[str], expected: int, *, everywhere: bool = False
    ) -> None:
        """Look at `folders`, and read at once the `expected` messages that have just come in.

        The rest of a long backlog is left for later.
        """
        for folder in self.list_folders():
            if folder in folders:
                self.look_at(folder, thorough=True)
            elif everywhere:
                with suppress(Refused, Throttled):
                    self.look_at(folder)
        most = expected + BATCH
        for folder in list(self.frontier):
            keys = self.mailbox.pending(folder, most + 1)
            if folder in folders or (everywhere and len(keys) <= most):
                for start in range(0, len(keys), BATCH):
                    self._fill_around_faults(folder, keys[start : start + BATCH])

    def _pair(self, folder: str) -> None:
        before = 2**62
        while rows := self.mailbox.untwinned(folder, before, 5000):
            self.mailbox.set_twins(folder, self.store.twins(folder, [key for _, key in rows]))
            before = rows[-1][0]

    def _fill(self, folder: str, keys: list[str]) -> None:
        missing, arrivals = set(keys), []
        with self.mailbox.index.writing() as writer:
            for fetched in self.store.fetch(folder, keys):
                mail, fault = _read(fetched, self.zone)
                self.mailbox.add(writer, folder, fetched.key, mail, fault)
                missing.discard(fetched.key)
                arrivals.append((fetched.arrived or mail.date or datetime.now(UTC)).timestamp())
        if arrivals:
            self.frontier[folder] = sorted(arrivals)[len(arrivals) // 2]
        if missing:
            self.mailbox.set_fault(folder, missing, "it was listed, but not handed over")
            self.mailbox.distrust(folder)
            self.missed = True

    def _fill_around_faults(self, folder: str, keys: list[str]) -> None:
        try:
            self._fill(folder, keys)
        except Refused:
            # `fill` will find out which one is to blame.
            for half in (keys[: len(keys) // 2], keys[len(keys) // 2 :]) if keys[1:] else ():
                self._fill_around_faults(folder, half)

    def _fill_or_narrow(self, folder: str, keys: list[str]) -> None:
        """One message can make a server refuse a whole batch, or hang up. Halving finds it."""
        started = time.monotonic()
        try:
            self._fill(folder, keys)
        except room.DiskFull:
            raise
        except _FETCH_FAULTS as error:
            if isinstance(error, Throttled):
                self._throttles += 1
                if error.seconds or self._throttles < _TRIES:
                    raise
            if getattr(error, "code", "") == "invalid_state" or not self._gives_others(
                folder, keys
            ):
                raise
            self._batch = max(1, len(keys) // 2)
            self._strikes += len(keys) == 1
            if self._strikes == _TRIES:
                self._strikes = 0
                self.mailbox.set_fault(folder, keys, "it could not be fetched")
            return
        took = time.monotonic() - started
        if took < _BATCH_SECONDS or len(keys) < BATCH // 2:
            self._batch = min(max(2 * len(keys), self._batch), _LARGEST_BATCH)
        elif took > 3 * _BATCH_SECONDS:
            self._batch = len(keys) // 2
        self._strikes = 0
        # While a culprit is being cornered, the server has been given its pause already.
        self._throttles *= self._batch < BATCH

    def _gives_others(self, folder: str, keys: list[str]) -> bool:
        """Whether the store hands over some other message, and so is not at fault itself."""
        self.store.reach()
        others = [place for place in self.mailbox.samples(_TRIES) if place != (folder, keys[0])]
        for other, key in others:
            with suppress(*_FETCH_FAULTS):
                list(self.store.fetch(other, [key]))
                return True
        return not others


def _read(fetched: Fetched, zone: tzinfo) -> tuple[mime.Mail, str | None]:
    fault = None
    try:
        mail = mime.parse(fetched.content, zone)
    except Exception as error:
        log.warning("a message could not be parsed: %s", type(error).__name__)
        fault = "its content is malformed"
        mail = mime.Mail("(unreadable mail)", Person("", ""), fingerprint=fetched.key)
        with suppress(Exception):
            raw = fetched.content
            head = parts.single(raw) if isinstance(raw, bytes) else raw
            mail = mime.parse(parts.Part(head.fields, b""))
        mail.body = "[This mail is malformed. Open it in a mail program.]"
    mail.date = mail.date or fetched.arrived or datetime.now(UTC)
    mail.arrived = (fetched.arrived or mail.date).timestamp()
    return mail, fault
