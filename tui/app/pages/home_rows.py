"""The lines of Home. A line's key says what it opens: a kind, a colon and an id."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from textual.content import Content

from capabilities.text import count
from capabilities.trace import Tone
from tui.app.lines import cell, text
from tui.app.sheet import NOTHING, Row
from tui.cli.tables import when

Home = dict[str, Any]

_MARKS: dict[str, tuple[str, Tone]] = {
    "succeeded": ("✓", "good"),
    "failed": ("✗", "bad"),
    "aborted": ("✗", "quiet"),
    "waiting_human": ("?", "heed"),
}
_WAITS = {"model": "waits for its model", "question": "asks you", "review": "has a plan"}


def _line(said: Content, key: str | None, gutter: Content = NOTHING, right: str = "") -> Row:
    return Row(said, gutter, cell(right, "quiet", 24), key)


def _remark(words: str, key: str | None = None) -> Row:
    return _line(cell(words, "quiet"), key)


def needs(home: Home) -> Iterator[Row]:
    if home["paused"]:
        yield _line(
            text("Equerry is paused, so nothing runs."), "resume:", text("‖ ", "heed"), "resume"
        )
    for alert in home["alerts"]:
        yield Row(cell(alert["message"], width=300), text("! ", "bad"), key=f"alert:{alert['key']}")
    for change in home["unknown"]:
        key = f"unknown:{change['change']}"
        yield _line(cell(change["summary"]), key, text("! ", "bad"), "outcome unknown")
    for change in home["approvals"]:
        key, by = f"change:{change['change']}", change["client"]
        yield _line(
            cell(change["summary"]), key, text("? ", "heed"), f"from {by}" if by else "to approve"
        )
    for job in home["stalled"]:
        waits = _WAITS.get(job["kind"], "waits")
        yield _line(cell(job["goal"]), f"job:{job['job']}", text("? ", "heed"), waits)
    if not home["has_model"]:
        yield _line(
            text("Choose a model, to ask for things."), "setup:Model", text("+ ", "heed"), "set up"
        )
    if not home["has_sources"]:
        yield _line(
            text("Add a folder, to search and tidy it."),
            "setup:Folder",
            text("+ ", "heed"),
            "set up",
        )


def events(home: Home) -> Iterator[Row]:
    if (found := home["events"]) is None:
        yield _remark("Add a calendar to see your day here.", "setup:Calendar")
        return
    if found["trouble"]:
        yield _trouble(home, found, "calendar")
        return
    now = datetime.fromisoformat(home["now"])
    tomorrow = (now + timedelta(days=1)).date().isoformat()
    going = [event for event in found["items"] if event.get("answer") != "declined"]
    today = [event for event in going if event["start"] < tomorrow]
    yield from [_event(event, now) for event in today] or [
        _remark("Nothing in the calendar today.")
    ]
    if later := [event for event in going if event["start"] >= tomorrow]:
        first = next((event for event in later if "T" in event["start"]), later[0])
        said = cell(f"{first['start'][11:16]} {first['title']}", "quiet")
        more = f"and {len(later) - 1} more" * bool(later[1:])
        yield _line(said, f"event:{first['id']}", text("Tomorrow".ljust(13), "quiet"), more)


def _event(event: dict[str, Any], now: datetime) -> Row:
    key, place = f"event:{event['id']}", event.get("location") or ""
    if "T" not in event["start"]:
        return _line(cell(event["title"]), key, text("All day".ljust(13), "quiet"), place)
    start, end = (datetime.fromisoformat(event[edge]) for edge in ("start", "end"))
    midnight = now.replace(hour=0, minute=0, second=0)
    begins = f"{start:%H:%M}" if start >= midnight else "…"
    ends = f"{end:%H:%M}" if end <= midnight + timedelta(days=1) else "…"
    tone: Tone = "quiet" if end <= now else "strong" if start <= now else "plain"
    minutes = -((now - start) // timedelta(minutes=1))
    soon = "now" if tone == "strong" else f"in {minutes} min" * (0 < minutes <= 60)
    times = text(f"{begins:>5}\u2013{ends}".ljust(13), tone)
    return _line(cell(event["title"], tone), key, times, " · ".join(filter(None, (soon, place))))


def mail(home: Home) -> Iterator[Row]:
    if (found := home["mail"]) is None:
        yield _remark("Add a mail account to see who waits for you.", "setup:Mail")
        return
    if found["trouble"]:
        yield _trouble(home, found, "mail")
    for owed in found["items"]:
        who = owed["people"][0].rpartition(" <")[0].strip('"') or owed["people"][0]
        said = cell(who, "strong" if owed["asks"] else "plain").truncate(
            16, ellipsis=True, pad=True
        )
        age = count(owed["days"], "day") if owed["days"] else when(owed["date"])
        mark = text("? " if owed["asks"] else "  ", "heed")
        yield _line(
            said + " " + cell(owed["subject"] or "(no subject)"), f"mail:{owed['id']}", mark, age
        )


def _trouble(home: Home, found: dict[str, Any], kind: str) -> Row:
    if home["paused"]:
        return _remark("Not read while Equerry is paused.")
    return Row(cell(found["trouble"], "bad", 300), text("✗ ", "bad"), key=f"alert:source:{kind}")


def ran(home: Home, since: datetime | None, *, roomy: bool) -> Iterator[Row]:
    """With room, each job's answer gets a line of its own."""
    silent = [job for job in home["ran"] if job["status"] == "succeeded" and not job["answer"]]
    for job in (job for job in home["ran"] if job not in silent):
        mark, tone = _MARKS.get(job["status"], ("↻", "quiet"))
        kind, _, name = (job["origin"] or "").partition(":")
        new = since is None or datetime.fromisoformat(job["created"]) > since
        title = (
            name
            if kind.startswith("routine")
            else "Reminder"
            if kind == "reminder"
            else job["goal"]
        )
        said, answer = cell(title, "strong" if new else "plain", 200), cell(job["answer"], "quiet")
        key, time = f"job:{job['job']}", when(job["created"]) + ", late" * job["late"]
        beside = (
            said
            if roomy or not answer
            else cell(title, "strong" if new else "plain", 30) + "  " + answer
        )
        yield _line(beside, key, text(f"{mark} ", tone), time)
        if roomy and answer:
            yield _line(answer, key, text("  "))
    if silent:
        yield _line(
            text(f"{count(len(silent), 'run')} with nothing to say", "quiet"),
            "page:jobs",
            text("· ", "quiet"),
        )
