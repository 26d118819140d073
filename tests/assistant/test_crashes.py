import hashlib
import hmac
import json
import signal
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from capabilities.errors import EquerryError
from tests.support.owner import Owner, eventually, gone
from tests.support.scripted import call, last_result
from tests.support.servers import program
from vault import Vault

MAIL = {"to": ["kim@example.test"], "subject": "Hello", "body": "Once."}


@pytest.mark.spawned
def test_kill_while_an_approval_waits(owner, model, post, diary):
    notes = owner.folder("notes", "--write")
    post.add_to(owner)
    diary.add_to(owner)
    owner.add_model(model)
    model.play(call("mail_send", **MAIL), call("files_write", path="a.md", text="a"), "Sent.")
    job = owner.ask("Write to Kim")["job"]
    before = owner.json("approvals")

    # Three servers, and the process that they were forked from.
    assert len(owner.kill_daemon()) == 4
    assert owner.json("daemon", "status")["running"] is False
    assert owner.json("approvals") == before
    assert post.received == []

    def approve(_):
        return owner.run("approve", before[0]["change"], "--yes", "--json")

    with ThreadPoolExecutor(4) as pool:
        answers = [json.loads(done.stdout) for done in pool.map(approve, range(4))]
    assert sorted(a.get("error", {}).get("code", a["status"]) for a in answers) == [
        *["already_done"] * 3,
        "done",
    ]
    owner.approve(owner.waiting()["change"])
    assert owner.job(job)["answer"] == "Sent."
    assert (len(post.received), len(model.requests)) == (1, 3)
    assert (notes / "a.md").read_text() == "a"


def test_kill_while_the_model_thinks(owner, model):
    (owner.folder("notes") / "a.md").write_text("forty-two")
    owner.add_model(model)
    never = threading.Event()
    model.play(
        call("files_read", path="a.md"),
        lambda _: never.wait(30) and "",
        lambda request: last_result(request)["text"],
    )
    job = owner.json("ask", "Read it", "--detach")["job"]
    eventually(lambda: len(model.requests) == 2)
    owner.kill_daemon()
    never.set()
    ended = owner.job(job)
    assert ended["answer"] == "forty-two"
    assert [event["type"] for event in ended["events"]].count("tool_call") == 1


def in_background(work):
    def run():
        with pytest.raises(EquerryError, match="stopped answering"):
            work()

    thread = threading.Thread(target=run)
    thread.start()
    return thread


def test_a_held_mail_can_be_stopped_and_after_a_restart_asks_again(tmp_path, post):
    with Owner(tmp_path, "send_hold_seconds = 120\n") as owner, ThreadPoolExecutor() as pool:
        post.add_to(owner)
        change = owner.propose("mail_send", **MAIL)
        approving = in_background(lambda: owner.approve(change))
        eventually(lambda: owner.change(change)["status"] == "approved")
        owner.kill_daemon()
        approving.join()
        assert owner.waiting()["change"] == change

        outcome = pool.submit(owner.approve, change)
        eventually(lambda: owner.change(change)["status"] == "approved")
        config = owner.home.config.read_text()
        owner.home.config.write_text("broken")
        assert owner.json("undo", change)["status"] == "cancelled"
        owner.home.config.write_text(config)
        assert outcome.result()["status"] == "cancelled"

        change = owner.propose("mail_send", **MAIL)
        with subprocess.Popen(
            [*owner.command, "approve", change, "--yes"], env=owner.env
        ) as command:
            eventually(lambda: owner.change(change)["status"] == "approved")
            command.send_signal(signal.SIGINT)
        assert owner.change(change)["status"] == "cancelled"
    assert post.received == []


def test_a_mail_whose_confirmation_is_lost_is_unknown_and_never_sent_again(owner, post):
    post.add_to(owner)
    change = owner.propose("mail_send", **MAIL)
    post.smtp.after_taking = lambda server: server.transport.abort()
    assert "will not be sent again" in owner.fails("approve", change, "--yes")
    assert "unknown" in owner.fails("approve", change, "--yes")
    assert "equerry settle" in owner.fails("doctor")
    assert "unknown" in owner.fails("settle", change)

    # A copy in Sent, as some providers file by themselves, is proof.
    post.deliver(post.received[0][1].as_bytes(), folder="Sent")
    assert owner.json("settle", change)["status"] == "done"
    assert len(post.received) == 1


