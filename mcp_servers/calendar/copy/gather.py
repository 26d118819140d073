"""Brings the copy of a file, a folder or a feed up to date."""

import re
import time
from collections import defaultdict

from capabilities.wire import Progress
from mcp_servers.calendar.copy import bundles
from mcp_servers.calendar.copy.store import Copy, Fetched
from mcp_servers.calendar.remote.discovery import Calendar
from mcp_servers.calendar.remote.published import Published
from mcp_servers.calendar.remote.session import Session
from mcp_servers.kit.ical import revisions


class Gather:
    def __init__(self, session: Session, copy: Copy) -> None:
        self.progress = Progress()
        self.source = Published(session)
        self._name = session.name
        self._copy = copy

    def look(self) -> float:
        """Returns how long it took to learn whether anything had changed."""
        asked = time.time()
        mark = self.source.mark()
        cost, calendars = time.time() - asked, self._copy.calendars()
        if {each.tag for each in calendars} != {mark}:
            calendars = self._read()
        for calendar in calendars:
            self._copy.completed(calendar._replace(tag=mark), asked)
        return cost

    def _read(self) -> list[Calendar]:
        files = list(self.source.files())
        found: dict[str, list[Fetched]] = defaultdict(list)
        for file in files:
            ended = re.search("(?i)END:VCALENDAR", file.text) or "BEGIN:VCALENDAR" not in file.text
            if file.fault or not ended:
                said = f"{file.name}: {file.fault or 'it is cut short, so events may be missing'}"
                found[file.calendar].append(Fetched(f"{file.calendar}/{file.name}", said, "", said))
        for key, homes, calendar, fault in bundles.of(file for file in files if not file.fault):
            version, text = (
                f"{revisions.version(calendar, {'DTSTAMP'})} {fault}",
                calendar.written(),
            )
            for home in homes:
                found[home].append(Fetched(f"{home}/{key}", version, text, fault, calendar))
        calendars = [Calendar(name, name) for name in found or [self._name]]
        self._copy.keep_calendars(calendars)
        for name in (each.name for each in calendars):
            held = self._copy.etags(name)
            changed = [one for one in found[name] if held.get(one.url) != one.etag]
            self._copy.keep(name, changed, held.keys() - {one.url for one in found[name]})
        return calendars
