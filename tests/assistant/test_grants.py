"""Grants by subfolder, mail folder and calendar: giving, narrowing, expiring and revoking them."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from capabilities.errors import EquerryError
from capabilities.grants import Grant
from tests.support import diaries, servers
from tests.support.diaries import event, ics
from tests.support.folders import fill
from tests.support.gmail import TRASH, Gmail
from tests.support.mail import id_of, undo
from tests.support.owner import Owner, eventually
from tests.support.servers import ADDRESS, message
from vault import Vault

HIDDEN = "zebra"
ZED = "Zed Zebra <zed@zebra.test>"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("grants")
    servers.program("bwrap")
    with servers.pymap() as post, diaries.radicale(root / "dav") as diary, Owner(root) as owner:
        files = {"open/plan.txt": "lease plan", "shut/zebra.txt": "lease zebra", ".ssh/key": "k"}
        docs = fill(owner.root / "docs", files)
        owner.folder("docs", "--write", "--shell")
        post.deliver(message("Lease", "Is the lease signed?", Message_ID="<one@example.test>"))
        post.deliver(
            message(
                "Re: Lease zebra",
                "A zebra?",
                ZED,
                {"z.txt": b"zebra"},
                References="<one@example.test>",
            ),
            folder="Zebras",
        )
        post.deliver(message("Zebra note", sender=ADDRESS, To=ZED), folder="Sent")
        post.deliver(folder="Work")
        post.add_to(owner)
        diary.work = diary.principal.make_calendar(name="Zebra club")
        diary.put(event("Dentist"))
        guest = "ATTENDEE;CN=Zed:mailto:zed@zebra.test"
        diary.put(event("Zebra ride", "20270301T140000", guest, uid="ride"), calendar=diary.work)
        diary.put(event("Feed the zebra", kind="VTODO", lasts=None), calendar=diary.work)
        diary.add_to(owner)
        yield SimpleNamespace(owner=owner, docs=docs, post=post, diary=diary)


@pytest.fixture
def scene(built):
    yield built
    grant(built.owner, "all", write=True)
    for change in built.owner.api.get("approvals"):
        built.owner.api.post("changes", change["change"], "reject")
    for client in {each["client"] for each in built.owner.api.get("grants")} - {"assistant"}:
        built.owner.api.post("revoke", client=client)


def grant(owner, server, *scopes, client="assistant", **more):
    return owner.api.post(
        "grants", client=client, server=server, scopes=[*map(str, scopes)], **more
    )


def held(owner, client="assistant", server=None):
    return [
        (each["scope"], each["access"])
        for each in owner.api.get("grants")
        if each["client"] == client and server in (None, each["server"])
    ]


def told(owner, tool, **arguments):
    """All that a caller learns, less any change's id."""
    return json.dumps({**owner.call(tool, **arguments), "change": None}).lower()


def delivered(scene, subject, *folders):
    raw = message(subject)
    for folder in folders:
        scene.post.deliver(raw, folder=folder)
    return id_of(scene.owner, subject)


def test_a_smaller_scope_narrows_and_says_so(scene):
    owner = scene.owner
    said = owner.run("grant", "assistant", "mail", "--scope", "post/INBOX", "--for", "1h").stdout
    assert "assistant may read post/INBOX until 20" in said
    assert "replaces its grant to read and ask to change all of post" in said
    (row,) = (each for each in owner.json("grants") if each["server"] == "mail")
    left = datetime.fromisoformat(row["until"]) - datetime.now(UTC)
    assert (row["scope"], row["access"], left.days) == ("post/INBOX", "read", 0)
    assert owner.refused("mail_send", to=[ADDRESS], subject="s", body="b")["code"] == "denied"
    grant(owner, "mail", "work")
    assert held(owner, server="mail") == [("post/INBOX", "read"), ("post/Work", "read")]
    assert "no longer read post/Work" in owner.run("revoke", "assistant", "--scope", "Work").stdout
    assert held(owner, server="mail") == [("post/INBOX", "read")]


