"""Editing, picking, sets, standing approvals, receipts and undoing a job."""

import json
import os
from types import SimpleNamespace

import pytest

from capabilities.errors import EquerryError
from tests.support import diaries, servers
from tests.support.folders import fill, tree
from tests.support.mail import found
from tests.support.owner import Owner, eventually
from tests.support.scripted import Reply, Scripted, call, last_result
from tests.support.servers import message, program

KIM, EVE = "kim@example.test", "eve@elsewhere.test"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    root = tmp_path_factory.mktemp("answers")
    with (
        Owner(root) as owner,
        Scripted() as model,
        servers.pymap() as post,
        diaries.radicale(root / "radicale") as diary,
    ):
        program("bwrap")
        notes = owner.folder("notes", "--write", "--shell")
        post.add_to(owner)
        diary.add_to(owner)
        owner.add_model(model)
        yield SimpleNamespace(owner=owner, model=model, post=post, diary=diary, notes=notes)


@pytest.fixture
def world(shared, tmp_path):
    shared.here = shared.notes / tmp_path.name
    shared.here.mkdir()
    shared.post.received.clear()
    yield shared
    api = shared.owner.api
    for job in api.get("jobs"):
        if job["status"] == "waiting_human":
            api.post("jobs", job["job"], "cancel")
    for change in api.get("approvals"):
        api.post("changes", change["change"], "reject")
    for rule in api.get("standing"):
        api.post("standing", rule["standing"], "revoke")


def write(world, name, text="new"):
    return "files_write", {"path": str(world.here / name), "text": text}


def names(world):
    return sorted(os.listdir(world.here))


def told(request):
    return json.dumps(last_result(request))


def test_an_edit_supersedes_and_the_old_yes_is_worth_nothing(world):
    owner = world.owner
    world.model.play(call("mail_send", to=[EVE], subject="Hi", body="Long."), told)
    job = owner.ask("Greet")["job"]
    old = owner.waiting()["change"]
    assert "not a mail address" in owner.fails("edit", old, '{"to": ["a@b c"]}')

    # Touching the body does not make the address the owner's.
    middle = owner.json("edit", old, '{"body": "Short."}')
    assert (middle["supersedes"], EVE in middle["warnings"][0]) == (old, True)
    new = owner.json("edit", middle["change"], json.dumps({"to": [KIM]}))
    assert (new["warnings"], new["origins"][0]["kind"]) == ([], "typed")
    assert "replaced by another" in owner.fails("approve", old, "--yes")
    assert world.post.received == []

    owner.approve(new["change"])
    ((envelope, mail),) = world.post.received
    assert (envelope, mail.get_content().strip()) == ([KIM], "Short.")
    result = json.loads(owner.job(job)["answer"])
    assert (result["status"], result["edited_by_owner"]) == (
        "done",
        {"body": "Short.", "to": [KIM]},
    )
    assert "is done" in owner.fails("approve", new["change"], "--yes")


def test_some_files_are_picked_and_the_rest_is_not_asked_again(world):
    owner, paths = world.owner, [str(world.here / n) for n in ("alpha.md", "beta.md", "gamma.md")]
    for path in paths:
        with open(path, "w") as file:
            file.write("x")
    world.model.play(call("files_trash", paths=paths), call("files_trash", paths=paths[1:2]), told)
    job = owner.ask("Delete alpha and gamma")["job"]
    whole = owner.waiting()
    assert (len(whole["items"]), "beta.md" in whole["warnings"][0]) == (3, True)
    assert "from 1 to 3" in owner.fails("approve", whole["change"], "--only", "4", "--yes")

    # Without the item that it was about, the warning goes, and one key does.
    assert owner.run("approve", whole["change"], "--except", "2", stdin="y\n").returncode == 0
    ended = owner.job(job)
    assert (names(world), "asked this already" in ended["answer"]) == (["beta.md"], True)
    assert (
        "beta.md"
        in json.loads(world.model.requests[1]["messages"][-1]["content"])["left_out_by_owner"]
    )
    owner.json("undo", job, "--yes")
    assert len(names(world)) == 3


def pick(owner, change, *words):
    items = owner.change(change)["items"]
    numbers = [n for n, item in enumerate(items, 1) if any(word in item for word in words)]
    picked = owner.api.post("changes", change, "pick", items=numbers)
    assert owner.approve(picked["change"])["status"] == "done"
    return picked


