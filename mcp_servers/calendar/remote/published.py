"""Calendars that can only be read: an .ics file, a folder of them, or a feed."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from capabilities.errors import EquerryError
from capabilities.text import size
from mcp_servers.calendar.remote.session import MAX_BYTES, Session
from mcp_servers.kit.blobs import digest
from mcp_servers.kit.ical import reading

_SUFFIXES = (".ics", ".ical", ".icalendar", ".vcs")


class File(NamedTuple):
    name: str
    # The name of its calendar, unless it has one inside.
    calendar: str
    text: str
    fault: str | None = None


class Published:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.location = session.secret or session.settings.ics or ""
        self.is_feed = "://" in self.location
        self._body = b""
        self._charset: str | None = None
        self._conditions: dict[str, str] = {}

    def mark(self) -> str:
        """Differs once the content has changed."""
        if self.is_feed:
            self._download()
            # Many feeds are stamped anew for each request.
            return digest(re.sub(rb"\nDTSTAMP[^\n]*", b"", self._body))
        try:
            states = [
                (str(p), s.st_size, s.st_mtime_ns, s.st_ctime_ns)
                for p in self._paths()
                for s in [p.stat()]
            ]
        except OSError as error:
            raise EquerryError(
                "unavailable",
                f"{self.location} cannot be read ({error.strerror}). Check the path and its "
                "permissions.",
            ) from None
        return digest(ascii(states).encode())

    def files(self) -> Iterator[File]:
        """As of the last `mark`, for a feed. What is no calendar at all does not empty the copy."""
        name = self._session.name
        if self.is_feed:
            found = [File(name, name, reading.decoded(self._body, self._charset))]
        else:
            found = list(map(self._read, self._paths()))
        for file in found:
            if not file.fault and not re.search("(?i)BEGIN:V(?:CALENDAR|EVENT|TODO)", file.text):
                file = file._replace(fault="it is not in iCalendar form")
            if file.fault and not os.path.isdir(self.location):
                raise EquerryError(
                    "invalid_argument",
                    f"{self._session.settings.ics} cannot be read: {file.fault}. Export the "
                    "calendar as .ics, or copy its iCal link.",
                )
            yield file

    def _download(self) -> None:
        url = re.sub("(?i)^webcals?://", "https://", self.location)
        reply = self._session.request("GET", url, headers=self._conditions, anonymous=True)
        if reply.status == 200:
            charset = re.search(r"(?i)charset=(\S+)", reply.headers.get("Content-Type", ""))
            self._body, self._charset = reply.body, charset[1] if charset else None
            # A date counts whole seconds, so it is no use for telling two quick changes apart.
            etag = reply.headers.get("ETag")
            self._conditions = {"If-None-Match": etag} if etag else {}
        elif reply.status != 304:
            raise self._session.unavailable(url, f"status {reply.status}")

    def _paths(self) -> list[Path]:
        root = Path(self.location)
        if not root.is_dir():
            return [root]
        os.listdir(root)
        paths = []
        for folder, folders, names in os.walk(root):
            folders[:] = [name for name in folders if not name.startswith(".")]
            paths += [
                Path(folder, n) for n in names if n[0] != "." and n.lower().endswith(_SUFFIXES)
            ]
        return sorted(path for path in paths if path.is_file() and not path.is_symlink())

    def _read(self, path: Path) -> File:
        inner = path.parent.relative_to(self.location).parts if str(path) != self.location else ()
        name, calendar = (
            _printable(path.name),
            _printable(inner[0]) if inner else self._session.name,
        )
        try:
            if not path.is_file() or path.stat().st_size > MAX_BYTES:
                return File(name, calendar, "", f"it is no plain file of up to {size(MAX_BYTES)}")
            return File(name, calendar, reading.decoded(path.read_bytes()))
        except OSError as error:
            return File(name, calendar, "", error.strerror)


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")
