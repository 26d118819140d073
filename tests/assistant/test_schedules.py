"""Schedules under a simulated clock, with a real journal."""

import random
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from assistant.config import ConfigFile
from assistant.journal import Journal
from assistant.schedules import reading
from assistant.schedules.keeping import Schedules
from capabilities.errors import EquerryError
from tests.support.records import KEY

BERLIN = ZoneInfo("Europe/Berlin")
# A Friday.
NOW = datetime(2027, 1, 8, 10, 0, tzinfo=BERLIN)


class Machine:
    """It is also the clock. `runs` has (text, time, late) for each job that was started."""

    def __init__(self, folder, now=NOW):
        self.folder, self.time, self.seconds, self.runs = folder, now.astimezone(UTC), 0.0, []
        self.move_to("Europe/Berlin")
        self.journal = None
        self.boot()

    def now(self):
        return self.time

    def steady(self):
        return self.seconds

    def move_to(self, zone):
        (self.folder / "config.toml").write_text(f'timezone = "{zone}"\n')

    def boot(self):
        if self.journal:
            self.journal.close()
        self.journal = Journal(self.folder / "journal.db", KEY)
        self.journal._db.execute("PRAGMA synchronous = OFF")
        config = ConfigFile(self.folder / "config.toml")
        self.schedules = Schedules(self.journal, config, self._note, self)
        self.schedules.start_due()

    def _note(self):
        (job,) = self.journal.jobs.latest(1)
        self.runs.append((job.answer if job.goal == "Reminder" else job.goal, self.time, job.late))

    def add(self, when, kind="reminder"):
        self.schedules.add(new := self.schedules.draft(when, when, kind=kind))
        return new

    def work_until(self, end):
        while (wait := self.schedules.start_due()) and self.time < end:
            step = min(wait, (end - self.time).total_seconds())
            self.time, self.seconds = self.time + timedelta(seconds=step), self.seconds + step

    def sleep_until(self, end):
        self.time = end.astimezone(UTC)


def by_the_wall(test, year):
    """The moments at which a wall clock first shows a time that passes the test, or jumps over one.
    It uses none of the product's code."""
    shown = year[0].astimezone(BERLIN).replace(tzinfo=None)
    for moment in year[1:]:
        wall = moment.astimezone(BERLIN).replace(tzinfo=None)
        passed = [shown + timedelta(minutes=30 * n) for n in (1, 2, 3)]
        if any(test(each) for each in passed if each <= wall):
            yield moment
        shown = max(shown, wall)


def test_a_year_with_sleeps_restarts_and_both_clock_changes(tmp_path):
    start = datetime(2027, 1, 1, tzinfo=UTC)
    year = [start + timedelta(minutes=30 * n) for n in range(365 * 48)]
    walls = {
        "every day at 2:30 am": lambda t: (t.hour, t.minute) == (2, 30),
        "weekdays at 8": lambda t: (t.hour, t.minute) == (8, 0) and t.weekday() < 5,
        "0 2,3 * * 0": lambda t: t.hour in (2, 3) and not t.minute and t.weekday() == 6,
        "last day of the month at 18": lambda t: f"{t + timedelta(1):%d %R}" == "01 18:00",
        "2027-10-31T02:30+02:00": lambda t: str(t) == "2027-10-31 02:30:00",
        "2027-06-15T12:00": lambda t: str(t) == "2027-06-15 12:00:00",
    }
    due = {when: list(by_the_wall(test, year)) for when, test in walls.items()}
    due["every 31 hours"] = year[62::62]

    chance, gaps, at = random.Random(9), [], start
    changes = [datetime(2027, month, day, 1, tzinfo=UTC) for month, day in ((3, 28), (10, 31))]
    while (at := at + timedelta(hours=chance.randint(3, 120), minutes=7)) < year[-500]:
        end = at + timedelta(hours=chance.choice([0, 1, 9, 9, 30, 200]), seconds=13)
        if not any(at - timedelta(1) < each < end + timedelta(1) for each in changes):
            gaps.append((at, at := end))
    assert len(gaps) > 60

    machine = Machine(tmp_path, start)
    for when in due:
        machine.add(when)
    for begin, end in gaps:
        machine.work_until(begin)
        machine.sleep_until(end)
        if chance.random() < 0.5:
            machine.boot()
    machine.work_until(year[-1])

    for when, moments in due.items():
        ends = [next((e for b, e in gaps if b < each <= e), None) for each in moments]
        awake = [(each, False) for each, end in zip(moments, ends, strict=True) if not end]
        expected = sorted(awake + [(end, True) for end in set(ends) if end])
        assert [run[1:] for run in machine.runs if run[0] == when] == expected, when
    assert sum(late for *_, late in machine.runs) > 100
    assert len(machine.schedules.all) == 5