@pytest.mark.parametrize("victim", ["daemon", "server", "template"])
@pytest.mark.spawned
def test_kill_in_the_middle_of_a_send(victim, owner, post):
    post.add_to(owner)
    change, server = owner.propose("mail_send", **MAIL), owner.server("mail")

    victims = {"server": server, "template": server.parent(), "daemon": server.parent().parent()}

    def kill(_):
        victims[victim].kill()
        # A server outlives its daemon for a moment, and would hear the confirmation.
        eventually(lambda: gone(server))

    post.smtp.after_taking = kill
    owner.fails("approve", change, "--yes")
    eventually(lambda: owner.change(change)["status"] == "unknown")
    assert owner.json("settle", change, "--happened")["status"] == "done"
    assert len(post.received) == 1


@pytest.mark.spawned
def test_kill_while_a_command_runs(owner):
    work = owner.root
    owner.run("add", "command", "long", "echo ran >> log; sleep 300 & sleep 300")
    change = owner.propose("shell_named", name="long")
    approving = in_background(lambda: owner.approve(change))
    eventually((work / "log").exists)
    assert "not known yet" in owner.change(change)["outcome"]
    assert len(owner.kill_daemon()) > 4
    approving.join()
    eventually(lambda: owner.change(change)["status"] == "unknown")
    assert (work / "log").read_text() == "ran\n"


@pytest.mark.spawned
def test_kill_while_a_command_is_rehearsed(owner):
    program("bwrap")
    work = owner.folder("work", "--write", "--shell")
    command = "echo ran >> log; setsid sleep 300 & sleep 300"
    calling = in_background(lambda: owner.call("shell_run", command=command))
    eventually(lambda: list(owner.home.data.glob("servers/shell/stage/*/*/log")))
    assert len(owner.kill_daemon()) > 4
    calling.join()
    assert owner.read("shell_run", command="ls")["output"] == ""
    assert not list(work.iterdir()) + list(owner.home.data.glob("servers/shell/stage/*/*/log"))


@pytest.mark.parametrize("happened", [True, False])
@pytest.mark.spawned
def test_a_write_that_lost_its_receipt_is_settled_by_looking(happened, owner):
    note = owner.folder("notes", "--write") / "a.md"
    note.write_text("old")
    change = owner.propose("files_write", path="a.md", text="new")
    owner.server("files").suspend()
    approving = in_background(lambda: owner.approve(change))
    eventually(lambda: owner.change(change)["status"] == "started")
    owner.kill_daemon()
    approving.join()
    if happened:
        note.write_text("new")
    eventually(lambda: owner.change(change)["status"] == ("done" if happened else "failed"))
    if happened:
        assert owner.undo(change)["status"] == "undone"
    assert note.read_text() == "old"


@pytest.mark.spawned
def test_a_server_that_dies_is_replaced(owner):
    (owner.folder("notes") / "a.md").write_text("still here")
    for _ in range(2):
        dead = owner.server("files")
        dead.kill()
        assert owner.read("files_read", path="a.md")["text"] == "still here"
        assert owner.server("files").pid != dead.pid


def test_events_are_chained_append_only_and_erasable(owner):
    owner.folder("notes", "--write")
    owner.do("files_write", path="a.md", text="a")
    owner.json("daemon", "stop")
    key = Vault.open(owner.home.data / "vault", owner.root / "passphrase").key_for("journal")
    with closing(sqlite3.connect(owner.home.data / "journal.db")) as db:
        rows = db.execute("SELECT * FROM events JOIN contents USING (seq) ORDER BY seq").fetchall()
        assert len(rows) > 4
        link = b""
        for *head, digest, chain, salt, body in rows:
            assert digest == hashlib.sha256(salt + body.encode()).digest()
            link = hmac.digest(key, link + digest + json.dumps(head).encode(), "sha256")
            assert link == chain
        db.execute("DELETE FROM contents")
        for statement in ("DELETE FROM events", "UPDATE events SET type = 'x'"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                db.execute(statement)