def test_no_mail_tool_sees_past_a_folder_grant(scene):
    owner = scene.owner
    secret = owner.read("mail_search", folder="Zebras")["hits"][0]["id"]
    selection = owner.read("mail_search", query="lease")["selection"]
    grant(owner, "mail", "post/INBOX", write=True)
    found = owner.read("mail_search", query="lease")
    assert (found["total"], owner.read("mail_search", query=HIDDEN)["total"]) == (1, 0)
    lease = found["hits"][0]["id"]
    assert owner.read("mail_thread", id=lease)["total"] == 1
    assert [each["name"] for each in owner.read("mail_folders")["folders"]] == ["INBOX"]
    for tool, arguments in [
        ("mail_search", {}),
        ("mail_search", {"sender": "zed"}),
        ("mail_search", {"folder": "Sent"}),
        ("mail_search", {"folder": "nowhere"}),
        ("mail_senders", {}),
        ("mail_contacts", {}),
        ("mail_voice", {"to": "Zed"}),
        ("mail_waiting", {"since": "2020-01-01"}),
        ("mail_send", {"to": ["Zed"], "subject": "s", "body": "b"}),
        ("mail_move", {"ids": [lease], "folder": "nowhere"}),
    ]:
        assert HIDDEN not in told(owner, tool, **arguments), tool
    for tool, arguments in [
        ("mail_read", {"id": secret}),
        ("mail_thread", {"id": secret}),
        ("mail_read_attachment", {"id": secret}),
        ("mail_save_attachment", {"id": secret, "path": str(scene.docs)}),
        ("mail_reply", {"id": secret, "body": "b"}),
        ("mail_forward", {"id": secret, "to": [ADDRESS]}),
        ("mail_trash", {"ids": [secret]}),
        ("mail_unsubscribe", {"ids": [secret]}),
        ("calendar_respond_to_mail", {"id": secret, "answer": "yes"}),
    ]:
        assert "No mail has the id" in owner.refused(tool, **arguments)["message"], tool
    preview = owner.change(owner.propose("mail_flag", ids=[selection]))["preview"]
    assert ("“Lease”" in preview, HIDDEN in preview) == (True, False)
    grant(owner, "mail", "Zebras")
    assert owner.read("mail_read_attachment", id=secret)["text"] == HIDDEN


def test_mail_changes_are_held_to_the_granted_folders(scene):
    owner, post = scene.owner, scene.post
    twice, worked = delivered(scene, "Twice", "INBOX", "Zebras"), delivered(scene, "Rota", "Work")
    grant(owner, "mail", "INBOX", write=True)
    grant(owner, "mail", "Work")
    for tool, arguments in [
        ("mail_move", {"ids": [twice], "folder": "Work"}),
        ("mail_move", {"ids": [twice], "folder": "Sent"}),
        ("mail_move", {"ids": [twice], "folder": "New", "create": True}),
        ("mail_create_folder", {"name": "Zebras"}),
        ("mail_flag", {"ids": [worked]}),
        ("mail_trash", {"ids": [worked]}),
        ("mail_reply", {"id": worked, "body": "b"}),
    ]:
        assert owner.refused(tool, **arguments)["code"] == "denied", tool

    def flags(folder):
        return [mail.flags for mail in post.holds(folder) if mail["Subject"] == "Twice"]

    owner.do("mail_flag", ids=[twice])
    assert (flags("INBOX"), flags("Zebras")) == (["F"], [""])
    trashed = owner.do("mail_trash", ids=[twice])
    assert (flags("INBOX"), flags("Trash"), flags("Zebras")) == ([], ["F"], [""])
    assert owner.refused("mail_read", id=twice)["code"] == "not_found"
    undo(owner, trashed)
    assert (flags("INBOX"), flags("Trash")) == (["F"], [])
    owner.do("mail_draft", body="b", reply_to=twice)
    owner.do("mail_reply", id=twice, body="b")
    assert (post.subjects("Drafts"), post.received[-1][0]) == (["Re: Twice"], ["kim@example.test"])


def test_an_undo_takes_no_mail_out_of_a_folder_that_is_no_longer_granted(scene):
    moved = scene.owner.do("mail_move", ids=[delivered(scene, "Filed", "INBOX")], folder="Work")
    grant(scene.owner, "mail", "INBOX", write=True)
    assert scene.owner.undo(moved["change"])["status"] == "failed"
    assert "Filed" in scene.post.subjects("Work")