@pytest.mark.parametrize(("month", "day", "hours"), [(3, 28, 23), (10, 31, 25)])
def test_an_hourly_one_runs_in_every_hour_of_a_short_or_long_day(month, day, hours, tmp_path):
    machine = Machine(tmp_path, midnight := datetime(2027, month, day, tzinfo=BERLIN))
    machine.add("every hour")
    machine.work_until(midnight + timedelta(1))
    assert len({run[1] for run in machine.runs}) == len(machine.runs) == hours


def test_a_clock_that_is_set_back_or_a_journey_west_repeats_nothing(tmp_path):
    machine = Machine(tmp_path)
    machine.add("every day at 11")
    machine.work_until(NOW + timedelta(hours=2))
    machine.sleep_until(NOW)
    machine.work_until(NOW + timedelta(hours=2))
    machine.move_to("America/New_York")
    machine.work_until(NOW + timedelta(hours=40))
    assert [f"{time:%d %R}" for _, time, _ in machine.runs] == ["08 10:00", "09 16:00"]


def test_a_pause_is_a_gap_and_a_job_with_no_model_fails_aloud(tmp_path):
    machine = Machine(tmp_path)
    job = machine.add("every hour", "job")
    machine.journal.set_paused(True)
    machine.work_until(NOW + timedelta(hours=5, seconds=10))
    assert not machine.runs
    machine.journal.set_paused(False)
    machine.schedules.start_due()
    (ran,) = machine.journal.jobs.started_by(job.origin, 9)
    assert (ran.late, ran.background, ran.status) == (True, True, "failed")
    assert "equerry add model" in ran.answer


def test_a_restore_skips_the_jobs_that_fell_due_but_no_reminder(tmp_path):
    machine = Machine(tmp_path)
    jobs = [machine.add(when, "job") for when in ("at 11", "every day at 12")]
    machine.add("at 13")
    machine.sleep_until(NOW + timedelta(hours=4))
    assert machine.schedules.skip_jobs() == jobs
    machine.boot()
    machine.work_until(NOW + timedelta(hours=27))
    assert [(text, late) for text, _, late in machine.runs] == [
        ("at 13", True),
        ("every day at 12", False),
    ]


@pytest.mark.parametrize(
    ("when", "runs"),
    [
        ("in five minutes", "Fri 08 10:05"),
        ("in half an hour", "Fri 08 10:30"),
        ("at eight", "Fri 08 20:00"),
        ("at 3", "Fri 08 15:00"),
        ("at eight tomorrow", "Sat 09 08:00"),
        ("Tomorrow at 8 p.m.", "Sat 09 20:00"),
        ("tonight", "Fri 08 20:00"),
        ("on Monday at half past nine", "Mon 11 09:30"),
        ("2027-01-09T08:00:00Z", "Sat 09 09:00"),
        ("2027-01-09 08:00", "Sat 09 08:00"),
        ("weekdays at 8", "Mon 11 08:00, Tue 12 08:00"),
        ("every morning", "Sat 09 09:00, Sun 10 09:00"),
        ("Mondays and Thursdays at 17:30", "Mon 11 17:30, Thu 14 17:30"),
        ("every other Tuesday at 9", "Tue 12 09:00, Tue 26 09:00"),
        ("daily at 9 and 18", "Fri 08 18:00, Sat 09 09:00"),
        ("every 15 minutes", "Fri 08 10:15, Fri 08 10:30"),
        ("every 2 hours from 9 to 12 on weekdays", "Fri 08 11:00, Mon 11 09:00"),
        ("first Monday of the month at 9", "Mon 01 09:00, Mon 01 09:00"),
        ("0 8 * * MON-FRI", "Mon 11 08:00, Tue 12 08:00"),
        ("@daily", "Sat 09 00:00, Sun 10 00:00"),
    ],
)
def test_how_a_time_is_read(when, runs):
    timing = reading.read(when, NOW)
    found = islice(timing.runs(timing.after(NOW, BERLIN), BERLIN), 2)
    assert ", ".join(f"{each.astimezone(BERLIN):%a %d %R}" for each in found) == runs


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ("", "Cannot read"),
        ("whenever it suits", "Cannot read"),
        ("weekdays at 8 unless it rains", "Cannot read"),
        ("at 25:00", "Cannot read"),
        ("every 0 minutes", "Cannot read"),
        ("61 8 * * *", "as cron"),
        ("0 8 * *", "4 fields"),
        ("0 0 30 2 *", "as cron"),
        ("2020-01-01T08:00", "has passed"),
    ],
)
def test_what_is_half_understood_is_refused(when, said):
    with pytest.raises(EquerryError, match=said):
        reading.read(when, NOW)