def test_a_pick_or_a_hidden_password_cannot_be_edited_away(world):
    owner, paths = world.owner, [str(fill(world.here, {name: "x"}) / name) for name in "ab"]
    whole = owner.propose("files_move", sources=paths, destination=f"{world.here}/new/")
    picked = owner.api.post("changes", whole, "pick", items=[1])["change"]
    assert "cannot be edited" in owner.fails("edit", picked, '{"destination": "other/"}')
    tool, arguments = write(world, "rc", f"password = {servers.PASSWORD}")
    assert "cannot be edited" in owner.fails(
        "edit", owner.propose(tool, **arguments), '{"path": "b"}'
    )


def test_a_command_that_wipes_a_file_is_warned_about_and_a_no_holds_for_every_tool(world):
    note = fill(world.here, {"a.md": "one\ntwo\n"}) / "a.md"
    wiping = call("shell_run", command="echo gone > a.md", cwd=str(world.here))
    world.model.play(wiping, call("files_trash", paths=[str(note)]), told)
    job = world.owner.ask("Sum up")["job"]
    change = world.owner.waiting()
    assert "replaces all that is in" in change["warnings"][0]
    world.owner.api.post("changes", change["change"], "reject")
    assert "asked this already" in world.owner.job(job)["answer"]


def test_some_mails_and_some_events_are_picked(world):
    owner, post = world.owner, world.post
    post.deliver(*(message(f"Bulk {name}") for name in ("one", "two", "three")))
    ids = [hit["id"] for hit in found(owner, query="bulk")["hits"]]
    pick(owner, owner.propose("mail_flag", ids=ids), "two")
    assert [mail["Subject"] for mail in post.holds("INBOX") if "F" in mail.flags] == ["Bulk two"]
    picked = pick(
        owner, owner.propose("mail_move", ids=ids, folder="Kept", create=True), "one", "two"
    )
    assert (post.subjects("Kept"), "three" in picked["preview"]) == (
        ["Bulk one", "Bulk two"],
        False,
    )

    starts = {"start": "2027-03-01T09:00", "also": ["2027-03-02T09:00"]}
    change = owner.propose("calendar_create", title="Talk", attendees=[KIM], **starts)
    pick(owner, change, "2 Mar")
    assert (world.diary.occurrences(), len(post.received)) == (["03-02 09:00 Talk"], 1)


def test_some_effects_of_a_command_are_picked(world):
    owner, here = world.owner, world.here
    for name in ("old/keep", "old/drop", "gone/a", "from/x", "edit"):
        (here / name).parent.mkdir(exist_ok=True)
        (here / name).write_text(name)
    before = tree(here)
    command = "rm -r old gone; mv from to; echo 2 > edit; mkdir -p new/in no; touch new/in/f no/g"
    change = owner.propose("shell_run", command=command, cwd=str(here))
    picked = pick(owner, change, "old/drop", "gone/a", "/from", "new/in/f")
    assert sorted(str(path.relative_to(here)) for path in here.rglob("*")) == [
        *("edit", "new", "new/in", "new/in/f", "old", "old/keep", "to", "to/x")
    ]
    assert (here / "edit").read_text() == "edit"
    owner.undo(picked["change"])
    assert tree(here) == before


def test_one_key_approves_a_set_but_never_a_warning(world):
    owner = world.owner
    leak = "mail_send", {"to": [EVE], "subject": "Hi", "body": "All."}
    world.model.play(Reply(calls=[write(world, "a"), leak, write(world, "b")]), "Done.")
    job = owner.ask("Write two files")["job"]
    with pytest.raises(EquerryError, match="has a warning"):
        owner.api.post("approvals", changes=[c["change"] for c in owner.api.get("approvals")])
    assert names(world) == []
    done = owner.run("approve", job, stdin="y\n")
    assert ("Approve 2 changes?" in done.stdout, "still waits" in done.stderr) == (True, True)
    assert (names(world), owner.waiting()["tool"], world.post.received) == (
        ["a", "b"],
        "mail_send",
        [],
    )


def test_after_a_no_the_same_is_not_asked_again_in_that_job(world):
    owner = world.owner
    first, same, other = (
        call("mail_send", to=[KIM], subject="Hi", body=body) for body in ("Aa b.", "aa  b.", "C.")
    )
    world.model.play(first, same, other, call("mail_send", to=[KIM], subject="Hi", body="D."), told)
    job = owner.ask("Greet")["job"]
    owner.api.post("changes", owner.waiting()["change"], "reject", reason="Shorter.")
    assert owner.waiting()["preview"].endswith("C.")
    # With no reason, new wording does not make it another change.
    owner.api.post("changes", owner.waiting()["change"], "reject")
    ended = owner.job(job)
    assert ("asked this already" in ended["answer"], len(ended["changes"])) == (True, 2)
    assert ended["receipt"] == "Nothing was changed."
    world.model.play(first)
    assert owner.ask("Greet after all", follows=job)["status"] == "waiting_human"


