"""Who is written to, by which channel, and at what hours."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo

from assistant.routines.sweeps.cells import BadCell, quoted, word, yes_or_no
from assistant.routines.sweeps.channels import CHANNELS, mail_address, phone_number
from assistant.routines.sweeps.settings import Settings
from assistant.routines.sweeps.table import Row, Table
from capabilities import hours
from capabilities.origins import spotting
from mcp_servers.kit.ical import zones

_NEVER = ("none", "no", "never", "do not contact", "opt out", "opted out", "unsubscribed")
_NO_WISH = ("", "-", "any", "either", "n/a")
_WISHES = ("channel", "zone", "quiet", "opt_out")


class OptedOut(Exception):
    """They have asked not to be written to, which is no fault."""


@dataclass(frozen=True)
class Person:
    name: str
    first_name: str
    channel: str
    address: str
    zone: tzinfo
    quiet: str
    # Whether the address is from a file of the owner's, and not only from an event.
    listed: bool

    def quiet_until(self, now: datetime) -> datetime | None:
        return hours.quiet_until(self.quiet, now.astimezone(self.zone))


class People:
    """The owner's list. What it says of someone's wishes holds wherever they turn up."""

    def __init__(
        self, table: Table | None, settings: Settings, zone: tzinfo, line: str | None = None
    ) -> None:
        """A phone number with no country's code is from that of the `line`."""
        self._settings, self._zone, self._line = settings, zone, line
        self._by_address: defaultdict[str, list[Row]] = defaultdict(list)
        self._by_name: defaultdict[str, list[Row]] = defaultdict(list)
        self._unread = spotting.addresses("\n".join(table.unread if table else ()))
        for row in table.rows if table else ():
            for address in spotting.addresses(row["email"]):
                self._by_address[address].append(row)
            if number := self._number(row.cells):
                self._by_address[number].append(row)
            if name := _spelling(name_in(row.cells)):
                self._by_name[name].append(row)

    def _number(self, cells: Mapping[str, str]) -> str | None:
        with suppress(BadCell):
            if "phone" in self._settings.address_columns and cells.get("phone"):
                return phone_number(cells["phone"], self._line)
        return None

    def named_in(self, title: str) -> list[str]:
        """Whole names of two words or more, as one word fits too much."""
        said = _spelling(title).split()
        runs = (" ".join(said[n : n + size]) for n in range(len(said)) for size in range(2, 6))
        found = [name for name in dict.fromkeys(runs) if " " in name and name in self._by_name]
        return [a for a in found if not any(a != b and f" {a} " in f" {b} " for b in found)]

    def of(self, cells: Mapping[str, str], *, own: bool) -> Person:
        """`own` if the cells are from a file of the owner's. Raises BadCell or OptedOut."""
        rows = self._rows(cells)
        given = {column: text for column, text in cells.items() if text}
        known = {column: text for row in rows[::-1] for column, text in row.cells.items() if text}
        # Another row with the same address may be a relative's.
        own_name = own and name_in(given)
        known = {k: v for k, v in known.items() if not (own_name and k.endswith("name"))}
        merged = known | given if own else given | known
        merged |= {column: known[column] for column in _WISHES if column in known}
        merged |= {"email": given["email"]} if "email" in given else {}
        for each in (cells, *(row.cells for row in rows)):
            leaves = yes_or_no(each.get("opt_out", "")) is not False
            if leaves or word(each.get("channel", "")) in _NEVER:
                raise OptedOut
        name = name_in(merged)
        channel = self._channel(merged, name or merged.get("email", ""))
        if not (cell := merged.get(CHANNELS[channel].column)):
            raise BadCell(f"there is no address for {quoted(name)}. Add one.")
        return Person(
            name,
            merged.get("first_name") or name.rpartition(",")[2].strip().partition(" ")[0],
            channel,
            CHANNELS[channel].address(cell, self._line),
            self._zone_of(merged.get("zone", "")),
            self._quiet(merged.get("quiet", "")),
            own or bool(rows),
        )

    def _rows(self, cells: Mapping[str, str]) -> list[Row]:
        by_number = self._by_address.get(self._number(cells) or "", [])
        if cells.get("email"):
            if (address := mail_address(cells["email"]).lower()) in self._unread:
                raise BadCell(f"the wishes of {address} are in a row that cannot be read. Mend it.")
            return self._by_address.get(address, []) + by_number
        if by_number:
            return by_number
        rows = self._by_name.get(_spelling(name := name_in(cells)), [])
        if len({row["email"].lower() or self._number(row.cells) for row in rows}) > 1:
            raise BadCell(
                f"{quoted(name)} could be {rows[0].where} or {rows[1].where}. Give the address."
            )
        return rows

    def _channel(self, cells: Mapping[str, str], who: str) -> str:
        cell, ours = cells.get("channel", ""), self._settings.channels
        wished = [each.strip() for each in re.split(r"[,;/&+]| or | and ", word(cell))]
        usable = (name for wish in wished for name in ours if wish in CHANNELS[name].names)
        possible = next((name for name in ours if cells.get(CHANNELS[name].column)), ours[0])
        usual = possible if word(cell) in _NO_WISH else self._settings.fallback
        if not (channel := next(usable, usual)):
            raise BadCell(
                f"{quoted(who)} prefers {quoted(cell)}, which this routine cannot send by. Reach "
                'them yourself, add to its `channels`, or set fallback = "mail".'
            )
        return channel

    def _zone_of(self, cell: str) -> tzinfo:
        if not (zone := zones.named(cell) if cell else self._zone):
            raise BadCell(f"{quoted(cell)} is not a time zone. Write it like Europe/Paris.")
        return zone

    def _quiet(self, cell: str) -> str:
        if word(cell) in ("none", "never", "no"):
            return ""
        try:
            hours.read_quiet(
                quiet := self._settings.quiet if word(cell) in _NO_WISH else word(cell)
            )
        except ValueError:
            raise BadCell(f"{quoted(cell)} is no span of quiet hours, like 21:00-08:00.") from None
        return quiet


def name_in(cells: Mapping[str, str]) -> str:
    parts = (cells.get("first_name", ""), cells.get("last_name", ""))
    return " ".join((cells.get("name") or " ".join(parts)).split())


def _spelling(name: str) -> str:
    return " ".join(re.findall(r"\w+", word(name)))
