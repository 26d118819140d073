"""Events and to-dos in words, for previews, receipts and invitations."""

from contextlib import suppress
from datetime import datetime, tzinfo

from capabilities.text import one_line
from mcp_servers.calendar.edits import lengths, repeats
from mcp_servers.calendar.edits.todos import Todo
from mcp_servers.calendar.effects.edit import Card, Shown
from mcp_servers.kit import dates
from mcp_servers.kit.ical import entries, times
from mcp_servers.kit.ical.lines import Component
from mcp_servers.kit.ical.series import Occurrence, Series
from mcp_servers.kit.ical.times import Time

EXTENTS = {
    "occurrence": "only this occurrence",
    "following": "this and all following occurrences",
    "series": "the whole series",
}
_LONG = ("Exceptions", "Notes")
# How much of those is shown if they stay as they are, and go to nobody.
_UNCHANGED = 300


def of_event(series: Series, occurrence: Occurrence, calendar: str, *, rule: bool = True) -> Card:
    entry = occurrence.entry
    card = {
        "Event": entry.title or "(no title)",
        "When": when(occurrence, series.clocks.home),
        "Repeats": how_often(series) if rule else "",
        "Where": entry.location,
        "Calendar": calendar,
        "Alarms": ", ".join(alarms(entry.component)),
        "Shown as": "" if entry.busy else "free",
    }
    card = _completed(card, entry.component)
    special = _exceptions(series, calendar) if rule and series.repeats else ""
    return card | {"Exceptions": special} if special else card


def _exceptions(series: Series, calendar: str) -> str:
    """A line for each occurrence that is not as the rule has it."""
    said = []
    days = {series.clock.wall(slot).date() for slot in series.excluded} | series.excluded_days
    for slot in sorted(series.overrides):
        if not (found := series.at(slot)):
            days.add(series.clock.wall(slot).date())
            continue
        own, usual = (
            of_event(series, each, calendar, rule=False) for each in (found, series.typical(found))
        )
        usual = usual if series.master else {}
        differing = (
            f"{k}: {one_line(v, 500)}" for k, v in own.items() if k != "When" and v != usual.get(k)
        )
        said.append("; ".join([own["When"], *differing]))
    said += [f"none on {dates.day_words(day)}" for day in sorted(days)]
    return "\n".join(said)


def of_todo(todo: Todo, calendar: str, home: tzinfo) -> Card:
    card = {
        "To-do": todo.component.text("SUMMARY") or "(no title)",
        "Due": moment(todo.due, home) if todo.due else "",
        "State": "done" if todo.done else "open",
        "Calendar": calendar,
        "Alarms": ", ".join(alarms(todo.component)),
    }
    return _completed(card, todo.component)


def of_unreadable(component: Component, calendar: str) -> Card:
    title = component.text("SUMMARY") or "(no title)"
    return _completed({"Event": title, "When": "cannot be read", "Calendar": calendar}, component)


def when(occurrence: Occurrence, home: tzinfo) -> str:
    start, clock = occurrence.start.shown(home), occurrence.start.clock
    said = dates.span_words(start, occurrence.end.shown(home))
    if not isinstance(start, datetime):
        return said
    there = start.astimezone(clock.zone)
    elsewhere = clock.tzid and there.utcoffset() != start.utcoffset()
    return f"{said} ({home}" + f"; {there:%a %H:%M} in {clock.tzid}" * bool(elsewhere) + ")"


def moment(time: Time, home: tzinfo) -> str:
    shown = time.shown(home)
    return dates.day_words(shown) + f", {shown:%H:%M} ({home})" * (not time.all_day)


def how_often(series: Series) -> str:
    said = [*map(repeats.in_words, series.rules), *["on dates of its own"] * bool(series.added)]
    clock = series.clock
    foreign = clock.form in ("utc", "zoned") and str(clock.zone) != str(series.clocks.home)
    return "; ".join(said + [f"by the clock of {clock.tzid or 'UTC'}"] * bool(said and foreign))


def alarms(component: Component) -> list[str]:
    said = []
    for alarm in component.inside("VALARM"):
        trigger = alarm.get("TRIGGER")
        words = f"at {alarm.text('TRIGGER')}"
        with suppress(ValueError):
            seconds = times.length_of(alarm.text("TRIGGER")).total
            edge = "end" if trigger and trigger.parameters.get("RELATED") == "END" else "start"
            side = "before" if seconds < 0 else "after"
            words = (
                f"{lengths.exactly(abs(seconds))} {side} the {edge}"
                if seconds
                else f"at the {edge}"
            )
        said += [words] * (alarm.word("ACTION") != "NONE")
    return said


def _completed(card: Card, component: Component) -> Card:
    card["Link"] = " ".join(
        line.text for name in ("URL", "CONFERENCE") for line in component.all(name)
    )
    files = (
        each.parameters.get("FILENAME") or each.value[:200] for each in component.all("ATTACH")
    )
    card["Attached"] = ", ".join(files)
    card["Organiser"] = str(entries.organiser(component) or "")
    card["Guests"] = ", ".join(map(str, entries.attendees(component)))
    lines = {label: one_line(text) for label, text in card.items()}
    return {k: v for k, v in (lines | {"Notes": component.text("DESCRIPTION")}).items() if v}


def title(card: Card) -> str:
    return card.get("Event") or card["To-do"]


def gist(shown: Shown) -> str:
    """When it is, and for a change what else is new."""
    card = shown.after or shown.before or {}
    said = [card.get("When") or card.get("Due", ""), card.get("Repeats", "")]
    if shown.before and shown.after:
        known = ["Event", "To-do", "When", "Due", "Repeats", "Calendar", "Exceptions"]
        # A new time takes back the guests' answers, which goes without saying.
        known += ["Guests"] * (shown.before.get("When") != card.get("When"))
        changed = (k for k in shown.before | shown.after if shown.before.get(k) != card.get(k))
        said += [
            f"{k.lower()}: {one_line(card.get(k, 'none'), 100)}" for k in changed if k not in known
        ]
    return "; ".join(filter(None, (*said, shown.extent)))


def heading(shown: Shown) -> str:
    card = shown.after or shown.before or {}
    verb = "Remove from" if not shown.after else "Change in" if shown.before else "Add to"
    return f"{verb} the {'to-do list' if 'To-do' in card else 'calendar'}"


def drawn(shown: Shown, remarks: list[str], *, sent: bool) -> list[str]:
    """Longer texts come last and indented, so that they cannot pass for one of our lines."""
    before, after = shown.before or shown.after or {}, shown.after or shown.before or {}

    def field(label: str) -> list[str]:
        old, new = before.get(label), after.get(label)
        if old == new:
            cut = label in _LONG and shown.before and not sent
            return [f"{label}: {one_line(new, _UNCHANGED) if cut else new}"] if new else []
        return [f"{label}, before: {old or '(none)'}", f"{label}, after:  {new or '(none)'}"]

    short = [
        line for label in _merged(before, after) if label not in _LONG for line in field(label)
    ]
    long = ["\n    ".join(line.splitlines()) for label in _LONG for line in field(label)]
    return [
        heading(shown),
        *short,
        *[f"Applies to: {shown.extent}"] * bool(shown.extent),
        *remarks,
        *long,
    ]


def _merged(before: Card, after: Card) -> list[str]:
    order = ("Event", "To-do", "When", "Due", "State", "Repeats", "Where", "Calendar")
    return sorted(before | after, key=lambda label: (*order, label).index(label))
