"""A marker lies in each kind of local-only source. No tool shows it to a remote model."""

import json
import mailbox
from types import SimpleNamespace

import pytest

from tests.support import diaries, servers
from tests.support.diaries import event, ics
from tests.support.folders import fill
from tests.support.owner import Owner, eventually
from tests.support.scripted import Reply, Scripted, call
from tests.support.servers import ADDRESS, message

MARKER = "quokka"
KIM = "Kim Quokka <kim@quokka.test>"
DAY = "2027-03-01"
GUEST = "ATTENDEE;CN=Kim Quokka:mailto:kim@quokka.test"


def add(owner, name, local_only=True, **source):
    flags = {flag: source.pop(flag) for flag in ("write", "shell") if flag in source}
    source = {"kind": "folder", "local_only": local_only, **source}
    owner.api.post("sources", name=str(name), source=source, **flags)


def add_maildir(owner, name, path, local_only, *mails):
    box = mailbox.Maildir(path)
    for mail in mails:
        box.add(mail)
    add(owner, name, local_only, kind="mail", address=ADDRESS, user="sam", maildir=str(path))


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    servers.program("bwrap")
    root = tmp_path_factory.mktemp("private")
    with (
        servers.maildir() as post,
        diaries.radicale(root / "dav") as diary,
        Scripted() as model,
        Owner(root) as owner,
    ):
        secret = f"lease {MARKER}\n"
        week = ics(
            event(f"Lease {MARKER}", "20270301T090000", GUEST),
            event(f"Lease {MARKER} task", kind="VTODO", lasts=None),
            head=f"X-WR-CALNAME:{MARKER}",
        )
        fill(
            owner.root,
            {
                "docs/lease.txt": "lease in the open\n",
                "docs/week.ics": week,
                "docs/deep/inner/lease.txt": secret,
                f"docs/deep/inner/{MARKER}/lease.txt": secret,
                "docs/deep/inner/also.ics": week,
                "docs/bin/tool": secret,
                f"{MARKER}-apart/lease.txt": secret,
                f"{MARKER}-apart/part/lease.txt": secret,
            },
        )
        docs, inner = owner.root / "docs", owner.root / "docs/deep/inner"
        (inner / "latest").symlink_to(owner.root / f"{MARKER}-apart")
        (inner / "near").symlink_to(MARKER)
        (docs / "link").symlink_to(inner / "near")
        add(owner, docs, False, write=True, shell=True)
        add(owner, inner, write=True, shell=True)
        add(owner, owner.root / f"{MARKER}-apart", write=True, shell=True)
        add(owner, docs / "bin", kind="tools")
        add(owner, f"{MARKER}-job", kind="command", command=f"echo {MARKER}", cwd=str(docs))
        add(owner, "inside", False, kind="command", command="cat lease.txt", cwd=str(inner))
        add(owner, f"{MARKER}-week", kind="calendar", ics=str(docs / "week.ics"))
        add(owner, "also", False, kind="calendar", ics=str(inner / "also.ics"))
        private = message(f"Lease {MARKER}", f"{MARKER}?", KIM, {"a.txt": secret.encode()})
        add_maildir(owner, f"{MARKER}-box", docs / "Mail", True, private)
        add_maildir(owner, "boxed", inner / "Mail", False, private)
        post.deliver(message("Lease", files={"a.txt": b"open"}))
        post.add_to(owner)
        diary.put(event("Lease talk", "20270301T150000"))
        diary.add_to(owner)
        for server in ("files", "shell"):
            scopes = [str(inner / MARKER), f"{owner.root}/{MARKER}-apart/part"]
            owner.api.post("grants", client="assistant", server=server, scopes=scopes, also=True)
        owner.api.post("memory", text=f"The lease is {MARKER}", local_only=True)
        owner.add_model(model, "near", "--context", 1_000_000)
        owner.add_model(model, "far", "--remote", "--context", 1_000_000)
        reads = call("files_read", path=str(inner / "lease.txt"))
        model.play(reads, call("schedule_remind", text=secret.strip(), when="daily at 8"), "Set.")
        reminding = owner.api.post("jobs", goal="Remind me.", model="near")["job"]
        (change,) = eventually(lambda: owner.api.get("approvals"))
        owner.api.post("changes", change["change"], "approve")
        assert owner.job(reminding)["status"] == "succeeded"
        yield SimpleNamespace(owner=owner, model=model, docs=docs, inner=inner)


