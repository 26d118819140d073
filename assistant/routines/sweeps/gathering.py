"""Reads a sweep's files and calendar through the gate, and says what is due."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import count
from pathlib import PurePosixPath
from typing import Any

from assistant.config import Config
from assistant.routines.sweeps import headings, invoices, services, table
from assistant.routines.sweeps.appointments import Appointments
from assistant.routines.sweeps.due import Found
from assistant.routines.sweeps.people import People
from assistant.routines.sweeps.settings import COLUMNS, Settings
from capabilities.errors import EquerryError
from capabilities.sources import MailAccount
from capabilities.text import one_line

MAX_CHARACTERS = 4_000_000

# A copy of the calendar that cannot be renewed is believed for this long.
_FRESH = timedelta(minutes=15)

# Takes a key that tells this read from the others, a tool, and its arguments.
Read = Callable[[str, str, dict[str, Any]], Awaitable[dict[str, Any]]]


@dataclass(frozen=True)
class Gathering:
    settings: Settings
    config: Config
    read: Read
    now: datetime

    async def found(self, *, from_now: bool) -> Found:
        """`from_now` also takes in the rest of today's appointments."""
        settings, today = self.settings, self.now.date()
        listed = await self._table("people", settings.people, headings.PERSON)
        rows = await self._table("file", settings.file, COLUMNS[settings.sweep])
        if listed:
            listed.require(*settings.address_columns)
        if rows:
            rows.require(*settings.address_columns, *["name", "last_name"] * bool(listed))
        line = next((each.number for each in self.config.lines.values()), None)
        people = await asyncio.to_thread(People, listed, settings, self.config.zone, line)
        if rows and settings.sweep == "invoices":
            pdfs = await self._pdfs()
            found = await asyncio.to_thread(invoices.overdue, rows, people, pdfs, settings, today)
        elif rows and settings.sweep == "services":
            found = await asyncio.to_thread(services.coming, rows, people, settings, today)
        else:
            tomorrow = datetime.combine(today + timedelta(1), time(), self.now.tzinfo)
            until = tomorrow + timedelta(settings.stages[0])
            coming = Appointments(people, settings, self.now if from_now else tomorrow, until)
            if rows:
                found = await asyncio.to_thread(coming.in_table, rows)
            else:
                found = coming.in_calendar(await self._events(coming), self._own())
        found.faults[:0] = (fault for each in (listed, rows) if each for fault in each.faults)
        return found

    async def _table(self, key: str, path: str | None, known: headings.Known) -> table.Table | None:
        if not path:
            return None
        path, known = self.settings.path(path), self.settings.known(known)
        name, text, lengths = one_line(PurePosixPath(path).name), "", set()
        for page in count():
            said = await self.read(
                f"{key}{page}", "files_read", {"path": path, "offset": len(text)}
            )
            text += said["text"]
            lengths.add(said["lines"])
            if len(text) > MAX_CHARACTERS:
                raise EquerryError(
                    "too_large",
                    f"{name} has over {MAX_CHARACTERS:,} characters. Move old rows out of it.",
                )
            if len(lengths) > 1:
                raise EquerryError("unavailable", f"{name} was saved while it was being read.")
            if not (said["text"] and said.get("note")):
                break
        return await asyncio.to_thread(table.read, name, text, known, self.settings.columns)

    async def _pdfs(self) -> invoices.Pdfs:
        folder = self.settings.folder or str(PurePosixPath(self.settings.file or "").parent)
        entries = await self._all("files_list", {"path": folder, "type": "pdf"}, "entries")
        return invoices.Pdfs(one_line(folder), [entry["path"] for entry in entries])

    async def _events(self, coming: Appointments) -> list[dict[str, Any]]:
        chosen = {"calendar": self.settings.calendar} if self.settings.calendar else {}
        span = {"start": coming.since.date().isoformat(), "end": coming.until.isoformat()}
        events = filter(coming.wanted, await self._all("calendar_list", span | chosen, "events"))
        # A listing has no organizers, and only the first guests.
        return [
            await self.read(f"event{number}", "calendar_read", {"id": event["id"], **chosen})
            for number, event in enumerate(events)
        ]

    async def _all(self, tool: str, arguments: dict[str, Any], name: str) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        while True:
            said = await self.read(f"{name}{len(found)}", tool, arguments | {"offset": len(found)})
            note, as_of = said.get("note") or "", said.get("as_of")
            if note and as_of and datetime.fromisoformat(as_of) < self.now - _FRESH:
                raise EquerryError("unavailable", note)
            found += said[name]
            if not (said[name] and "offset=" in note):
                return found

    def _own(self) -> Collection[str]:
        accounts = (each for each in self.config.sources.values() if isinstance(each, MailAccount))
        return [address.lower() for account in accounts for address in account.addresses]