def test_labels_that_are_not_granted_stay_on(scene):
    owner = scene.owner
    with Gmail() as gmail:
        stored = gmail.store(message("Labelled"), "INBOX", "Zebra")
        plain = gmail.store(message("Plain"), "INBOX")
        gmail.add_to(owner, "gmail")
        labelled, bare = id_of(owner, "labelled"), id_of(owner, "plain")
        with pytest.raises(EquerryError, match="post/INBOX, gmail/INBOX"):
            grant(owner, "mail", "INBOX")
        assert (
            "may still read and ask" in grant(owner, "mail", "gmail/inbox", write=True)["notes"][2]
        )
        assert owner.read("mail_read", id=labelled)["folders"] == ["INBOX"]
        assert owner.refused("mail_trash", ids=[labelled])["code"] == "denied"
        archived = owner.do("mail_archive", ids=[labelled])
        owner.do("mail_trash", ids=[bare])
        assert (stored.labels, plain.labels) == ({"Zebra"}, {TRASH})
        undo(owner, archived)
        assert stored.labels == {"INBOX", "Zebra"}
        owner.api.post("remove", names=["gmail"])


def test_no_calendar_tool_sees_past_a_calendar_grant(scene):
    owner, diary = scene.owner, scene.diary
    ride = owner.read("calendar_search", query="ride")["events"][0]["id"]
    grant(owner, "calendar", "diary/home", write=True)
    assert [each["title"] for each in diaries.listed(owner)] == ["Dentist"]
    for tool, arguments in [
        ("calendar_calendars", {}),
        ("calendar_todos", {}),
        ("calendar_search", {"attendee": "zed"}),
        ("calendar_list", {"start": "2027-03-01", "calendar": "nowhere"}),
        ("calendar_create", {"title": "t", "start": "2027-03-02 10:00", "attendees": ["Zed"]}),
    ]:
        assert HIDDEN not in told(owner, tool, **arguments), tool
    (slot,) = owner.read("calendar_free", start="2027-03-01", hours="13:00-16:00")["slots"]
    assert (slot["start"][11:16], slot["end"][11:16]) == ("13:00", "16:00")
    for tool in ("calendar_read", "calendar_delete"):
        assert owner.refused(tool, id=ride)["code"] == "not_found"
    assert not owner.change(owner.propose("calendar_create", title="t", start="2027-03-01 14:00"))[
        "warnings"
    ]
    (scene.docs / "ride.ics").write_text(ics(event("Mine", "20270401T090000", uid="ride")))
    owner.propose("calendar_import", path="ride.ics")
    grant(owner, "calendar", "Zebra club")
    dentist = owner.read("calendar_search", query="dentist")["events"][0]["id"]
    assert owner.refused("calendar_delete", id=ride)["code"] == "denied"
    assert (
        owner.refused("calendar_update", id=dentist, to_calendar="Zebra club")["code"] == "denied"
    )
    undo(owner, owner.do("calendar_update", id=dentist, title="Doctor"))
    assert (diary.titles(), len(diary.titles(diary.work))) == (["Dentist"], 2)


def test_a_subfolder_grant_holds_the_files_tools_and_the_shell(scene):
    owner, docs = scene.owner, scene.docs
    notes = owner.json("grant", "assistant", "files", "--write", "--scope", "docs/open")["notes"]
    assert f"run commands in {docs}/open" in notes[0]
    assert [hit["path"] for hit in owner.read("files_search", query="lease", limit=1)["hits"]] == [
        f"{docs}/open/plan.txt"
    ]
    for tool, arguments in [
        ("files_search", {"query": "lease"}),
        ("files_grep", {"pattern": "lease"}),
        ("files_list", {"pattern": "*"}),
        ("shell_run", {"command": f"grep -r lease {docs}"}),
    ]:
        said = told(owner, tool, **arguments)
        assert ("plan.txt" in said, HIDDEN in said) == (True, False), tool
    assert owner.refused("files_read", path="../shut/zebra.txt")["code"] == "denied"
    assert (
        owner.refused("files_move", sources=["plan.txt"], destination=f"{docs}/")["code"]
        == "denied"
    )
    made = owner.do("shell_run", command="echo x > made")
    assert (docs / "open/made").exists()
    grant(owner, "files", write=True)
    undo(owner, made)
    assert not (docs / "open/made").exists()


