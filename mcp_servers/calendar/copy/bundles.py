"""Sorts the components of .ics files into one calendar object for each event, as CalDAV has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from typing import NamedTuple

from mcp_servers.calendar.remote.published import File
from mcp_servers.kit.blobs import digest
from mcp_servers.kit.ical import reading, revisions, times
from mcp_servers.kit.ical.lines import Component, Line, calendar_of
from mcp_servers.kit.ical.series import Series
from mcp_servers.kit.ical.times import zone_key

# These answer or ask about an event, and are not the event.
_REMARKS = ("REPLY", "COUNTER", "DECLINECOUNTER", "REFRESH")


class Bundle(NamedTuple):
    key: str
    # The names of the calendars that it is in.
    homes: tuple[str, ...]
    calendar: Component
    fault: str | None

    @property
    def uid(self) -> str:
        """The same each time, even for an event that has none or shares one."""
        own = self.calendar.inside(*reading.ITEMS)[0].text("UID")
        return own if self.key.partition(" ")[2] == own else digest(self.key.encode())

    def storable(self, home: tzinfo) -> Series:
        """In a form that a server takes. Raises ValueError if anything about it is in doubt."""
        series = Series(self.calendar, home)
        if doubt := self.fault or series.doubt:
            raise ValueError(doubt)
        for component in series.superseded:
            self.calendar.remove(component)
        uid = self.uid
        for entry in series.entries:
            entry.component.put("UID", Line.saying("UID", uid))
            entry.component.put("DTSTAMP", times.stamp("DTSTAMP"))
            # An alarm that sends mail would tell people whom no preview names.
            alarms = entry.component.inside("VALARM")
            for alarm in (each for each in alarms if each.word("ACTION") in ("EMAIL", "PROCEDURE")):
                entry.component.remove(alarm)
            series.clocks.define(entry.start)
        return series


class _Piece(NamedTuple):
    component: Component
    file: str
    home: str
    cancels: bool
    # Its file's line that names a zone, if there is one.
    usual_zone: list[Line]
    zones: dict[str, Component]


def of(files: Iterable[File]) -> Iterator[Bundle]:
    by_uid: dict[str, list[_Piece]] = defaultdict(list)
    for file in files:
        # A zone may be defined only in an earlier VCALENDAR of the file.
        zones: dict[str, Component] = {}
        for origin in reading.calendars(file.text):
            zones = zones | {zone_key(z.text("TZID")): z for z in origin.inside("VTIMEZONE")}
            method, home = origin.word("METHOD"), origin.text("X-WR-CALNAME") or file.calendar
            usual_zone = origin.all("X-WR-TIMEZONE")[:1]
            for component in origin.inside(*reading.ITEMS) if method not in _REMARKS else ():
                if method == "CANCEL":
                    component.set("STATUS", "CANCELLED")
                uid = component.text("UID") or revisions.version(component)
                by_uid[f"{component.name} {uid}"].append(
                    _Piece(component, file.name, home, method == "CANCEL", usual_zone, zones)
                )
    for key, pieces in by_uid.items():
        if unnumbered := [p for p in pieces if p.cancels and not p.component.get("SEQUENCE")]:
            highest = max(each.component.number("SEQUENCE") for each in pieces)
            for piece in unnumbered:
                piece.component.set("SEQUENCE", str(highest))
        # Of equals the later one counts.
        pieces.sort(key=lambda piece: piece.cancels)
        overrides = [piece for piece in pieces if piece.component.text("RECURRENCE-ID")]
        masters = _masters(pieces)
        # A cancellation may not even say when the event was.
        if masters and masters[0].cancels:
            continue
        others = {piece.home for piece in masters[1:]}
        homes = (p.home for p in pieces if p.home not in others and not p.cancels)
        yield _bundle(key, masters[:1] + overrides, homes)
        for other in masters[1:]:
            yield _bundle(f"{key} {revisions.version(other.component)}", [other], [])


def _masters(pieces: list[_Piece]) -> list[_Piece]:
    """The latest revision; and with it any other events that a careless program gave its UID."""
    masters = [piece for piece in reversed(pieces) if not piece.component.text("RECURRENCE-ID")]
    if len(masters) < 2:
        return masters
    masters.sort(key=lambda piece: revisions.rank(piece.component), reverse=True)
    latest = masters[0]
    distinct: dict[tuple[str, ...], _Piece] = {}
    for piece in masters:
        if piece is latest or _is_another(piece, latest):
            distinct.setdefault(tuple(map(piece.component.text, ("DTSTART", "SUMMARY"))), piece)
    return list(distinct.values())


def _is_another(piece: _Piece, latest: _Piece) -> bool:
    (number, stamp), (last, last_stamp) = (revisions.rank(p.component) for p in (piece, latest))
    start, title = (
        piece.component.text(name) != latest.component.text(name) for name in ("DTSTART", "SUMMARY")
    )
    # The stamps say nothing if they are from one run of a program, or only repeat the start.
    minutes = [int(each[8:10] or 0) * 60 + int(each[10:12] or 0) for each in (stamp, last_stamp)]
    one_run = stamp[:8] == last_stamp[:8] and abs(minutes[0] - minutes[1]) < 2
    echoed = all(
        revisions.rank(p.component)[1][:8] == p.component.text("DTSTART")[:8]
        for p in (piece, latest)
    )
    unrelated = start and title and piece.file != latest.file
    undated = (start or title) and (one_run or (echoed and start))
    return number == last and not latest.cancels and (undated or unrelated)


def _bundle(key: str, pieces: list[_Piece], homes: Iterable[str]) -> Bundle:
    zones = {}
    for piece in pieces:
        for line in piece.component.lines:
            name = zone_key(line.parameters.get("TZID", "")) if line.head != line.name else ""
            if name and name in piece.zones:
                zones[name] = piece.zones[name]
    calendar = calendar_of(*zones.values(), *(piece.component for piece in pieces))
    calendar.lines += pieces[0].usual_zone
    cut = any(piece.component.cut_short for piece in pieces)
    return Bundle(
        key,
        tuple(dict.fromkeys([pieces[0].home, *homes])),
        calendar,
        "its text is cut short" if cut else None,
    )
