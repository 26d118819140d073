"""One account's calendars in SQLite. Each event is kept as its text, under the span it covers."""

import math
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import UTC
from pathlib import Path
from typing import Any, NamedTuple

from mcp_servers.calendar.remote.discovery import Calendar, Principal
from mcp_servers.kit import words
from mcp_servers.kit.database import Database
from mcp_servers.kit.ical import entries, reading
from mcp_servers.kit.ical.lines import Component
from mcp_servers.kit.ical.series import Series
from mcp_servers.kit.ical.times import Clocks
from mcp_servers.kit.index import short_id

# Raise this when the schema or the reading of events changes: older copies are then made anew.
_FORMAT = 1
_SCHEMA = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
-- `token` and `tag` are those that the items were complete for, at the time `copied`.
CREATE TABLE calendars (
    url TEXT PRIMARY KEY, name TEXT NOT NULL, kinds TEXT NOT NULL, writable INTEGER NOT NULL,
    token TEXT NOT NULL DEFAULT '', tag TEXT NOT NULL DEFAULT '', copied REAL NOT NULL DEFAULT 0
);
CREATE TABLE items (
    id TEXT UNIQUE NOT NULL, calendar TEXT NOT NULL, url TEXT NOT NULL, etag TEXT NOT NULL,
    uid TEXT NOT NULL, kind TEXT NOT NULL, first REAL NOT NULL, last REAL NOT NULL,
    readable INTEGER NOT NULL, fault TEXT, people TEXT NOT NULL, said TEXT NOT NULL,
    text TEXT NOT NULL
);
-- Items that were read between looks. A token that is a hash of the content comes back when an edit
-- is taken back, and would then vouch for them wrongly.
CREATE TABLE touched (number INTEGER PRIMARY KEY AUTOINCREMENT, calendar TEXT, url TEXT UNIQUE);
CREATE INDEX items_by_span ON items (kind, last, first);
CREATE INDEX items_by_uid ON items (uid);
CREATE INDEX items_by_calendar ON items (calendar, url, etag);
CREATE INDEX faulty_items ON items (fault) WHERE fault IS NOT NULL;
"""
_ITEM = "SELECT id, calendar, url, kind, readable, fault, text FROM items"


class Item(NamedTuple):
    """An event with all its overrides, or a to-do."""

    id: str
    calendar: str
    url: str
    kind: str
    readable: bool
    # Why it cannot be read, or why what is read may be wrong.
    fault: str | None
    text: str


class Touched(NamedTuple):
    number: int
    calendar: str
    url: str


class Fetched(NamedTuple):
    url: str
    etag: str
    text: str
    fault: str | None = None
    # The text as parsed, by a caller who has that anyway.
    parsed: Component | None = None


def said_by(component: Component) -> str:
    names = ("SUMMARY", "LOCATION", "DESCRIPTION", "CATEGORIES")
    return words.fold(" ".join(map(component.text, names)))


def people_of(component: Component) -> str:
    people = (entries.organiser(component), *entries.attendees(component))
    return words.fold(" ".join(f"{each.name} {each.address}" for each in people if each))


class Copy(Database):
    def __init__(self, path: Path, account: str) -> None:
        super().__init__(path, _SCHEMA, _FORMAT)
        self._account = account

    def id_of(self, url: str) -> str:
        return short_id("e", self._account, url)

    def principal(self) -> Principal:
        rows = self.rows("SELECT value FROM facts WHERE name = 'principal'")
        return Principal.model_validate_json(rows[0][0]) if rows else Principal()

    def keep_principal(self, principal: Principal) -> None:
        with self.transaction() as db:
            db.execute("REPLACE INTO facts VALUES ('principal', ?)", [principal.model_dump_json()])

    def calendars(self) -> list[Calendar]:
        rows = self.rows(
            "SELECT url, name, kinds, writable, token, tag FROM calendars ORDER BY name"
        )
        return [
            Calendar(url, name, tuple(kinds.split()), bool(writable), token, tag)
            for url, name, kinds, writable, token, tag in rows
        ]

    def keep_calendars(self, calendars: Sequence[Calendar]) -> None:
        """Any other goes, with its items."""
        with self.transaction() as db:
            known = {url for (url,) in db.execute("SELECT url FROM calendars")}
            for url in known - {each.url for each in calendars}:
                db.execute("DELETE FROM calendars WHERE url = ?", [url])
                db.execute("DELETE FROM items WHERE calendar = ?", [url])
                db.execute("DELETE FROM touched WHERE calendar = ?", [url])
            db.executemany(
                "INSERT INTO calendars (url, name, kinds, writable) VALUES (?1, ?2, ?3, ?4) "
                "ON CONFLICT DO UPDATE SET name = ?2, kinds = ?3, writable = ?4",
                [(each.url, each.name, " ".join(each.kinds), each.writable) for each in calendars],
            )

    def touch(self, calendar: str, urls: Iterable[str]) -> None:
        with self.transaction() as db:
            rows = [(calendar, url) for url in urls]
            db.executemany("REPLACE INTO touched (calendar, url) VALUES (?, ?)", rows)

    def touched(self) -> list[Touched]:
        return [Touched(*row) for row in self.rows("SELECT number, calendar, url FROM touched")]

    def completed(self, calendar: Calendar, asked: float, seen: Iterable[Touched] = ()) -> None:
        with self.transaction() as db:
            db.executemany("DELETE FROM touched WHERE number = ?", [each[:1] for each in seen])
            db.execute(
                "UPDATE calendars SET token = ?, tag = ?, copied = ? WHERE url = ?",
                (calendar.token, calendar.tag, asked, calendar.url),
            )

    def copied(self, calendars: Collection[str]) -> float:
        """When the oldest of these was last known to be complete; 0 if one never was."""
        times = (
            at for url, at in self.rows("SELECT url, copied FROM calendars") if url in calendars
        )
        return min(times, default=time.time())

    def etags(self, calendar: str) -> dict[str, str]:
        return dict(self.rows("SELECT url, etag FROM items WHERE calendar = ?", [calendar]))

    def keep(self, calendar: str, fetched: Iterable[Fetched], gone: Iterable[str] = ()) -> None:
        rows = [(self.id_of(one.url), calendar, one.url, one.etag, *_read(one)) for one in fetched]
        with self.transaction() as db:
            db.executemany("DELETE FROM items WHERE id = ?", [[self.id_of(url)] for url in gone])
            db.executemany(f"REPLACE INTO items VALUES (?{', ?' * 12})", rows)

    def item(self, id: str) -> Item | None:
        return next(iter(self._items("id = ?", [id])), None)

    def with_uid(self, uid: str) -> list[Item]:
        return self._items("uid = ?", [uid])

    def faulty(self) -> list[Item]:
        return self._items("fault IS NOT NULL", [])

    def count(self, kind: str) -> int:
        return int(self.rows("SELECT count(*) FROM items WHERE kind = ?", [kind])[0][0])

    def find(
        self,
        kind: str,
        since: float = -math.inf,
        until: float = math.inf,
        said: Sequence[str] = (),
        people: Sequence[str] = (),
    ) -> list[Item]:
        """Those that may have an occurrence in the span with these folded words, and those there
        that cannot be read."""
        tests = ["instr(said, ?)"] * len(said) + ["instr(people, ?)"] * len(people)
        fits = " AND ".join(tests) or "1"
        return self._items(
            f"kind = ? AND last >= ? AND first <= ? AND (NOT readable OR {fits})",
            [kind, since, until, *said, *people],
        )

    def _items(self, where: str, values: Sequence[Any]) -> list[Item]:
        return [Item(*row) for row in self.rows(f"{_ITEM} WHERE {where}", values)]


def _read(fetched: Fetched) -> tuple[Any, ...]:
    """The columns from `uid` on."""
    calendar = fetched.parsed or reading.calendar(fetched.text)
    inside, fault = calendar.inside(*reading.ITEMS), fetched.fault
    kind = inside[0].name if inside else "other" if calendar.children else "VEVENT"
    first, last, readable = -math.inf, math.inf, True
    if kind == "VEVENT":
        try:
            series = Series(calendar, UTC)
            (first, last), fault = series.bounds(), fault or series.doubt
        except (ValueError, OverflowError) as error:
            first, last = _vague_bounds(calendar)
            readable, fault = False, str(error) if inside else fault or str(error)
    people, said = ("\n".join(map(read, inside)) for read in (people_of, said_by))
    uid = inside[0].text("UID") if inside else ""
    return uid, kind, first, last, readable, fault, people, said, fetched.text


def _vague_bounds(calendar: Component) -> tuple[float, float]:
    """An event that cannot be read is reported for any span that it might touch."""
    with suppress(ValueError):
        (event,) = calendar.inside("VEVENT")
        if line := event.get("DTSTART"):
            start = Clocks(calendar, UTC).time(line).second
            endless = event.get("RRULE") or event.get("RDATE")
            return start - 86400, math.inf if endless else start + 366 * 86400
    return -math.inf, math.inf
