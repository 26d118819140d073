"""The disks here are small file systems in a namespace of their own, and really are full."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from launchd import ondemand
from tests.support import nursery, servers
from tests.support.folders import empty, fill, tree
from tests.support.mail import id_of
from tests.support.owner import Owner, eventually
from tests.support.scripted import Scripted, call

pytestmark = pytest.mark.spawned

MAIL = {"to": ["kim@example.test"], "body": "Once."}
TEXT = "new text\n" * 2000


class Machine:
    """`near` is a granted folder on an ordinary disk. `small` and Equerry's data are not."""

    def __init__(self, owner, traps, post, model):
        self.owner, self.traps, self.post, self.model = owner, traps, post, model
        self.near, self.small = owner.root / "near", owner.root / "small"
        self.data = owner.home.data

    def inside(self, path):
        return self.traps / "root" / path.relative_to("/")

    @contextmanager
    def full(self, disk):
        ballast = self.inside(disk) / "ballast"
        with open(ballast, "wb", buffering=0) as file, pytest.raises(OSError) as refusal:  # noqa: PT011, PT012
            for _ in range(1000):
                file.write(bytes(1 << 20))
        assert refusal.value.errno == errno.ENOSPC
        try:
            yield
        finally:
            ballast.unlink()

    @contextmanager
    def filling_at(self, step, token, change):
        """Says yes, and fills Equerry's disk at that step. Gives what the owner is told."""
        trap = self.traps / f"{token}.trap"
        trap.write_text(str(step))
        with ThreadPoolExecutor() as pool:
            told = pool.submit(self.owner.run, "approve", change, "--yes")
            eventually(trap.with_suffix(".hit").exists)
            with self.full(self.data):
                trap.unlink()
                assert told.result().returncode != 0
                yield told.result().stderr

    def names_it(self, text, disk):
        return f"The disk that holds {disk}" in text and "is full" in text

    def ends(self, change, status):
        eventually(lambda: self.owner.change(change)["status"] == status)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    owner = Owner(tmp_path_factory.mktemp("full"))
    (small := owner.root / "small").mkdir()
    line = [servers.program("bwrap"), "--dev-bind", "/", "/"]
    for disk, size in ((owner.home.data, 40_000_000), (small, 1_000_000)):
        line += ["--size", str(size), "--tmpfs", disk]
    with nursery.running(*line) as traps, servers.pymap() as post, Scripted() as model, owner:
        owner.env["PYTHONPATH"] = f"{traps}{os.pathsep}{nursery.ROOT}"
        machine = Machine(owner, traps, post, model)
        config = owner.home.data / "config.toml"
        machine.inside(config).write_text(owner.home.config.read_text())
        owner.home.config.unlink()
        owner.home.config.symlink_to(config)
        for name in ("near", "small"):
            owner.folder(name, "--write")
        post.add_to(owner)
        owner.add_model(model)
        yield machine


@pytest.fixture
def machine(built):
    """A fresh daemon's write-ahead log is empty, so it has no room of its own to draw on."""
    ondemand.stop(built.owner.home)
    built.owner.api.post("sync")
    daemon = built.owner.api.get("status")["pid"]
    yield built
    assert built.owner.api.get("status")["pid"] == daemon
    empty(built.near)
    empty(built.inside(built.small))
    built.post.received.clear()


def test_a_full_granted_folder_keeps_every_file_whole(machine):
    owner, small = machine.owner, machine.small
    seen = fill(machine.inside(small), {"a.md": "old", "gone.md": TEXT})
    fill(machine.near, {"d/b.md": TEXT, "d/c.md": TEXT})
    trashed = owner.do("files_trash", paths=[f"{small}/gone.md"])["change"]
    calls = [
        ("files_write", {"path": f"{small}/a.md", "text": TEXT}),
        ("files_write", {"path": f"{small}/x/y/new.md", "text": TEXT}),
        ("files_move", {"sources": [f"{machine.near}/d"], "destination": str(small)}),
    ]
    with machine.full(small):
        before = tree(seen), tree(machine.near)
        for tool, arguments in calls:
            outcome = owner.approve(owner.propose(tool, **arguments))
            assert outcome["status"] == "failed"
            assert machine.names_it(outcome["outcome"], small), outcome
        assert machine.names_it(owner.undo(trashed)["outcome"], small)
        copying = owner.propose("files_copy", sources=[f"{machine.near}/d"], destination=str(small))
        outcome = owner.approve(copying)
        assert (outcome["status"], machine.names_it(outcome["outcome"], small)) == ("partial", True)
        assert owner.undo(copying)["status"] == "undone"
        assert (tree(seen), tree(machine.near)) == before
    for tool, arguments in calls:
        owner.do(tool, **arguments)
    assert owner.undo(trashed)["status"] == "undone"
    assert [(seen / name).read_text() for name in ("a.md", "gone.md", "d/b.md")] == [TEXT] * 3


