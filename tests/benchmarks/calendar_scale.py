"""How listing a week scales, against the caldav client's expanded search in the same run.

python -m tests.benchmarks.calendar_scale [radicale|xandikos] [EVENTS ...]
"""

import random
import subprocess
import sys
import tempfile
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from tests.benchmarks.figures import Figure, in_turn, report, timed
from tests.benchmarks.mail_corpus import WORDS
from tests.support import diaries
from tests.support.diaries import BERLIN, event, ics
from tests.support.owner import Owner

RULES = ["WEEKLY"] * 5 + ["WEEKLY;INTERVAL=2", "MONTHLY", "YEARLY", "WEEKLY;BYDAY=MO,TU,WE,TH,FR"]
SIZES = (5000, 50_000)
ENDS = ["", ";COUNT=30", ";UNTIL=20280101T000000Z"]
WEEKS = [date(2027, 3, 1) + timedelta(weeks=n) for n in range(21)]


def events(total):
    """Spread over five years. One in ten is a series, and a third of those have an exception."""
    chance = random.Random(total)
    for number in range(total):
        start = datetime(2024, 1, 1, chance.randrange(7, 20), tzinfo=BERLIN)
        start += timedelta(chance.randrange(5 * 365))
        lines = [f"DESCRIPTION:{' '.join(chance.choices(WORDS, k=6))}"]
        if number % 10 == 0:
            rule = chance.choice(RULES)
            start -= timedelta(max(start.weekday() - 4, 0) * ("BYDAY" in rule))
            lines.append(f"RRULE:FREQ={rule}{chance.choice(ENDS[: 2 + (start.year < 2027)])}")
        if number % 30 == 0:
            lines.append(f"EXDATE;TZID=Europe/Berlin:{start + timedelta(14):%Y%m%dT%H%M%S}")
        title = " ".join(chance.choices(WORDS, k=3))
        yield f"{number}.ics", ics(event(title, f"{start:%Y%m%dT%H%M%S}", *lines, uid=f"u{number}"))


def fill(server, data, diary, total):
    """Straight into the server's folder: over HTTP each event takes longer than the last."""
    root = data / "collection-root" if server == "radicale" else data
    folder = root / urlsplit(str(diary.calendar.url)).path.strip("/")
    for name, text in events(total):
        (folder / name).write_text(text, newline="")
    for command in ("add -A", "commit -qm Fill") if server == "xandikos" else ():
        git = ["git", "-c", "user.name=x", "-c", "user.email=x@x.test", "-c", "gc.auto=0"]
        subprocess.run([*git, *command.split()], cwd=folder, check=True)


def ours(owner, monday):
    """Every page."""
    found, span = [], {"start": str(monday), "end": str(monday + timedelta(7))}
    while True:
        result = owner.read("calendar_list", **span, offset=len(found))
        found += result["events"]
        if "offset=" not in result.get("note", ""):
            return sorted((each["start"], each["title"]) for each in found)


def theirs(diary, monday):
    start = datetime.combine(monday, time(), BERLIN)
    return diary.calendar.search(start=start, end=start + timedelta(7), event=True, expand=True)


def measure(server, total):
    with (
        tempfile.TemporaryDirectory() as root,
        diaries.SERVERS[server](Path(root, "dav")) as diary,
        Owner(Path(root)) as owner,
    ):
        fill(server, Path(root, "dav/data"), diary, total)
        diary.dav.timeout = 3600
        # The server builds its caches on first use, which neither side should pay for.
        theirs(diary, WEEKS[-1])
        slow = [timed(lambda week=week: theirs(diary, week)) for week in WEEKS[:3]]
        seconds = timed(lambda: diary.add_to(owner))[0]
        again, (finding,) = timed(lambda: owner.api.post("sync"))
        assert finding["text"] == f"{total:,} events", finding
        yield Figure("the first sync", seconds, "s")
        yield Figure("a sync with nothing new", again, "s")
        fast = [timed(lambda week=week: ours(owner, week)) for week in WEEKS]
        for (_, their), (_, our) in zip(slow, fast, strict=False):
            components = (each.get_icalendar_component() for each in their)
            assert our == sorted(
                (c.start.astimezone(BERLIN).isoformat(), c["SUMMARY"]) for c in components
            )
        usual, base = (1000 * median(seconds for seconds, _ in runs) for runs in (fast, slow))
        week = f"a week of {len(fast[0][1]):,} occurrences"
        yield Figure(week, usual, "ms", "caldav's search", base, faster=20)
        yield Figure("the slowest of 21 weeks", 1000 * max(seconds for seconds, _ in fast), "ms")
        search = partial(owner.read, "calendar_search", query=WORDS[500])
        free = partial(owner.read, "calendar_free", start="2027-03-01", end="2027-03-08")
        yield Figure("a search for a word", *in_turn(3, search), "ms")
        yield Figure("a week's free time", *in_turn(3, free), "ms")
        yield Figure("the server's memory", owner.server("calendar").memory_info().rss / 1e6, "MB")
        refusal = 1000 * endless(owner, Path(root, "tick.ics"))
        yield Figure("refusing an endless per-second rule", refusal, "ms", "a week", usual, most=1)


def endless(owner, file):
    file.write_text(ics(event("Tick", "19700101T000000", "RRULE:FREQ=SECONDLY")))
    owner.json("add", "calendar", "tick", "--ics", file)
    listing, result = timed(lambda: owner.read("calendar_list", start="2027", calendar="tick"))
    asked = {
        "title": "Tick",
        "start": "tomorrow 9am",
        "repeat": "FREQ=SECONDLY",
        "calendar": "Home",
    }
    creating, error = timed(lambda: owner.refused("calendar_create", **asked))
    assert "times a day" in result["note"]
    assert "times a day" in error["message"]
    return max(listing, creating)


def figures(server="radicale", sizes=SIZES):
    for total in sizes:
        yield from (figure.among(f"{total:,} events") for figure in measure(server, total))


if __name__ == "__main__":
    sizes = [int(each) for each in sys.argv[1:] if each.isdigit()] or SIZES
    servers = [each for each in sys.argv[1:] if not each.isdigit()] or ["radicale"]
    sys.exit(max(report(figures(server, sizes)) for server in servers))
