import asyncio
import json
import random
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice

import pytest

from assistant.journal import Journal
from capabilities.errors import EquerryError
from capabilities.grants import Caller
from launchd.ondemand import connect
from tests.support.owner import eventually
from tests.support.pilot import Driver, shown
from tests.support.records import CHANGE, KEY, stored, work
from tests.support.scripted import Scripted, call
from tui.app import EquerryApp


@pytest.fixture(scope="module")
def scene(resident):
    with Scripted() as model:
        resident.add_model(model)
        yield resident, model, resident.folder("notes", "--write")


def blobs(owner):
    return b"\0".join(blob.read_bytes() for blob in (owner.home.data / "blobs").iterdir())


def forget(owner, *ids, **more):
    done = owner.api.post("forget", ids=ids, **more)
    assert done["scrubbed"]
    assert owner.api.get("audit")["ok"]
    return done


def test_a_forgotten_job_is_gone_and_everything_goes_on_working(scene):
    owner, model, notes = scene
    (notes / "a.md").write_text("quince before\n")
    model.play(
        call("files_read", path="a.md"),
        call("files_write", path="a.md", text="quince refused"),
        call("files_write", path="a.md", text="quince after"),
        "Quince is noted.",
    )
    job = owner.ask("Note the quince")["job"]
    assert "has not ended" in owner.fails("forget", job, "--yes")
    owner.api.post("changes", owner.waiting()["change"], "reject", reason="Not that quince")
    change = owner.approve(owner.waiting()["change"])["change"]
    before = owner.job(job)
    with pytest.raises(EquerryError, match=f"equerry forget {job}"):
        forget(owner, change)

    asked = owner.run("forget", job, stdin="n\n")
    assert "can no longer be undone. 1 of these still can." in asked.stdout
    assert b"quince" in stored(owner)
    assert b"quince" in blobs(owner)
    assert "Forgot 1 job, 2 changes." in owner.run("forget", job, stdin="y\n").stdout
    assert b"quince" not in (stored(owner) + blobs(owner)).lower()
    assert (notes / "a.md").read_text() == "quince after"

    after = owner.api.get("jobs", job)
    for name in ("status", "created", "cost", "steps"):
        assert after[name] == before[name]
    assert [(e["seq"], e["was"], e["erased"]) for e in after["events"]] == [
        (e["seq"], e["type"], True) for e in before["events"]
    ]
    assert [(c["status"], c["can_undo"]) for c in after["changes"]] == [
        ("rejected", False),
        ("done", False),
    ]
    for command in (["jobs"], ["show", job], ["show", change], ["history"]):
        assert "(forgotten)" in owner.run(*command).stdout
    assert "cannot be undone" in owner.fails("undo", change, "--yes")
    with closing(owner.api.events(after=0)) as events:
        *_, last = islice(events, owner.api.get("status")["seq"])
    assert (last["type"], last["jobs"]) == ("forgotten", {job: "succeeded"})
    assert forget(owner, job)["jobs"] == 0

    model.play("Pears, then.")
    assert owner.ask("And pears?", follows=job)["answer"] == "Pears, then."
    assert [message["role"] for message in model.requests[0]["messages"]] == ["system", "user"]

    async def resume():
        async with EquerryApp(partial(connect, owner.env)).run_test(size=(110, 30)) as pilot:
            await Driver(pilot).sees("Pears, then.")
            assert "quince" not in shown(pilot.app)
            await pilot.press("ctrl+q")
            async with asyncio.timeout(60):
                while pilot.app.is_running:
                    await asyncio.sleep(0.01)

    asyncio.run(resume())


def test_a_change_goes_with_its_call_and_undo_and_leaves_shared_blobs(scene):
    owner, _, notes = scene
    (notes / "b.md").write_text("shared\n")
    kept = owner.do("files_write", path="b.md", text="damson")
    gone = owner.do("files_write", path="b.md", text="medlar")
    undo = owner.undo(gone["change"])["by"]
    assert forget(owner, undo)["changes"] == 2
    assert b"medlar" not in stored(owner) + blobs(owner)
    assert b'"text": "damson"' in stored(owner)
    assert owner.undo(kept["change"])["status"] == "undone"
    assert (notes / "b.md").read_text() == "shared\n"


