"""Keeps the WorkBench harness working, on made-up rows."""

import csv
import subprocess
import sys

from tests.benchmarks.workbench import clock, data, players, running
from tests.support.owner import Owner
from tests.support.scripted import call

TABLES = {
    "emails.csv": [
        ("email_id", "sender/recipient", "subject", "sent_datetime", "body"),
        ("1", "ada@example.test", "The van", "2023-11-28 09:15:02", "Sam,\\n\\nIt is booked."),
    ],
    "calendar_events.csv": [
        ("event_id", "event_name", "participant_email", "event_start", "duration"),
        ("7", "Loading", "ivo@example.test", "2023-12-01 10:00:00", "90"),
    ],
    "tasks.csv": [
        ("query", "answer"),
        (
            "Pass Ada's mail on to Ivo, and cancel the loading.",
            [
                'email.forward_email.func(email_id="1", recipient="ivo@example.test")',
                'calendar.delete_event.func(event_id="7")',
            ],
        ),
        ("Delete Ada's mail.", ['email.delete_email.func(email_id="1")']),
    ],
}


def test_a_replay_is_marked_right_and_another_change_unwanted(tmp_path, model):
    for name, rows in TABLES.items():
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    given = data.load(tmp_path)
    # With the real clock, so that the daemon can come from the nursery.
    with running.stage(given, now=None) as (owner, run):
        replayed = run(players.replay, given.tasks[0])
        owner.add_model(model)
        model.play(call("calendar_create", title="Tea", start="2023-12-01 15:00"), "Deleted.")
        asked = run(players.ask, given.tasks[1])
    assert replayed["right"], replayed
    assert (asked["right"], asked["missing"]) == (False, ["Trashed(1)"])
    (unwanted,) = asked["unwanted"]
    assert "Event(tea, , 2023-12-01 15:00" in unwanted


def test_the_clock_of_an_owners_processes_is_set_back(tmp_path):
    owner = Owner(tmp_path)
    clock.set_to(data.NOW, owner)
    asking = [sys.executable, "-c", "import datetime; print(datetime.datetime.now())"]
    assert subprocess.check_output(asking, env=owner.env, text=True).startswith("2023-11-30 00:0")
