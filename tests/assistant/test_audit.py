import asyncio
import hashlib
import hmac
import json
import shutil
import threading
from contextlib import closing

import pytest
from sqlite_utils import Database

from assistant.journal import Journal, audit, schema
from launchd import ondemand
from tests.support.records import CHANGE, KEY, edit, work


def verdict(path):
    with closing(Journal(path, KEY)) as journal:
        return asyncio.run(journal.verify())


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Events 1 to 7 are of a job that is kept, and 8 to 14 of one that event 15 forgets."""
    folder = tmp_path_factory.mktemp("journal")
    with closing(Journal(folder / "journal.db", KEY)) as journal:
        work(journal)
        journal.forgetting.these([work(journal)], erase=True)
        journal.set_paused(True)
    return folder


@pytest.fixture
def path(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy") / "journal.db"


def test_an_untouched_journal_verifies(path):
    found = verdict(path)
    assert (found.ok, found.events, found.erased) == (True, 16, 7)


SWAP = "".join(
    f"UPDATE {table} SET seq = {to} WHERE seq = {was};"
    for table in ("events", "contents")
    for was, to in ((3, 99), (4, 3), (99, 4))
)
COPY = "INSERT INTO events SELECT {}, time, type, job, change, digest, chain FROM events LIMIT 1"
KEPT = "(SELECT id FROM changes WHERE number = 1)"
CUT = "DELETE FROM contents WHERE seq > 15; DELETE FROM events WHERE seq > 15; DELETE FROM switches"


@pytest.mark.parametrize(
    ("script", "seq", "words"),
    [
        ("UPDATE events SET time = '2020' WHERE seq = 3", 3, "edited"),
        ("UPDATE events SET job = x'ff', digest = 1 WHERE seq = 3", 3, "edited"),
        ("UPDATE events SET type = CAST(x'ff' AS TEXT) WHERE seq = 3", 3, "cannot be read"),
        ("UPDATE contents SET body = '{}' WHERE seq = 5", 5, "content was edited"),
        ("DELETE FROM events WHERE seq = 4", 4, "removed"),
        ("DELETE FROM events WHERE seq = 1", 1, "removed"),
        (SWAP, 3, "moved"),
        (COPY.format(17), 17, "inserted"),
        (COPY.format(0), 1, "put before"),
        ("DELETE FROM contents WHERE seq = 6", 6, "not by `forget`"),
        ("DELETE FROM contents WHERE seq = 15", 8, "not by `forget`"),
        (CUT, 16, "cut off"),
        ("DELETE FROM events WHERE seq > 15", 16, "cut off"),
        ("UPDATE jobs SET goal = 'Other' WHERE number = 1", 1, "the goal of job"),
        ("UPDATE jobs SET answer = 'Other' WHERE number = 1", 7, "the answer of job"),
        ("UPDATE jobs SET status = 'queued' WHERE number = 1", 7, "the status of job"),
        ("UPDATE jobs SET forgotten = 1", 7, "mark as forgotten"),
        ("DELETE FROM jobs WHERE number = 1", 1, "was removed"),
        ("UPDATE changes SET body = replace(body, 'a.md', 'b.md')", 2, "the content of change"),
        ("UPDATE changes SET status = 'proposed' WHERE number = 1", 6, "the status of change"),
        ("UPDATE changes SET job = NULL WHERE number = 1", 2, "the job of change"),
        ("UPDATE changes SET caller = 'x' WHERE number = 1", 6, "cannot be read"),
        ("UPDATE changes SET id = 'cother' WHERE number = 1", 2, "was removed"),
        ("UPDATE parts SET receipt = replace(receipt, 'Wrote', 'Lost')", 5, "the receipt of"),
        (f"DELETE FROM parts WHERE change = {KEPT}", 5, "the receipt of"),
        ("UPDATE changes SET status = 'failed' WHERE number = 2", 15, "the status of change"),
        (f"UPDATE changes SET body = '{CHANGE.model_dump_json()}'", 15, "the content of change"),
        (
            "INSERT INTO changes (id, caller, tool, body, status, created) "
            "SELECT 'cnew', caller, tool, body, 'proposed', created FROM changes LIMIT 1",
            17,
            "no event tells of change cnew",
        ),
        ("DELETE FROM switches", 16, "the pause"),
    ],
)
def test_the_first_bad_event_is_named(path, script, seq, words):
    edit(path, script)
    found = verdict(path)
    assert not found.ok
    assert (found.first_bad.seq, words in found.first_bad.text) == (seq, True), found


def test_an_event_that_was_cleaned_further_than_its_row_is_no_fault(tmp_path):
    key = "k3y" * 30
    with closing(Journal(tmp_path / "journal.db", KEY, lambda: [key, "sunshine"])) as journal:
        # Once the long key has gone, the word stands near enough to "password" to count.
        job = journal.jobs.add(f"password {key} sunshine", "mechanic", "m", None)
        assert journal.events.read()[0].body["goal"] != job.goal
    assert verdict(tmp_path / "journal.db").ok


def test_a_journal_of_the_first_release_verifies_and_can_be_forgotten(tmp_path):
    with closing(Database(path := tmp_path / "journal.db")) as db:
        schema.migrations.apply(db, stop_before="m002_edits_standing_approvals_pause")
        asked = {"conversation": "jold", "goal": "Hello", "lane": "mechanic", "model": "m"}
        ended, time, link = {"status": "succeeded", "answer": "Hi."}, "2026-01-01T10:00+00:00", b""
        db["jobs"].insert({"id": "jold", "created": time, "steps": 1, **asked, **ended})
        for seq, (kind, said) in enumerate([("job_created", asked), ("job_status", ended)], 1):
            head, content = [seq, time, kind, "jold", None], json.dumps(said)
            digest = hashlib.sha256(b"salt" + content.encode()).digest()
            link = hmac.digest(KEY, link + digest + json.dumps(head).encode(), "sha256")
            db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", [*head, digest, link])
            db.execute("INSERT INTO contents VALUES (?, ?, ?)", [seq, b"salt", content])
    assert verdict(path).ok
    with closing(Journal(path, KEY)) as journal:
        assert journal.unrecorded_until == time
        assert journal.forgetting.these(["jold"], erase=True).jobs == 1
    assert verdict(path).ok


def test_the_daemon_goes_on_recording_while_a_check_runs(path, monkeypatch):
    begun, recorded, link_of = threading.Event(), threading.Event(), audit.link_of

    def slowly(*given):
        begun.set()
        assert recorded.wait(60)
        return link_of(*given)

    async def meanwhile(journal):
        checking = asyncio.create_task(journal.verify())
        assert await asyncio.to_thread(begun.wait, 60)
        work(journal)
        recorded.set()
        return await checking

    monkeypatch.setattr(audit, "link_of", slowly)
    with closing(Journal(path, KEY)) as journal:
        found = asyncio.run(meanwhile(journal))
    assert (found.ok, found.events, verdict(path).events) == (True, 16, 23)


def test_a_lost_end_is_reported_until_it_is_accepted(owner):
    def use():
        owner.refused("no_tool")
        ondemand.stop(owner.home)

    path = owner.home.data / "journal.db"
    use()
    backup = path.read_bytes()
    use()
    path.write_bytes(backup)
    # Later events take the numbers of the lost ones, and must not cover for them.
    owner.refused("no_tool")
    failed = owner.run("audit", "verify", "--json")
    assert failed.returncode == 1
    assert json.loads(failed.stdout)["first_bad"]["seq"] == 3
    assert "fails at event 3: it had reached event 4" in failed.stderr
    assert owner.json("audit", "accept") == {"accepted": True}
    found = owner.json("audit", "verify")
    assert (found["ok"], found["events"], found["accepted_gaps"]) == (True, 6, [3])
