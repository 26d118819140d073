"""The routines that come with Equerry, on real servers and with no model."""

import os
import time
from datetime import datetime, timedelta
from email.utils import format_datetime

import pytest

from tests.support import diaries, routines, servers
from tests.support.diaries import BERLIN, event
from tests.support.owner import Owner, eventually
from tests.support.servers import ADDRESS, message


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    root = tmp_path_factory.mktemp("shipped")
    with servers.pymap() as post, diaries.radicale(root / "dav") as diary, Owner(root) as owner:
        post.add_to(owner)
        diary.add_to(owner, "diary", "--address", ADDRESS)
        yield owner, post, diary, owner.folder("files", "--write")


def ago(days):
    return format_datetime(datetime.now(BERLIN) - timedelta(days=days, hours=1))


def below(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_they_come_switched_off_and_sound(scene):
    listed = scene[0].api.get("routines")
    assert {"morning-brief", "file-invoices", "tidy-downloads", "meeting-prep", "follow-up"} <= {
        each["routine"] for each in listed
    }
    assert [each for each in listed if each["on"] or each["problem"]] == []


def test_the_morning_brief_has_events_tasks_and_owed_mail(scene):
    owner, post, diary, _ = scene
    today = f"{datetime.now(BERLIN):%Y%m%d}"
    diary.put(event("Dentist", f"{today}T000500", "LOCATION:High Street"))
    diary.put(event("Renew passport", "20200101", "DUE;VALUE=DATE:20200102", kind="VTODO"))
    post.deliver(message("Lunch {{ settings.most }}?", "Are you free?", Date=ago(1)))
    owner.api.post("sync")
    job = routines.run(owner, "morning-brief")
    assert (job["status"], job["model"], job["changes"]) == ("succeeded", "", [])
    assert "- 00:05  Dentist, High Street\n" in job["answer"]
    assert "- Renew passport (overdue)\n" in job["answer"]
    assert "- Kim Lee: Lunch {{ settings.most }}? (" in job["answer"]
    assert routines.switch_on(owner, "morning-brief")["next"][11:16] == "08:00"


def test_downloads_are_sorted_once_and_a_no_is_remembered(scene):
    owner, *_, files = scene
    (folder := files / "Downloads").mkdir()
    (folder / "Pictures/2020-05").mkdir(parents=True)
    then = datetime(2020, 5, 10, 12, tzinfo=BERLIN).timestamp()
    for name in (
        "cat.JPG",
        "a {n}.pdf",
        "b.zip",
        "notes.xyz",
        "Pictures/2020-05/cat.JPG",
        "new.png",
    ):
        (folder / name).write_text(name)
        os.utime(folder / name, (time.time() if name == "new.png" else then,) * 2)
    routines.fill_in(owner, "tidy-downloads", folder=str(folder))
    before = below(folder)
    dry = routines.dry_run(owner, "tidy-downloads")
    assert (len(dry["would_propose"]), dry["changes"], below(folder)) == (3, [], before)

    job = routines.run(owner, "tidy-downloads")
    assert (job["status"], routines.statuses(job)) == ("waiting_human", ["proposed"] * 3)
    assert routines.run(owner, "tidy-downloads")["changes"] == []
    owner.api.post("changes", job["changes"].pop()["change"], "reject")
    assert routines.approve_all(owner, job)["status"] == "succeeded"
    assert below(folder) == [
        "Documents/2020-05/a {n}.pdf",
        "Pictures/2020-05/cat (2).JPG",
        "Pictures/2020-05/cat.JPG",
        "b.zip",
        "new.png",
        "notes.xyz",
    ]
    again = routines.run(owner, "tidy-downloads")
    assert (again["status"], again["answer"], again["changes"]) == ("succeeded", "", [])

    routines.switch_on(owner, "tidy-downloads", approve=True)
    os.utime(folder / "new.png", (then, then))
    assert routines.statuses(routines.run(owner, "tidy-downloads")) == ["done"]
    assert (folder / "Pictures/2020-05/new.png").exists()


def test_unanswered_questions_get_one_draft_each_and_nothing_is_sent(scene):
    owner, post, *_ = scene
    for subject, body, days in (("Quote", "How much?", 6), ("FYI", "Done.", 6), ("Soon", "Ok?", 1)):
        sent = message(subject, body, sender=ADDRESS, To="Ana <ana@example.test>", Date=ago(days))
        post.deliver(sent, folder="Sent")
    owner.api.post("sync")
    (rule,) = routines.switch_on(owner, "follow-up", approve=True)["standing"]
    assert rule["tool"] == "mail_draft"
    job = routines.run(owner, "follow-up")
    assert (job["status"], routines.statuses(job)) == ("succeeded", ["done"]), job["answer"]
    assert job["answer"] == "No answer from Ana to “Quote” for 6 days."
    assert routines.run(owner, "follow-up")["changes"] == []
    (draft,) = post.holds("Drafts")
    assert (draft["Subject"], draft["To"]) == ("Re: Quote", "ana@example.test")
    assert f"my mail of {datetime.now(BERLIN) - timedelta(days=6, hours=1):%d %B}," in str(draft)
    assert post.received == []


def test_an_invoice_is_filed_as_it_arrives_and_only_once(scene):
    owner, post, _, files = scene
    routines.fill_in(owner, "file-invoices", folder=str(folder := files / "Invoices"))
    routines.switch_on(owner, "file-invoices", approve=True)
    attached = {"../RE-17.pdf": b"%PDF 17", "logo.png": b"x"}
    post.deliver(
        message("Holiday", files={"map.pdf": b"%PDF map"}),
        message("Ihre Rechnung", sender="Shop <bill@shop.test>", files=attached),
    )
    owner.api.post("sync")
    eventually(lambda: below(folder))
    job = routines.run(owner, "file-invoices")
    assert (job["status"], job["changes"]) == ("succeeded", [])
    assert below(folder) == ["2027/shop.test/RE-17.pdf"]
    assert (folder / "2027/shop.test/RE-17.pdf").read_bytes() == b"%PDF 17"


def test_a_meeting_is_prepared_once(scene):
    owner, post, diary, _ = scene
    post.deliver(message("Budget", "It is 40k.", sender="Noor <noor@example.test>", Date=ago(2)))
    routines.switch_on(owner, "meeting-prep")
    soon = f"{datetime.now(BERLIN) + timedelta(minutes=20):%Y%m%dT%H%M00}"
    guests = (f"ATTENDEE:mailto:{ADDRESS}", "ATTENDEE;CN=Noor:mailto:noor@example.test")
    owner.api.post("sync")
    diary.put(event("Planning", soon, f"ORGANIZER:mailto:{ADDRESS}", *guests))
    job = routines.fired(owner, "meeting-prep")
    head, guest, mail = job["answer"].split("\n")
    assert (job["status"], head[7:], guest) == ("succeeded", "Planning", "Noor:")
    assert mail.endswith(", Budget: It is 40k.")
    assert routines.run(owner, "meeting-prep")["answer"] == ""
