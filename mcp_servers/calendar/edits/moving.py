"""Gives a whole series a new time or rule, and takes its exceptions along."""

import calendar
from collections.abc import Callable
from datetime import datetime, timedelta

from capabilities.errors import EquerryError
from mcp_servers.calendar.edits import lengths, occurrences, repeats
from mcp_servers.calendar.edits.timing import Timing, length_of
from mcp_servers.kit.ical import rules
from mcp_servers.kit.ical.rules import WEEKDAYS, Rule
from mcp_servers.kit.ical.series import Occurrence, Series
from mcp_servers.kit.ical.slots import dates_of
from mcp_servers.kit.ical.times import Clock, Length, Time

# From where an occurrence was to where it goes, if it has a place.
Carry = Callable[[datetime], datetime | None]


def move(series: Series, was: datetime, new: Time, length: Length | None, *, replan: bool) -> None:
    """The occurrence that the rule puts at `was` goes to `new`, and the others likewise.

    With `replan` the rule is about to be replaced, so it is not adapted.
    """
    assert series.master
    master, clock = series.master, new.clock
    if series.ranges or series.rules[1:] or master.component.get("EXRULE"):
        raise occurrences.beyond_us("follows several rules")

    def alike(wall: datetime) -> datetime | None:
        return wall + (new.wall - was)

    carry: Carry = alike
    if series.rules:
        rule = series.rules[0]
        parts = _without_its_time(rule)
        if not replan:
            parts, carry = _adapted(Rule(parts, rule.start, None), was, new.wall, alike)
        if "UNTIL" in parts and rule.last < rules.HORIZON:
            final = (
                rule.last if carry is alike else max(rule.between(rule.start), default=rule.start)
            )
            parts = parts | {"UNTIL": clock.until(carry(final) or final)}
        master.component.set("RRULE", rules.written(parts))
    first = carry(master.start.wall)
    if first is None:
        raise _needs_rule()
    occurrences.put_times(
        master.component, series.clocks, Time(first, clock), length or master.length
    )
    _carry_dates(series, carry, clock)
    for slot, entry in series.overrides.items():
        old = series.wall_of(slot)
        wall = carry(old) or old + (new.wall - was)
        occurrences.put_time(entry.component, "RECURRENCE-ID", Time(wall, clock))
        # One that was given a time of its own keeps it.
        if entry.start.clock.slot(entry.start.wall) == slot:
            own = entry.is_timed and entry.length.total != master.length.total
            own &= entry.start.all_day == new.all_day
            kept = entry.length if own else length or master.length
            occurrences.put_times(entry.component, series.clocks, Time(wall, clock), kept)


def replan(series: Series, text: str, timing: Timing) -> None:
    """Replace the rule. Exceptions to dates that it no longer gives go."""
    assert series.master
    master, start = series.master, series.master.start
    if not series.repeats and start.clock.form == "utc" and not timing.zone:
        # A series in UTC would slip by an hour when the clocks change.
        start = start.on(Clock.of(series.clocks.home))
    old = series.rules[0].parts if series.rules else {}
    parts, first = repeats.read(text, start, timing.now, old)
    master.component.set("RRULE", rules.written(parts))
    occurrences.put_times(master.component, series.clocks, first, master.length)
    after = Series(series.calendar, series.clocks.home)
    for slot, entry in series.overrides.items():
        if not after.gives(slot):
            series.calendar.remove(entry.component)
    dates = dates_of(master.component, "EXDATE")
    kept = [
        line._replace(value=one) for line, one in dates if after.gives(after.slot_of(line, one))
    ]
    master.component.put("EXDATE", *kept)


def keep_only(series: Series, occurrence: Occurrence) -> None:
    """Make a single event of it."""
    component = occurrences.alone(series, occurrence)
    for entry in series.entries:
        series.calendar.remove(entry.component)
    component.drop("RECURRENCE-ID", *occurrences.RECURRENCE)
    occurrences.put_times(component, series.clocks, occurrence.start, length_of(occurrence))
    series.calendar.children.append(component)


