"""Reminders and scheduled jobs, through the real daemon and the command."""

import time

import pytest

from launchd import ondemand
from tests.support.owner import eventually
from tests.support.scripted import Scripted, call


@pytest.fixture(scope="module")
def model(resident):
    with Scripted() as model:
        resident.add_model(model)
        yield model


def ran(owner, origin):
    return eventually(lambda: [j for j in owner.api.get("jobs") if j["origin"] == origin])


def test_a_reminder_asks_first_and_needs_no_model_when_it_fires(resident, model):
    model.play(call("schedule_remind", text="Call Kim", when="in 1 second"), "It is set.")
    job = resident.ask("Remind me in a second to call Kim")
    change = resident.waiting()
    assert "Call Kim" in change["preview"]
    assert resident.api.get("schedules") == []

    assert resident.approve(change["change"])["status"] == "done"
    resident.job(job["job"])
    asked = len(model.requests)
    (notice,) = eventually(
        lambda: [n for n in resident.api.get("notices") if n["kind"] == "reminder"]
    )
    assert (notice["text"], len(model.requests)) == ("Call Kim", asked)
    assert resident.api.get("schedules") == []
    assert "has run" in resident.undo(change["change"])["outcome"]


def test_setting_and_cancelling_can_be_undone(resident):
    pills = {"text": "Pills", "when": "every day at 8"}
    made = resident.do("schedule_remind", **pills)
    assert resident.refused("schedule_remind", **pills)["code"] == "already_done"
    (listed,) = resident.read("schedule_list")["schedules"]
    assert (listed["when"], listed["next"][11:16]) == ("every day at 08:00", "08:00")

    cancelled = resident.do("schedule_cancel", what="the pills reminder")
    assert resident.api.get("schedules") == []
    resident.undo(cancelled["change"])
    assert resident.read("schedule_list")["schedules"] == [listed]
    resident.undo(made["change"])
    assert resident.refused("schedule_cancel", what="pills")["code"] == "not_found"


def test_a_reminder_is_as_private_as_what_its_writer_had_read(resident, model):
    (resident.folder("private", "--local-only") / "a.txt").write_text("the biopsy")
    remind = call("schedule_remind", text="the biopsy", when="tomorrow at 9")
    model.play(call("files_read", path="private/a.txt"), remind, "It is set.")
    job = resident.ask("Read a.txt and remind me of it tomorrow")
    made = resident.approve(resident.waiting()["change"])
    resident.job(job["job"])
    with Scripted() as remote:
        resident.add_model(remote, "far", "--remote")
        remote.play(call("schedule_list"), call("schedule_cancel", what="biopsy"), "None.")
        job = resident.ask("Which reminders are there? Cancel one.", model="far")
    results = [event for event in job["events"] if event["type"] == "tool_result"]
    assert (results[0]["result"]["schedules"], results[1]["error"]["code"]) == ([], "not_found")
    assert len(resident.read("schedule_list")["schedules"]) == 1
    resident.undo(made["change"])


def test_a_job_that_falls_due_while_the_daemon_is_down_runs_once_and_late(resident, model):
    assert "Cannot read 'soonish'" in resident.fails("schedule", "add", "soonish", "Look")
    kept = resident.json("schedule", "add", "0 8 * * 1-5", "Look", "around")
    model.play("All quiet.")
    resident.api.post("pause")
    once = resident.api.post("schedules", when="in 1 second", goal="Look now")
    ondemand.stop(resident.home)
    time.sleep(1)
    resident.api.post("resume")
    (job,) = ran(resident, f"schedule:{once['schedule']}")
    assert (resident.job(job["job"])["answer"], job["late"]) == ("All quiet.", True)

    (listed,) = resident.json("schedule", "list")
    assert (listed["goal"], listed["when"]) == ("Look around", "0 8 * * 1-5")
    assert 'equerry_scheduler_armed{kind="schedule"} 1.0' in resident.run("metrics").stdout
    assert resident.json("schedule", "remove", kept["schedule"])["removed"] == kept["schedule"]
    assert "equerry schedule list" in resident.fails("schedule", "remove", kept["schedule"])