def test_reading_everything_and_changing_a_part(scene):
    owner = scene.owner
    grant(owner, "files")
    grant(owner, "files", "open", write=True, also=True)
    assert owner.read("files_read", path="zebra.txt")["text"] == "lease zebra"
    assert owner.refused("files_trash", paths=["zebra.txt"])["code"] == "denied"
    owner.propose("files_trash", paths=["plan.txt"])


def test_narrowing_cancels_just_the_changes_that_lose_their_grant(scene):
    owner, docs = scene.owner, scene.docs
    lease = id_of(owner, "signed")
    secret = owner.read("mail_search", sender="zed")["hits"][0]["id"]
    tomorrow = {"title": "t", "start": "2027-05-01 10:00"}
    stay = [
        owner.propose("mail_flag", ids=[lease]),
        owner.propose("mail_archive", ids=[lease]),
        owner.propose("calendar_create", **tomorrow, calendar="Home"),
    ]
    for server, scope, changes in [
        ("mail", "INBOX", [
            owner.propose("mail_flag", ids=[secret]),
            owner.propose("mail_move", ids=[lease], folder="Work"),
            owner.propose("mail_forward", id=secret, to=[ADDRESS]),
            owner.propose("mail_save_attachment", id=secret, path=f"{docs}/open/"),
            owner.propose("mail_create_folder", name="New"),
        ]),
        ("calendar", "Home", [owner.propose("calendar_create", **tomorrow, calendar="Zebra club")]),
        ("files", "open", [
            owner.propose("files_trash", paths=["zebra.txt"]),
            owner.propose("mail_send", to=ADDRESS, subject="s", body="b", attachments="zebra.txt"),
        ]),
    ]:  # fmt: skip
        assert set(grant(owner, server, scope, write=True)["cancelled"]) == set(changes)
    assert {each["change"] for each in owner.api.get("approvals")} == set(stay)


def test_revoking_cancels_a_held_send_and_is_recorded(scene):
    owner, before = scene.owner, len(scene.post.received)
    config = owner.home.config.read_text()
    owner.home.config.write_text(config.replace("hold_seconds = 0", "hold_seconds = 50"))
    change = owner.propose("mail_send", to=["kim@example.test"], subject="s", body="b")
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(owner.approve, change)
        eventually(lambda: owner.change(change)["status"] == "approved")
        seq = owner.api.get("status")["seq"]
        owner.api.post("revoke", client="assistant", server="mail")
    owner.home.config.write_text(config)
    assert (outcome.result()["status"], len(scene.post.received)) == ("cancelled", before)
    events = owner.api.events(after=seq)
    first = next(iter(events))
    events.close()
    assert (first["type"], first["client"], first["scope"]) == (
        "grant_revoked",
        "assistant",
        "post",
    )


def test_a_grant_ends_on_time_and_upkeep_needs_none(scene):
    owner = scene.owner
    change = owner.propose("files_write", path="late.txt", text="x")
    grant(owner, "all", write=True, lasts="1s")
    eventually(lambda: not owner.api.get("grants"))
    assert "equerry grant" in owner.refused("mail_search")["message"]
    if owner.change(change)["status"] == "proposed":
        owner.approve(change)
    assert (owner.change(change)["status"], (scene.docs / "late.txt").exists()) == (
        "cancelled",
        False,
    )
    findings = owner.api.post("sync") + owner.api.get("doctor")
    assert [each for each in findings if not each["ok"]] == []
    assert {"post", "diary", "shell"} <= {each["name"] for each in findings}