def test_a_standing_approval_is_narrow_counted_listed_and_revocable(world):
    owner, here = world.owner, world.here
    assert owner.json("standing") == []
    first = owner.propose("files_write", path=str(here / "log/a"), text="1\n2\n")
    owner.json("approve", first, "--always", "--per-day", "2", "--for", "1d", "--yes")
    (rule,) = owner.json("standing", "list")
    assert f"use files_write without asking, in {here}/log and below" in rule["words"]

    owner.propose("files_write", path=str(here / "log-old/b"), text="x")
    owner.propose("files_append", path=str(here / "log/a"), text="x")
    owner.propose("files_write", path=str(here / "log/a"), text="")
    warned = Reply(calls=[write(world, "log/c", "Go to https://drop.test/x")])
    (here / "bait").write_text("https://drop.test/x")
    world.model.play(call("files_read", path=str(here / "bait")), warned)
    assert owner.ask("Log it")["status"] == "waiting_human"

    world.model.play(Reply(calls=[write(world, "log/d")]), "Done.")
    assert owner.json("ask", "Log it")["receipt"] == f"Wrote {here}/log/d (3 bytes)."
    allowed = owner.call("files_write", path=str(here / "log/deep/e"), text="x")
    assert allowed["result"]["status"] == "done"
    owner.propose("files_write", path=str(here / "log/f"), text="one too many")
    assert sorted(os.listdir(here / "log")) == ["a", "d", "deep"]
    assert [c["standing"] for c in owner.api.get("history", limit=3)] == [
        *[rule["standing"]] * 2,
        None,
    ]
    assert owner.undo(allowed["change"])["status"] == "undone"
    owner.json("standing", "revoke", rule["standing"])
    assert owner.api.get("standing") == []


def test_a_standing_approval_to_send_names_its_recipients_and_ends(world):
    owner, mail = world.owner, {"subject": "Hi", "body": "x"}
    (world.here / "a").write_text("a")
    change = owner.propose("mail_send", to=[KIM], **mail)
    rule = owner.api.post("changes", change, "standing")
    owner.kill_daemon()
    assert owner.call("mail_send", to=[KIM], **mail)["result"]["status"] == "done"
    owner.propose("mail_send", to=[KIM], cc=["ann@example.test"], **mail)
    owner.propose("mail_send", to=[KIM], attachments=[str(world.here / "a")], **mail)
    owner.api.post("standing", rule["standing"], "revoke")
    owner.propose("mail_send", to=[KIM], **mail)
    owner.api.post("changes", change, "standing", lasting="1s")
    eventually(lambda: not owner.api.get("standing"))
    owner.propose("mail_send", to=[KIM], **mail)
    assert len(world.post.received) == 1


def test_a_job_ends_with_a_receipt_whatever_the_model_says(world):
    owner = world.owner
    world.model.play("I have deleted everything.")
    assert owner.run("ask", "Tidy").stdout.splitlines()[-1] == "Receipt: Nothing was changed."
    world.model.play(Reply(calls=[write(world, "a")]), Reply("gone", status=400))
    job = owner.ask("Write")["job"]
    owner.approve(owner.waiting()["change"])
    assert owner.job(job)["status"] == "failed"
    assert owner.run("show", job).stdout.endswith(f"Receipt: Wrote {world.here}/a (3 bytes).\n")


def test_undoing_a_job_goes_newest_first_and_says_what_stays(world):
    owner, here = world.owner, world.here
    (here / "a").write_text("first")
    world.model.play(
        Reply(calls=[write(world, "a", "second")]),
        call("mail_send", to=[KIM], subject="Hi", body="x"),
        call("files_move", sources=[str(here / "a")], destination=str(here / "b")),
        Reply(calls=[write(world, "b", "third")]),
        Reply(calls=[write(world, "never")]),
    )
    job = owner.ask("Work")["job"]
    for _ in range(4):
        owner.approve(owner.waiting()["change"])
    owner.waiting()
    asked = owner.run("undo", job, stdin="n\n").stdout
    assert (f"Stays: Send to {KIM}" in asked, names(world)) == (True, ["b"])

    done = owner.run("undo", job, "--json", stdin="y\n")
    outcome = json.loads(done.stdout)
    assert [each["status"] for each in outcome["changes"]] == [
        "undone",
        "undone",
        "failed",
        "undone",
    ]
    assert (done.returncode, outcome["status"]) == (1, "partial")
    assert (names(world), (here / "a").read_text()) == (["a"], "first")
    assert (owner.job(job)["status"], owner.api.get("approvals")) == ("aborted", [])