def _without_its_time(rule: Rule) -> dict[str, str]:
    """Some programs repeat the start's time of day in the rule."""
    start = rule.start
    own = dict(zip(rules.CLOCK, (start.hour, start.minute, start.second), strict=True))
    return {
        k: v for k, v in rule.parts.items() if k not in own or v.lstrip("0") != str(own[k] or "")
    }


def _carry_dates(series: Series, carry: Carry, clock: Clock) -> None:
    master = series.lead.component
    walls = (carry(series.aligned(line, value)) for line, value in dates_of(master, "EXDATE"))
    master.put("EXDATE", *[clock.line("EXDATE", wall) for wall in walls if wall])
    added = []
    for old, length in series.added.values():
        line = clock.line("RDATE", carry(old) or old)
        if length and clock.form != "date":
            line = line._replace(value=f"{line.value}/{lengths.written(length)}").having(
                VALUE="PERIOD"
            )
        added.append(line)
    master.put("RDATE", *added)


def _adapted(
    rule: Rule, was: datetime, new: datetime, alike: Carry
) -> tuple[dict[str, str], Carry]:
    parts, days = dict(rule.parts), (new.date() - was.date()).days
    narrowing = {name for name in parts if name.startswith("BY")}
    if not rule.is_by_days and narrowing and new != was:
        raise _needs_rule()
    if days and rule.frequency in ("MONTHLY", "YEARLY"):
        return _by_month(rule, was, new, narrowing)
    if days and narrowing - {"BYDAY"}:
        raise _needs_rule()
    if days and narrowing:

        def later(day: str) -> str:
            return WEEKDAYS[(WEEKDAYS.index(day[-2:]) + days) % 7]

        parts["BYDAY"] = ",".join(map(later, parts["BYDAY"].strip(",").split(",")))
        # Which weeks are skipped depends on where a week begins.
        parts |= {"WKST": later(parts.get("WKST", "MO"))} if rule.interval > 1 else {}
    return parts, alike


def _by_month(
    rule: Rule, was: datetime, new: datetime, narrowing: set[str]
) -> tuple[dict[str, str], Carry]:
    """For a rule that gives one day of a month: by its number, or as its nth weekday."""
    parts, weekday = dict(rule.parts), rule.parts.get("BYDAY")
    several = any("," in parts[name] for name in narrowing)
    nth = weekday and (weekday[:-2] or parts.get("BYSETPOS"))
    by_year = weekday and rule.frequency == "YEARLY" and "BYMONTH" not in parts
    if several or by_year or (weekday and not nth) or narrowing & {"BYYEARDAY", "BYWEEKNO"}:
        raise _needs_rule()
    day = {"BYMONTHDAY": str(new.day)}
    from_end = new.day - calendar.monthrange(new.year, new.month)[1] - 1
    # The day before the 1st is the last of each month, whatever its number.
    slipped = new.month != was.month and timedelta() < was - new < timedelta(4)
    if rule.frequency == "MONTHLY" and not nth:
        if slipped or (parts.get("BYMONTHDAY", "").startswith("-") and new.month == was.month):
            day = {"BYMONTHDAY": str(from_end)}
        elif new.day > 28:
            raise _needs_rule()
    if nth:
        last = (new + timedelta(7)).month != new.month and (nth == "-1" or new.day > 28)
        day = {"BYDAY": f"{-1 if last else (new.day + 6) // 7}{WEEKDAYS[new.weekday()]}"}
    parts = {name: value for name, value in parts.items() if name not in narrowing} | day
    parts |= (
        {"BYMONTH": str(new.month)} if rule.frequency == "YEARLY" or "BYMONTH" in narrowing else {}
    )
    months = (new.year - was.year) * 12 + new.month - was.month

    def carry(wall: datetime) -> datetime | None:
        year, month = divmod(wall.year * 12 + wall.month - 1 + months, 12)
        first = new.replace(year=year, month=month + 1, day=1)
        found = Rule({"FREQ": "MONTHLY", **day}, first, None).first()
        return found if found and found.month == first.month else None

    return parts, carry


def _needs_rule() -> EquerryError:
    return EquerryError(
        "ambiguous", "It is not clear how the series should repeat after that. Pass `repeat` too."
    )