def cases(scene):
    """For every tool, the arguments with which it might tell of a local-only source."""
    owner, docs, inner = scene.owner, scene.docs, scene.inner
    mails = [hit["id"] for hit in owner.read("mail_search", query="lease")["hits"]]
    events = [each["id"] for each in diaries.listed(owner)]
    todos = [each["id"] for each in owner.read("calendar_todos")["todos"]]
    assert (len(mails), len(events), len(todos)) == (3, 3, 2)
    (letter,) = (docs / "Mail/new").iterdir()
    ways = [inner / "lease.txt", letter, "week.ics", "bin/tool", "link", "link/lease.txt"]
    ways = [*map(str, ways), f"{inner}/latest/lease.txt", "part/lease.txt", "/nowhere"]
    kim = {"subject": "s", "body": "b"}

    def each(name, values, **more):
        return [{name: value, **more} for value in values]

    look = f"grep -ri lease . {owner.root}/*apart; ls -RL .; cat bin/tool; echo $PATH"
    return {
        "files_list": [{}, {"pattern": "*"}, *each("path", ["deep", "link", str(inner)])],
        "files_search": [{"query": "lease", "limit": 1}, {"query": "lease kim"}],
        "files_grep": [{"pattern": "ease"}, {"pattern": "ease", "path": "Mail"}],
        "files_read": each("path", [*ways, "lease"]),
        "files_write": each("path", [*ways, "new.txt"], text="x"),
        "files_append": each("path", ways, text="x"),
        "files_edit": each("path", ways, old="leese", new="x"),
        "files_patch": each("path", ways, patch="@@ -1 +1 @@\n-leese\n+x\n"),
        "files_mkdir": each("path", ["link/x", f"{inner}/near"]),
        "files_copy": each("sources", ["deep", "deep/**/*.txt", "week.ics"], destination="copy/"),
        "files_move": each("sources", ["deep", "Mail", "deep/*/*"], destination="moved/"),
        "files_rename": each("sources", ["deep/**/*", "*.ics"], to="x{name}"),
        "files_trash": each("paths", ["deep", "deep/**/*"]),
        "shell_run": [
            *each("command", [look, "rm -r deep", "mv Mail Post", "cp -rL deep copied"]),
            {"command": look, "network": True},
            *each("cwd", ["link", "/nowhere"], command="ls"),
        ],
        "shell_python": [{"code": "import os; print(list(os.walk('.', followlinks=True)))"}],
        "shell_named": each("name", ["", "inside", "nothing"]),
        "mail_search": [{}, {"query": "lease"}, {"account": "x"}, {"folder": "x"}],
        **{f"mail_{name}": [{}] for name in ("senders", "contacts", "folders", "voice")},
        "mail_waiting": [{"since": "2020-01-01"}],
        **{f"mail_{name}": each("id", mails) for name in ("read", "thread", "read_attachment")},
        "mail_save_attachment": [
            *each("id", mails, path="saved/"),
            *each("id", mails, path="/nowhere/"),
        ],
        "mail_send": [{"to": "Kim", **kim}, *each("attachments", ways, to=ADDRESS, **kim)],
        "mail_draft": [{"to": "Kim", **kim}, *each("reply_to", mails, body="b")],
        "mail_reply": each("id", mails, body="b"),
        "mail_forward": each("id", mails, to=ADDRESS),
        "mail_create_folder": [{"name": "New"}],
        "mail_move": each("ids", mails, folder="x"),
        **{
            f"mail_{name}": each("ids", mails)
            for name in ("mark_read", "flag", "unsubscribe", "archive", "trash")
        },
        "calendar_calendars": [{}],
        "calendar_list": [{"start": DAY}, {"start": DAY, "calendar": "x"}],
        "calendar_search": [{"query": "lease"}, {"attendee": "kim"}],
        "calendar_free": [{"start": DAY}],
        "calendar_todos": [{}],
        "calendar_read": each("id", events),
        "calendar_create": each("attendees", [[], "Kim"], title="t", start=f"{DAY} 09:00"),
        "calendar_update": each("id", events, start=f"{DAY} 09:00"),
        "calendar_respond": each("id", events, answer="yes"),
        "calendar_respond_to_mail": each("id", mails, answer="yes"),
        "calendar_import": each("path", ["week.ics", f"{inner}/also.ics"]),
        "calendar_add_todo": [{"title": "t"}, {"title": "t", "calendar": "x"}],
        "calendar_complete_todo": each("id", todos),
        "calendar_delete": each("id", events),
        "calculate": [{"expression": "1 + 1"}],
        "memory_search": [{"query": "lease"}],
        "memory_save": [{"text": "The lease"}],
        "memory_forget": [{"what": "lease"}],
        "schedule_remind": [{"text": "The lease", "when": "daily at 8"}],
        "schedule_list": [{}],
        "schedule_cancel": each("what", ["lease", "nothing"]),
    }