def test_forgetting_by_time_spares_what_is_new_or_open(scene):
    owner, _, notes = scene
    (notes / "c.md").write_text("sloe\n")
    owner.read("files_read", path="c.md")
    waiting = owner.propose("files_write", path="d.md", text="bullace")
    with pytest.raises(EquerryError, match="still open"):
        forget(owner, waiting)
    assert "nothing to forget" in owner.run("forget", "--older-than", "30d").stdout
    assert forget(owner, before="2001-01-01")["calls"] == 0
    assert "Pass --yes" in owner.fails("forget", "--all")
    assert b"sloe" in stored(owner)

    assert owner.json("forget", "--all", "--yes")["kept"] == 1
    assert b"sloe" not in stored(owner)
    assert b'"text": "bullace"' in stored(owner)
    assert owner.approve(waiting)["status"] == "done"
    assert (notes / "d.md").read_text() == "bullace"


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({}, "give one of"),
        ({"ids": ["jnone"], "all": True}, "give one of"),
        ({"ids": ["jnone"]}, "no job or change jnone"),
        ({"before": ""}, "not a time"),
        ({"before": "0001-01-01"}, "not a time"),
        ({"before": "soon"}, "Give"),
    ],
)
def test_a_request_that_is_unclear_erases_nothing(resident, asked, words):
    with pytest.raises(EquerryError, match=words):
        resident.api.post("forget", **asked)


def test_a_reader_that_holds_on_to_the_content_is_reported(scene):
    owner, *_ = scene
    owner.refused("no_tool", word="rowan")
    with closing(sqlite3.connect(owner.home.data / "journal.db")) as db:
        db.executescript("BEGIN; SELECT count(*) FROM events")
        assert "may still hold traces" in owner.fails("forget", "--all", "--yes")
    forget(owner, all=True)
    assert b"rowan" not in stored(owner)


def test_the_daemon_applies_keep_days_by_itself(owner):
    owner.refused("no_tool", word="elder")
    owner.kill_daemon()
    assert b"elder" in stored(owner)
    owner.home.config.write_text("keep_days = 0.000000001\n")
    assert eventually(lambda: owner.api.get("audit")["erased"]) == 2
    eventually(lambda: b"elder" not in stored(owner))


def test_no_trace_stays_wherever_rows_have_moved(tmp_path):
    chance = random.Random(1)
    with closing(Journal(tmp_path / "journal.db", KEY)) as journal, journal.transaction():
        jobs = [
            journal.jobs.add(f"<{n}>" * chance.randrange(1, 200), "mechanic", "m", None).id
            for n in range(300)
        ]
        for n in chance.sample(range(300), 300):
            journal.jobs.move(jobs[n], "succeeded", f"<{n}>" * chance.randrange(1, 400))
    with closing(Journal(tmp_path / "journal.db", KEY)) as journal:
        journal.forgetting.these(jobs[::2], erase=True)
        assert journal.forgetting.scrub()
        left = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert {int(n) for n in re.findall(rb"<(\d+)><\1>", left)} == set(range(1, 300, 2))


def test_an_unknown_outcome_labels_and_standing_approvals_stay(tmp_path):
    with closing(Journal(tmp_path / "journal.db", KEY)) as journal:
        job = work(journal)
        journal.jobs.label(job, {"/diary": True})
        unclear = journal.changes.add(CHANGE, Caller(), "files_write").id
        for status in ("approved", "started", "unknown"):
            journal.changes.move(unclear, status)
        with closing(sqlite3.connect(tmp_path / "journal.db")) as db, db:
            given = json.dumps({"text": "milk"})
            db.execute("UPDATE changes SET standing = 's1', arguments = ?1, revision = ?1", [given])
        soon = datetime.now(UTC) + timedelta(minutes=1)
        tally = asyncio.run(journal.forgetting.before(soon, erase=True))
        assert (tally.jobs, tally.changes, tally.kept) == (1, 1, 1)
        (entry,) = journal.changes.of_job(job)
        assert (entry.standing, entry.arguments, entry.revision) == ("s1", None, None)
        assert journal.changes.get(unclear).change == CHANGE
        assert journal.jobs.labels(job) == {"/diary": True}
        assert not any(event.body for event in journal.events.read(job=job))