def test_a_full_maildir_keeps_no_half_of_a_draft(machine):
    owner, box = machine.owner, machine.small / "Mail"
    for folder in ("cur", ".Drafts/cur", ".Drafts/tmp"):
        machine.inside(box / folder).mkdir(parents=True)
    owner.json("add", "mail", "box", "--address", servers.ADDRESS, "--maildir", box)
    change = owner.propose("mail_draft", body=TEXT, account="box")
    with machine.full(machine.small):
        outcome = owner.approve(change)
    assert (outcome["status"], machine.names_it(outcome["outcome"], box)) == ("failed", True)
    assert list(machine.inside(box).glob(".Drafts/*/*")) == []
    owner.json("remove", "box")


def test_with_its_own_disk_full_equerry_refuses_and_forgets_nothing(machine):
    owner, note = machine.owner, fill(machine.near, {"a.md": "old"}) / "a.md"
    done = owner.do("files_write", path=f"{machine.near}/b.md", text="b")["change"]
    waiting = owner.propose("files_write", path=str(note), text="new")
    kept = [machine.inside(machine.data / name) for name in ("vault", "config.toml")]
    before = [file.read_bytes() for file in kept], owner.json("history"), tree(machine.near)
    with machine.full(machine.data):
        for command, stdin in (
            (["call", "files_write", '{"path": "c.md", "text": "c"}'], ""),
            (["approve", waiting, "--yes"], ""),
            (["undo", done, "--yes"], ""),
            (["ask", "Anything"], ""),
            (["add", "folder", machine.near], ""),
            (["login", "post", "--password-stdin"], servers.PASSWORD),
        ):
            said = owner.fails(*command, stdin=stdin)
            assert machine.names_it(said, machine.data), (command, said)
        now = [file.read_bytes() for file in kept], owner.json("history"), tree(machine.near)
        assert now == before
        assert list(machine.inside(machine.data).glob("tmp*")) == []
    assert owner.approve(waiting)["status"] == "done"
    assert owner.undo(done)["status"] == "undone"
    assert [file.read_text() for file in machine.near.iterdir()] == ["new"]


def test_a_yes_that_finds_no_room_to_start_is_asked_for_again(machine):
    owner, post = machine.owner, machine.post
    change = owner.propose("mail_send", subject="zq00001", **MAIL)
    with machine.filling_at("approved", "zq00001", change) as said:
        assert (machine.names_it(said, machine.data), "ask again" in said) == (True, True)
    machine.ends(change, "proposed")
    assert post.received == []
    assert owner.approve(change)["status"] == "done"
    assert len(post.received) == 1


@pytest.mark.parametrize(("step", "token"), [("started", "zq00002"), ("effect done", "zq00003")])
def test_a_mail_whose_receipt_finds_no_room_goes_once_and_its_job_goes_on(step, token, machine):
    owner = machine.owner
    machine.model.play(call("mail_send", subject=token, **MAIL), "Sent.")
    job = owner.ask("Write to Kim")["job"]
    change = owner.waiting()["change"]
    with machine.filling_at(step, token, change) as said:
        assert machine.names_it(said, machine.data)
        assert owner.change(change)["status"] == "started"
    machine.ends(change, "done")
    assert owner.job(job)["status"] == "succeeded"
    assert len(machine.post.received) == 1


