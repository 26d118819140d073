"""Free time within working hours, over all calendars."""

from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta
from itertools import islice
from typing import Annotated

from capabilities import hours as working
from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.text import one_line
from mcp_servers.calendar.edits import lengths
from mcp_servers.calendar.server import CalendarServer
from mcp_servers.calendar.tools import arguments as a
from mcp_servers.kit import dates
from mcp_servers.kit.tools import Answer, Call, Toolbox, about

MAX_SLOTS = 200
_MAX_DAYS = 366
_ALL_DAY = "00:00-24:00"
_PARTS = {"morning": (0, 12), "afternoon": (12, 18), "evening": (17, 22), "night": (17, 23)}

Span = tuple[float, float]

toolbox = Toolbox()


class Slot(Record):
    start: str
    end: str


class Free(Answer):
    span: str
    hours: str
    minutes: int
    slots: list[Slot]
    as_of: str | None = None

    def words(self) -> str:
        spans = (map(datetime.fromisoformat, (slot.start, slot.end)) for slot in self.slots)
        lines = "".join(f"\n- {dates.span_words(*span)}" for span in spans)
        asked = f"{lengths.exactly(self.minutes * 60)} or more"
        return (
            f"Free for {asked}:{lines}"
            if lines
            else f"No free time of {asked} in {self.span} ({self.hours})."
        )


@toolbox.tool(
    "read",
    "Find free time",
    untrusted=("note",),
    self_explaining=True,
    cues=("free", "availab", "slot", "gap", "fit in", "squeeze", "time for"),
)
def calendar_free(
    server: CalendarServer,
    call: Call,
    start: a.Start,
    end: a.End = None,
    length: Annotated[
        str, about("How long at least, like '1 hour'", max_length=100)
    ] = "30 minutes",
    hours: Annotated[
        str | None,
        about(
            "Like '08:00-20:00' or 'Sat-Sun 10-16'; if left out, the owner's working hours",
            max_length=200,
        ),
    ] = None,
    calendar: a.CalendarName = None,
) -> Free:
    """Find free time, or slots that are long enough for a meeting."""
    now, least = server.now(), lengths.read(length).total
    if least < 60:
        raise EquerryError("invalid_argument", "Give a length of a minute or more.")
    begins, ends = a.span(now, start, end, _MAX_DAYS)
    hours = hours or _hours_meant(
        server.setup.working_hours, start, begins, ends, open_ended=not end
    )
    try:
        windows = _merged(_windows(working.read(hours), begins, ends))
    except ValueError as error:
        raise EquerryError("invalid_argument", f"Cannot read {hours!r}: {error}.") from None
    # What is left of today begins at the next five minutes.
    since = max(begins.timestamp(), -(-now.timestamp() // 300) * 300 * (now < ends))
    looking = a.looking(server, call, calendar)
    blocking = list(filter(looking.blocks, looking.between(since, ends.timestamp())))
    busy = _merged((each.occurrence.begins, each.occurrence.ends) for each in blocking)
    gaps = (
        gap
        for opens, closes in windows
        for gap in _gaps(max(opens, since), min(closes, ends.timestamp()), busy)
    )
    found = list(islice((gap for gap in gaps if gap[1] - gap[0] >= least), MAX_SLOTS + 1))
    shown = ([datetime.fromtimestamp(at, server.zone).isoformat() for at in gap] for gap in found)
    slots = [Slot(start=first, end=last) for first, last in shown]
    days = dict.fromkeys(
        each.occurrence.entry.title for each in blocking if each.occurrence.start.all_day
    )
    return Free(
        span=a.span_words(begins, ends),
        hours=hours,
        minutes=int(least // 60),
        slots=slots[:MAX_SLOTS],
        as_of=looking.as_of(),
        note=looking.note(
            f"Whole days are taken by: {one_line(', '.join(days), 300)}." * bool(days),
            f"There are more from {slots[-1].start} on." if slots[MAX_SLOTS:] else None,
        ),
    )


def _hours_meant(
    usual: str, start: str, begins: datetime, ends: datetime, *, open_ended: bool
) -> str:
    """Someone who asks about a Saturday, an evening or 7 to 9 does not mean their working hours."""
    spans, words = working.read(usual), dates.plain(start).replace("tonight", "night")
    opens, closes = min(each.start for each in spans), max(each.end for each in spans)
    timed = begins.time() != time() and words != "now"
    part = next((part for part in _PARTS if part in words), None)
    if part and not timed and ends.time() == time():
        first, last = (hour * 60 for hour in _PARTS[part])
        opens, closes = first or min(opens, last - 60), last
    elif timed and not open_ended and begins.date() == (ends - timedelta(seconds=1)).date():
        return _ALL_DAY
    elif any(
        one < ends.timestamp() and two > begins.timestamp()
        for one, two in _windows(spans, begins, ends)
    ):
        return usual
    elif timed:
        return _ALL_DAY
    return f"{opens // 60:02}:{opens % 60:02}-{closes // 60:02}:{closes % 60:02}"


def _windows(spans: list[working.Hours], begins: datetime, ends: datetime) -> Iterator[Span]:
    midnight = begins.replace(hour=0, minute=0, second=0, microsecond=0)
    for day in (midnight + timedelta(n) for n in range((ends - midnight).days + 1)):
        for days, opens, closes in spans:
            if day.weekday() in days:
                yield (
                    (day + timedelta(minutes=opens)).timestamp(),
                    (day + timedelta(minutes=closes)).timestamp(),
                )


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _gaps(opens: float, closes: float, busy: list[Span]) -> Iterator[Span]:
    for start, end in busy:
        if start < closes and end > opens:
            yield opens, start
            opens = end
    yield opens, closes
