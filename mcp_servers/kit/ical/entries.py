"""What one VEVENT or VTODO says: its times, its state and its people."""

import re
from datetime import time
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from mcp_servers.kit.ical.lines import Component, Line
from mcp_servers.kit.ical.times import Clock, Clocks, Length, Time, length_of

# Outlook can leave a cancelled meeting confirmed, and only change its title.
_CALLED_OFF = re.compile(
    r"(?i)(?:cancell?ed(?: event)?|abgesagt|annulé|cancelad[oa]|annullat[oa]|geannuleerd) ?:"
)


class Attendee(NamedTuple):
    """An attendee or the organiser."""

    line: Line

    @property
    def address(self) -> str:
        """A mail address where there is one. iCloud names its own users by a path."""
        value = self.line.value.strip()
        if value.lower().startswith("mailto:"):
            return unquote(value[7:]).strip()
        return self.line.parameters.get("EMAIL") or value

    @property
    def key(self) -> str:
        return self.address.lower()

    @property
    def name(self) -> str:
        return self.line.parameters.get("CN", "").replace("\\", "")

    @property
    def answer(self) -> str:
        return self.line.parameters.get("PARTSTAT", "needs-action").lower()

    def __str__(self) -> str:
        named = self.name and self.name != self.address
        name = f'"{self.name}"' if "," in self.name else self.name
        person = f"{name} <{self.address}>" if named else self.address
        return person + f" ({self.answer})" * (self.answer in ("accepted", "declined", "tentative"))


def attendees(component: Component) -> list[Attendee]:
    return list(map(Attendee, component.all("ATTENDEE")))


def organiser(component: Component) -> Attendee | None:
    line = component.get("ORGANIZER")
    return Attendee(line) if line and line.value.strip() else None


class Entry:
    """An event's component, with its times read. Raises ValueError if they cannot be."""

    def __init__(self, component: Component, clocks: Clocks) -> None:
        self.component = component
        self._clocks = clocks
        self.cancelled = component.word("STATUS") in ("CANCELLED", "CANCELED")
        line = component.get("DTSTART") or component.get("RECURRENCE-ID")
        line = line or component.get("DUE") or component.get("DTEND")
        if not line:
            raise ValueError("it has no start")
        self.start = clocks.time(line)
        # An override may leave its times to its series.
        self.is_timed = any(map(component.get, ("DTSTART", "DTEND", "DURATION")))
        # Outlook writes a day as midnight to midnight in some zone.
        if (
            component.word("X-MICROSOFT-CDO-ALLDAYEVENT") == "TRUE"
            and self.start.wall.time() == time()
        ):
            self.start = Time(self.start.wall, Clock("date", clocks.home))
        # Set if its end cannot be read.
        self.fault: str | None = None
        try:
            self.length = self._length().bounded()
        except (ValueError, OverflowError) as error:
            self.length, self.fault = Length(int(self.start.all_day)), str(error)

    @cached_property
    def title(self) -> str:
        return self.component.text("SUMMARY")

    @cached_property
    def location(self) -> str:
        return self.component.text("LOCATION")

    @cached_property
    def description(self) -> str:
        return self.component.text("DESCRIPTION")

    @cached_property
    def attendees(self) -> list[Attendee]:
        return attendees(self.component)

    @cached_property
    def busy(self) -> bool:
        said = self.component.word("TRANSP"), self.component.word("X-MICROSOFT-CDO-BUSYSTATUS")
        return not ({"TRANSPARENT", "FREE"} & set(said) or self.called_off)

    @property
    def called_off(self) -> bool:
        return bool(_CALLED_OFF.match(self.title))

    def _length(self) -> Length:
        start, ends = self.start, self.component.get("DTEND")
        length = Length()
        if ends and ends.value.strip():
            end = self._clocks.time(ends)
            if start.all_day or end.all_day or end.clock.form == "floating":
                end = Time(end.wall, start.clock)
            seconds = (end.wall - start.wall).total_seconds() if start.all_day else None
            length = Length(0, end.second - start.second if seconds is None else seconds)
        elif lasts := self.component.text("DURATION"):
            length = length_of(lasts)
        if start.all_day:
            return Length(max(int(-(-length.total // 86400)), 1))
        return length