@pytest.mark.parametrize(
    ("tool", "step", "token"),
    [
        # The plan's inverse finds no room, after the effect.
        ("files_copy", "started", "zq00004"),
        # The first of two receipts finds none.
        ("files_move", "effect done", "zq00005"),
    ],
)
def test_files_are_seen_to_their_end_and_can_be_undone(tool, step, token, machine):
    owner, at = machine.owner, fill(machine.near / token, {"a.md": TEXT, "b.md": "b"})
    before = tree(at)
    change = owner.propose(tool, sources=[f"{at}/a.md", f"{at}/b.md"], destination=f"{at}/new/")
    with machine.filling_at(step, token, change) as said:
        assert machine.names_it(said, machine.data)
    machine.ends(change, "done")
    assert (at / "new/a.md").read_text() == TEXT
    assert owner.undo(change)["status"] == "undone"
    assert tree(at) == before


def test_a_mail_is_filed_once_though_the_index_cannot_note_it(machine):
    owner, post = machine.owner, machine.post
    post.deliver(servers.message("zq00007"), folder="Old")
    change = owner.propose("mail_move", ids=id_of(owner, "zq00007"), folder="Sent")
    with machine.filling_at(0, "zq00007", change) as said:
        assert machine.names_it(said, machine.data)
    machine.ends(change, "done")
    assert (post.subjects("Old"), post.subjects("Sent").count("zq00007")) == ([], 1)
    assert owner.undo(change)["status"] == "undone"


def test_an_event_is_added_once_though_the_copy_cannot_note_it(machine, diary):
    owner = machine.owner
    diary.add_to(owner)
    change = owner.propose("calendar_create", title="zq00008", start="2027-03-01T09:00")
    with machine.filling_at(0, "zq00008", change) as said:
        assert machine.names_it(said, machine.data)
    machine.ends(change, "done")
    assert diary.titles() == ["zq00008"]
    assert owner.undo(change)["status"] == "undone"
    owner.json("remove", "diary")


def test_nothing_is_deleted_that_the_undo_store_has_no_room_for(machine):
    owner, note = machine.owner, fill(machine.near, {"zq00006.md": TEXT}) / "zq00006.md"
    change = owner.propose("files_trash", paths=[str(note)])
    with machine.filling_at("started", "zq00006", change):
        pass
    machine.ends(change, "failed")
    assert machine.names_it(owner.change(change)["outcome"], machine.data)
    assert note.read_text() == TEXT


def test_a_job_that_finds_no_room_goes_on_once_there_is(machine):
    owner, filled = machine.owner, threading.Event()
    machine.model.play(lambda _: filled.wait(60) and "Lost.", "Kept.")
    job = owner.api.post("jobs", goal="Think")["job"]
    events = owner.api.events(job=job)
    eventually(lambda: machine.model.requests)
    with machine.full(machine.data):
        filled.set()
        assert "is full" in next(event for event in events if event["type"] == "output")["text"]
    events.close()
    assert owner.job(job)["answer"] == "Kept."


def test_a_daemon_that_cannot_start_names_the_full_disk(built):
    owner = built.owner
    change = owner.propose("files_write", path=f"{built.near}/a.md", text="a")
    ondemand.stop(owner.home)
    with built.full(built.data):
        assert built.names_it(owner.fails("approvals"), built.data)
    assert owner.json("reject", change)["status"] == "rejected"


def test_indexes_survive_a_restart_on_a_full_disk_and_catch_up(machine):
    owner = machine.owner
    machine.post.deliver(servers.message("Before"))
    owner.api.post("sync")
    indexes = machine.inside(machine.data / "servers/mail")
    before = {file.name: file.stat().st_ino for file in indexes.glob("*.index")}
    server = owner.server("mail")
    server.suspend()
    for shared in indexes.glob("*-shm"):
        shared.unlink()
    with machine.full(machine.data):
        server.kill()
        machine.post.deliver(servers.message("During"))
        fill(machine.near, {"a.md": "written meanwhile"})
        assert machine.names_it(owner.fails("sync"), machine.data)
    owner.api.post("sync")
    assert {file.name: file.stat().st_ino for file in indexes.glob("*.index")} == before != {}
    assert owner.read("mail_search", folder="INBOX")["total"] == 2
    assert len(owner.read("files_search", query="meanwhile")["hits"]) == 1