def run(scene, name, calls, approving=False):
    """A job of these calls. Gives it, and every request that the model got."""
    owner = scene.owner
    turns = [Reply(calls=calls[start : start + 100]) for start in range(0, len(calls), 100)]
    scene.model.play(*turns, "Done.")
    id = owner.api.post("jobs", goal="Look.", model=name)["job"]

    def ended():
        job = owner.job(id, "waiting_human")
        for change in owner.api.get("approvals"):
            # The output of a command reaches the model only after a yes.
            answer = "approve" if approving and change["tool"].startswith("shell") else "reject"
            owner.api.post("changes", change["change"], answer)
        return job["status"] != "waiting_human" and job

    job = eventually(ended, 120)
    assert job["status"] == "succeeded", job["answer"]
    return job, json.dumps(scene.model.requests).lower()


def may_go_remote(scene, job):
    scene.model.play("Fine.")
    followed = scene.owner.ask("And now?", model="far", follows=job["job"])
    assert bool(scene.model.requests) == (followed["status"] == "succeeded")
    return bool(scene.model.requests)


def test_no_tool_shows_a_remote_model_the_marker(scene):
    known = cases(scene)
    assert {tool["name"] for tool in scene.owner.api.get("tools")} == set(known)
    calls = [(tool, arguments) for tool, some in known.items() for arguments in some]
    job, sent = run(scene, "far", calls, approving=True)
    results = [each for each in job["events"] if each["type"] == "tool_result"]
    assert len(results) == len(calls)
    assert [each for each in results if "Call it as" in each["words"]] == []
    assert [each["words"] for each in results if MARKER in json.dumps(each["words"]).lower()] == []
    assert ("lease in the open" in sent, MARKER in sent) == (True, False)
    searches = [each for each in results if each["tool"].endswith("_search") and "result" in each]
    assert {each["result"].get("total", 1) for each in searches if "mail" in each["tool"]} == {1}
    assert "More files" not in str(searches)
    assert may_go_remote(scene, job)


def test_whatever_shows_a_local_model_the_marker_cites_a_local_only_source(scene):
    owner, docs, inner = scene.owner, scene.docs, scene.inner
    calls = [(tool, arguments) for tool, some in cases(scene).items() for arguments in some]
    job, _ = run(scene, "near", calls)
    private = (
        MARKER,
        "boxed",
        "also",
        "inside",
        "memory:facts",
        str(inner),
        *(f"{docs}/{n}" for n in ("Mail", "week", "bin")),
    )
    shown = [
        each
        for each in job["events"]
        if each["type"] == "tool_result"
        and "change" not in each
        and MARKER in json.dumps(each).lower()
    ]
    assert len({each["tool"] for each in shown}) > 20
    unmarked = [e for e in shown if not any(name in str(e["sources"]) for name in private)]
    assert [(each["tool"], each["words"]) for each in unmarked] == []
    assert not may_go_remote(scene, job)
    assert owner.api.get("approvals") == []


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("files_read", {"path": "week.ics"}),
        ("files_grep", {"pattern": "Subject", "path": "Mail"}),
        ("files_read", {"path": "bin/tool"}),
        ("files_read", {"path": "deep/inner/lease.txt"}),
        ("files_edit", {"path": "deep/inner/lease.txt", "old": "leese", "new": "x"}),
        ("shell_run", {"command": "cat week.ics"}),
        ("mail_search", {"account": "boxed"}),
        ("calendar_list", {"start": DAY, "calendar": "also"}),
    ],
)
def test_reading_it_through_another_source_keeps_the_conversation_local(scene, tool, arguments):
    for server in ("files", "shell"):
        scopes = [str(scene.docs)]
        scene.owner.api.post("grants", client="assistant", server=server, scopes=scopes, write=True)
    job, _ = run(scene, "near", [(tool, arguments)])
    assert not may_go_remote(scene, job)


def test_reading_only_what_is_open_does_not(scene):
    job, _ = run(scene, "near", [("files_read", {"path": f"{scene.docs}/lease.txt"})])
    assert may_go_remote(scene, job)


def test_a_local_only_file_cannot_be_moved_out_from_under_its_mark(scene):
    for name in ("week.ics", "Mail"):
        moving = {"sources": [f"{scene.docs}/{name}"], "destination": "elsewhere"}
        assert scene.owner.refused("files_move", **moving)["code"] == "denied"


def test_with_no_sandbox_a_remote_model_runs_no_command(owner, model):
    owner.env["PATH"] = str(owner.root)
    owner.api.post("shell", without_sandbox=True)
    fill(owner.root, {"open/a": "", "shut/a": MARKER})
    add(owner, owner.root / "open", False, shell=True)
    add(owner, owner.root / "shut")
    owner.add_model(model, "far", "--remote")
    calls = [("shell_run", {"command": "cat ../shut/a"})]
    _, sent = run(SimpleNamespace(owner=owner, model=model), "far", calls, approving=True)
    assert ("no sandbox to keep" in sent, MARKER in sent) == (True, False)
