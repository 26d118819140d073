"""Brings the copy of a CalDAV account up to date, by sync token or else by ETag."""

import threading
import time
from collections.abc import Sequence

from capabilities.errors import EquerryError
from capabilities.wire import Progress
from mcp_servers.calendar.copy.store import Copy, Fetched
from mcp_servers.calendar.remote import dav, discovery
from mcp_servers.calendar.remote.discovery import Calendar, Principal
from mcp_servers.calendar.remote.session import Session

_BATCH = 250
_REDISCOVER_SECONDS = 3600


class Pull:
    def __init__(self, session: Session, copy: Copy) -> None:
        self.progress = Progress()
        self._session = session
        self._copy = copy
        self._discovered = 0.0
        # Held from a request until its answer is stored, so an older one never replaces a newer.
        self._storing = threading.Lock()

    def look(self) -> float:
        """Returns how long it took to learn whether anything had changed."""
        # After a failure the calendars are looked for anew, as they may have moved.
        discovered, self._discovered = self._discovered, 0
        if abs(time.time() - discovered) > _REDISCOVER_SECONDS:
            self._copy.keep_principal(discovery.discover(self._session))
            discovered = time.time()
        touched, asked = self._copy.touched(), time.time()
        listed = discovery.calendars(self._session, self._copy.principal(), marks=True)
        cost, self._discovered = time.time() - asked, discovered
        self._copy.keep_calendars(listed)
        known, failures = {each.url: each for each in self._copy.calendars()}, []
        for calendar in listed:
            try:
                started = time.time()
                seen = [each for each in touched if each.calendar == calendar.url]
                self._catch_up(known[calendar.url], calendar, [each.url for each in seen])
                self._copy.completed(calendar, asked, seen)
                cost += (time.time() - started) * (not calendar.token and not calendar.tag)
            except EquerryError as error:
                failures.append(EquerryError(error.code, f"{calendar.name}: {error.message}"))
            finally:
                self.progress = Progress()
        if failures:
            raise failures[0]
        return cost

    def renew(self, calendar: str, urls: Sequence[str]) -> None:
        """Read these again now."""
        self._fetch(calendar, urls)
        self._copy.touch(calendar, urls)

    def read(self, calendar: str, url: str) -> dav.Stored | None:
        """One resource as the server has it now. The copy learns of it too."""
        with self._storing:
            stored = dav.get(self._session, url)
            fetched = [Fetched(url, stored.etag, stored.text)] if stored else []
            self._copy.touch(calendar, [url])
            self._copy.keep(calendar, fetched, [url])
            return stored

    def _catch_up(self, known: Calendar, now: Calendar, touched: list[str]) -> None:
        failed = (i.url for i in self._copy.faulty() if i.calendar == now.url and not i.text)
        changed: set[str] = set()
        if not (now.token or now.tag) or (known.token, known.tag) != (now.token, now.tag):
            held = self._copy.etags(now.url)
            etags = dav.changes(self._session, now.url, known.token) if known.token else None
            if etags is None:
                etags = dict.fromkeys(held, "") | dav.listing(self._session, now.url)
            changed = {url for url, etag in etags.items() if not etag or held.get(url) != etag}
        ordered = sorted({*changed, *touched, *failed})
        for first in range(0, len(ordered), _BATCH):
            self.progress = Progress(done=first, total=len(ordered))
            self._fetch(now.url, ordered[first : first + _BATCH])
        if changed and now.token:
            # What was fetched may be newer than the token that is about to be stored for it.
            again = discovery.calendars(self._session, Principal(only=now.url), marks=True)
            if [each.token for each in again] != [now.token]:
                self._copy.touch(now.url, changed)

    def _fetch(self, calendar: str, urls: Sequence[str]) -> None:
        with self._storing:
            found = dav.several(self._session, calendar, urls)
            fetched = {url: self._one(url, found) for url in urls}
            self._copy.keep(calendar, filter(None, fetched.values()), fetched)

    def _one(self, url: str, found: dict[str, dav.Stored | None]) -> Fetched | None:
        try:
            stored = found[url] if url in found else dav.get(self._session, url)
        except dav.Unreadable:
            return Fetched(url, "", "", "the server fails to hand it over")
        return Fetched(url, stored.etag, stored.text) if stored else None
