"""Pausing, and approvals that wait too long."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import psutil

from tests.support.owner import Owner, eventually
from tests.support.scripted import call, last_result

MAIL = {"to": ["kim@example.test"], "subject": "Hello", "body": "Once."}


def test_pause_stops_everything_until_resumed_even_across_a_restart(tmp_path, model, post):
    with Owner(tmp_path, "send_hold_seconds = 120\n") as owner, ThreadPoolExecutor() as pool:
        notes = owner.folder("notes", "--write")
        post.add_to(owner)
        owner.add_model(model)
        owner.json("add", "command", "long", "touch began; sleep 300")
        done = owner.do("files_write", path="done.md", text="a")["change"]
        waiting = owner.propose("files_write", path="a.md", text="a")
        held, command = (
            owner.propose("mail_send", **MAIL),
            owner.propose("shell_named", name="long"),
        )
        outcomes = [pool.submit(owner.approve, id) for id in (held, command)]
        never = threading.Event()
        model.play(lambda _: never.wait(60) and "", "One.", "Two.")
        thinking = owner.api.post("jobs", goal="Think")["job"]
        eventually(lambda: model.requests and (owner.root / "began").exists())
        eventually(lambda: owner.change(held)["status"] == "approved")

        assert owner.json("pause")["paused"]
        never.set()
        assert [each.result()["status"] for each in outcomes] == ["cancelled", "partial"]
        eventually(lambda: owner.json("pause") and not owner.api.get("status")["servers"])
        owner.kill_daemon()
        later = owner.json("ask", "Later")
        assert "equerry resume" in owner.fails("approve", waiting, "--yes")
        assert "paused" in owner.refused("files_list")["message"]
        assert [job["status"] for job in owner.api.get("jobs")] == ["queued", "queued"]
        assert psutil.Process(owner.api.get("status")["pid"]).children() == []
        assert (len(model.requests), post.received) == (1, [])
        # Putting things right is what a pause is for.
        assert owner.undo(done)["status"] == "undone"

        owner.json("resume")
        assert {owner.job(id)["answer"] for id in (thinking, later["job"])} == {"One.", "Two."}
        assert owner.approve(waiting)["status"] == "done"
        assert [path.name for path in notes.iterdir()] == ["a.md"]


def test_a_yes_comes_too_late_once_the_change_has_expired(owner, model):
    notes = owner.folder("notes", "--write")
    owner.add_model(model)
    write = call("files_write", path="a.md", text="a")
    model.play(write, write, lambda request: last_result(request)["error"]["message"])
    job = owner.ask("Write")["job"]
    change = owner.waiting()
    days = datetime.fromisoformat(change["expires"]) - datetime.fromisoformat(change["created"])
    assert days == timedelta(days=7)

    owner.home.config.write_text("approval_days = 1e-9\n" + owner.home.config.read_text())
    assert "has expired" in owner.fails("approve", change["change"], "--yes")
    assert "asked this already" in owner.job(job)["answer"]
    assert (owner.api.get("history")[0]["status"], list(notes.iterdir())) == ("expired", [])