@pytest.mark.parametrize(
    ("server", "scope", "said"),
    [
        ("files", "/etc", "not within what was added"),
        ("files", "{docs}/../passphrase", "Equerry's own"),
        ("files", "{docs}/.ssh", "its own name"),
        ("shell", "{docs}/.ssh/key", "its own name"),
        ("files", "{docs}/.git/config", "its own name"),
        ("files", "{docs}/missing", "There is no"),
        ("files", "", "empty"),
        ("mail", "post/Nowhere", "post/INBOX"),
        ("calendar", "post", "diary/Home"),
        ("fax", "x", "no server"),
    ],
)
def test_a_scope_that_cannot_be_granted_changes_nothing(scene, server, scope, said):
    before = scene.owner.api.get("grants")
    with pytest.raises(EquerryError, match=said):
        grant(scene.owner, server, scope.format(docs=scene.docs))
    assert scene.owner.api.get("grants") == before


def test_what_cannot_be_revoked_is_explained(scene):
    assert "only as part of post" in scene.owner.fails("revoke", "assistant", "--scope", "INBOX")
    assert "has no grant" in scene.owner.fails("revoke", "nobody")
    with pytest.raises(EquerryError, match="cannot be a name"):
        grant(scene.owner, "files", client="(added)")


def test_adding_again_and_removing_keep_others_within_the_source(scene):
    owner, more = scene.owner, scene.owner.folder("more", "--write")
    (more / "in").mkdir()
    grant(owner, "files", more / "in", client="editor", write=True)
    grant(owner, "files", more / "in")
    said = owner.run("add", "folder", more).stdout
    assert f"could only read {more}/in, and now has all of {more} again" in said
    assert f"editor may no longer read and ask to change {more}/in" in said
    assert held(owner, "editor") == [(f"{more}/in", "read")]
    with pytest.raises(EquerryError, match="reading only"):
        grant(owner, "files", more, client="editor", write=True)
    grant(owner, "files", client="editor", write=True)
    assert held(owner, "editor") == [(str(scene.docs), "change"), (str(more), "read")]
    owner.api.post("remove", names=[str(more)])
    assert held(owner, "editor") == [(str(scene.docs), "change")]


def test_a_grant_does_not_pass_to_another_account_of_the_same_name(scene):
    owner = scene.owner
    for name in ("one.ics", "two.ics"):
        (owner.root / name).write_text(ics(event(name)))
        source = {"kind": "calendar", "ics": str(owner.root / name)}
        added = owner.api.post("sources", name="feed", source=source)
        assert held(owner, "editor") == []
        grant(owner, "calendar", "feed", client="editor")
    assert "editor" in added["notes"][0]
    owner.api.post("remove", names=["feed"])


def test_search_by_meaning_is_held_to_the_grant(tmp_path):
    config = 'search_model = "Xenova/all-MiniLM-L6-v2"\n'
    texts = {
        "Near": "The plumber repaired the leaking kitchen tap and the water pipe.",
        "Zebras": "The bathroom tap is leaking again.",
    }
    with servers.maildir() as post, Owner(tmp_path, config) as owner:
        for folder, text in texts.items():
            post.deliver(message(folder, text), folder=folder)
            fill(owner.root, {f"docs/{folder}/note.txt": text})
        post.add_to(owner)
        owner.folder("docs")
        for server in ("mail", "files"):

            def hits(tool=f"{server}_search"):
                return [
                    each["snippet"] for each in owner.read(tool, query="dripping faucet")["hits"]
                ]

            eventually(lambda: len(hits()) == 2, 120)
            grant(owner, server, "Near")
            assert hits() == [texts["Near"]]
        assert owner.read("mail_search", query="dripping faucet")["total"] == 1


def test_a_vault_from_before_narrow_grants_keeps_its_limits(owner):
    (docs := owner.root / "docs").mkdir()
    with owner.home.config.open("a") as config:
        config.write(f'[sources."{docs}"]\nkind = "folder"\n')
    old = Grant.model_validate({"holder": "assistant", "server": "files", "source": str(docs)})
    Vault.open(owner.home.data / "vault", owner.root / "passphrase").put(str(docs), "", [old])
    owner.api.post("revoke", client="assistant")
    with pytest.raises(EquerryError, match="reading only"):
        grant(owner, "files", write=True)
    grant(owner, "files")
    assert owner.read("files_list")["entries"] == []
