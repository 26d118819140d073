"""Triggers against the real servers. That something fires nothing is shown by a later item that
does: it is the only one to have come."""

import asyncio
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

from assistant.triggers import Trigger
from assistant.triggers.trigger import FIELDS
from capabilities.grants import Caller
from launchd import ondemand
from mcp_servers.kit import trees
from tests.support import diaries, servers
from tests.support.diaries import event
from tests.support.owner import Owner
from tests.support.servers import message
from tests.support.watching import Watching


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    root = tmp_path_factory.mktemp("triggers")
    with servers.pymap() as post, diaries.radicale(root / "dav") as diary, Owner(root) as owner:
        post.add_to(owner)
        diary.add_to(owner, "diary", "--address", diaries.ADDRESS)
        diary.owners.clear()
        owner.docs, owner.private = (
            owner.folder("docs", "--write"),
            owner.folder("private", "--local-only"),
        )
        (owner.docs / "level").write_text("full")
        owner.json("add", "command", "level", "cat docs/level")
        ondemand.stop(owner.home)
        yield owner, post, diary


def soon(minutes):
    return f"{datetime.now(UTC) + timedelta(minutes=minutes):%Y%m%dT%H%M%SZ}"


async def undo(watching, change):
    assert (await watching.daemon.answers.undo(change)).status in ("done", "undone")


async def mails(w, post):
    async def deliver(*messages, **where):
        await asyncio.to_thread(post.deliver, *messages, **where)
        await w.sync("mail", "post")

    await deliver(message("Old"))
    await deliver(message("Filed long ago"), folder="Archive")
    await w.arm("mail", mail={})
    bills = {"sender": "@shop.test", "subject": "FACTURE", "attachment": "*.pdf"}
    await w.arm("bills", mail=bills)
    await w.arm("flood", mail={"subject": "Offer"}, batch=2, per_hour=2)
    shop, pdf = "Shop <bills@eu.shop.test>", {"March.PDF": b"%PDF"}
    await deliver(
        message("Facture 1", sender='"bills@shop.test" <x@other.test>', files=pdf),
        message("Facture 2", sender=shop),
        message("Facturé 3", sender=shop, files=pdf),
    )
    assert await w.gets("bills", "subject", "Facturé 3") == ["Facturé 3"]
    ((_, (bill,), late),) = w.fired["bills"]
    assert tuple(bill.fields) == FIELDS["mail"]
    assert bill.sources == ("post",)
    assert not late

    # Neither a move, there and back, nor a mail that its own job sent is news.
    await w.gets("mail", "subject", "Facturé 3")
    await undo(w, await w.does("mail", "mail_move", ids=[bill.key], folder="Archive"))
    await asyncio.to_thread(post.shift, "Filed long ago", "Archive", "INBOX")
    await w.does("mail", "mail_send", to=[servers.ADDRESS], subject="Mine", body="Hello.")
    await deliver(post.received[-1][1].as_bytes(), *(message(f"Offer {n}") for n in range(5)))
    assert len(await w.gets("mail", "subject", "Offer 4")) == 8
    await w.until(lambda: len(w.fired.get("flood", ())) == 2)
    latest = await w.triggers.peek(Trigger(mail={"subject": "old"}), Caller())
    assert [item.fields["subject"] for item in latest] == ["Old"]


async def files(w, docs):
    (box := docs / "box").mkdir()
    (box / "old.txt").write_text("old")
    await w.arm("file", file={"folder": "docs/box"})
    (box / "old.new").write_text("edited")
    (box / "old.new").replace(box / "old.txt")
    for name, text in {"film.mp4.crdownload": "x", "song.mp3": "", "~$a.docx": "x"}.items():
        (box / name).write_text(text)
    with open(box / "slow.bin", "wb", buffering=0) as slow:
        slow.write(b"begun")
        (box / "a.txt").write_text("a")
        # Only Linux tells who is writing.
        assert await w.gets("file", "name", "a.txt") == ["a.txt"] or sys.platform != "linux"
        slow.write(b" and finished")
    ((_, (item,), _),) = w.fired["file"]
    assert tuple(item.fields) == FIELDS["file"]
    assert item.sources == (str(docs),)

    await w.does("file", "files_write", path=str(box / "mine.txt"), text="mine")
    await undo(w, await w.does("file", "files_trash", paths=[str(box / "old.txt")]))
    await w.does("file", "files_move", sources=[str(box / "a.txt")], destination=f"{docs}/a.txt")
    (box / "a.txt").write_text("another under the same name")
    (box / "old.txt").rename(box / "older.txt")
    (box / "film.mp4.crdownload").rename(box / "film.mp4")
    got = await w.gets("file", "name", "film.mp4")
    assert sorted(got) == ["a.txt", "a.txt", "film.mp4", "slow.bin"]


async def events(w, diary):
    async def put(*components):
        for each in components:
            await asyncio.to_thread(diary.put, each)
        await w.sync("calendar", "diary")

    me, kim = f"ATTENDEE;PARTSTAT=DECLINED:mailto:{diaries.ADDRESS}", "mailto:kim@example.test"
    await put(
        event("Begun", soon(-10)),
        event("Far", soon(200)),
        event("Off", soon(10), "STATUS:CANCELLED"),
        event("Declined", soon(10), me, f"ORGANIZER:{kim}"),
        event("All day", soon(0)[:8]),
        event("Rounds", soon(20), "RRULE:FREQ=HOURLY;COUNT=9", f"ATTENDEE:{kim}", lasts="PT5M"),
    )
    await w.arm("event", event={"before": "90m"})
    assert await w.gets("event", "title", "Rounds") == ["Rounds", "Rounds"]
    ((_, (first, second), _),) = w.fired["event"]
    assert tuple(first.fields) == FIELDS["event"]
    assert first.fields["id"] != second.fields["id"]

    start = (datetime.now(UTC) + timedelta(minutes=5)).isoformat(timespec="minutes")
    await w.does("event", "calendar_create", title="Prepare", start=start)
    await asyncio.to_thread(diary.edit, "SUMMARY:Rounds", "SUMMARY:Renamed")
    # Nothing changes in the calendar when this one comes into view.
    await put(event("Next", soon(90.04)))
    assert await w.gets("event", "title", "Next") == ["Rounds", "Rounds", "Next"]
    others = await w.triggers.peek(Trigger(event={"with_others": True}, batch=3), Caller())
    assert [item.fields["title"] for item in others] == ["Renamed"] * 3


async def commands(w, docs):
    await w.arm("command", command={"name": "level", "every": "1s"})
    (docs / "level.new").write_text("empty")
    (docs / "level.new").replace(docs / "level")
    assert await w.gets("command", "output", "empty") == ["empty"]

    watch = w.triggers._watches["command"]
    before = watch.state.result
    await w.does("command", "files_write", path=str(docs / "level"), text="refilled")
    await w.until(lambda: watch.state.result != before)
    (docs / "level").unlink()
    assert await w.gets("command", "exit_code", 1) == [0, 1]
    ((item,),) = [items for _, items, _ in w.fired["command"][1:]]
    assert tuple(item.fields) == FIELDS["command"]
    assert item.fields["exit_code_before"] == 0


def test_each_item_makes_one_job_ever(world):
    owner, post, diary = world
    w = Watching(owner)

    async def first():
        async with w.running():
            docs = owner.docs
            await asyncio.gather(
                mails(w, post), files(w, docs), events(w, diary), commands(w, docs)
            )
            assert w.triggers.troubles() == {}

    asyncio.run(first())
    assert [len(items) <= 2 for _, items, _ in w.fired["flood"]] == [True, True]
    offered = w.got("flood", "subject")
    w.fired.clear()

    # While the daemon is down its indexes are lost, and more arrives.
    for server in ("mail", "files", "calendar"):
        trees.erase(owner.home.data / "servers" / server)
    post.deliver(message("Meanwhile"))
    diary.put(event("Meanwhile", soon(30)))
    (owner.docs / "box/meanwhile.txt").write_text("x")
    (owner.docs / "level").write_text("meanwhile")
    flood = w.armed["flood"]
    wider = flood.trigger.model_copy(update={"per_hour": 9})
    w.armed["flood"] = type(flood)(wider, flood.since)
    # Lateness goes by whole seconds.
    time.sleep(1.1)

    async def second():
        async with w.running():
            assert await w.gets("mail", "subject", "Meanwhile") == ["Meanwhile"]
            assert await w.gets("file", "name", "meanwhile.txt") == ["meanwhile.txt"]
            assert await w.gets("event", "title", "Meanwhile") == ["Meanwhile"]
            assert await w.gets("command", "output", "meanwhile") == ["meanwhile"]
            await w.until(lambda: len(offered + w.got("flood", "subject")) == 5)

    asyncio.run(second())
    assert sorted(offered + w.got("flood", "subject")) == [f"Offer {n}" for n in range(5)]
    assert "bills" not in w.fired
    assert [w.fired[name][0][2] for name in ("mail", "file")] == [True, True], "both are late"


def test_a_trigger_sees_only_what_its_caller_may_and_says_why_it_cannot_look(world):
    owner, _, _ = world
    w = Watching(owner)

    async def steps():
        async with w.running():
            await w.arm("remote", Caller(remote=True), file={"folder": str(owner.private)})
            await w.arm("outside", file={"folder": str(owner.root)})
            await w.arm("ungranted", Caller(holder="other"), command={"name": "level"})
            await w.arm("unknown", command={"name": "nothing"})
            await w.arm("unread", schedule="whenever")
            return w.triggers.troubles()

    troubles = asyncio.run(steps())
    assert "outside the granted" in troubles["remote"]
    assert "outside the" in troubles["outside"]
    assert "no grant" in troubles["ungranted"]
    assert "equerry add command" in troubles["unknown"]
    assert "Cannot read 'whenever'" in troubles["unread"]
    assert not w.fired


def test_nothing_fires_during_a_pause_or_beside_a_job_and_a_failed_firing_loses_nothing(world):
    owner, post, _ = world
    w = Watching(owner)
    w.at_once = False

    async def steps():
        async with w.running():
            journal = w.daemon.journal
            await w.arm("held", mail={"subject": "Held"})
            await w.arm("timed", schedule="in 1 second")
            due = w.triggers.next_due("timed")
            journal.set_paused(True)
            await w.until(lambda: not w.triggers._tasks and datetime.now(UTC) > due)
            await asyncio.to_thread(post.deliver, message("Held 1"))
            await w.sync("mail", "post")
            assert not w.fired

            w.failing = True
            journal.set_paused(False)
            await w.until(lambda: len(w.triggers.troubles()) == 2)
            assert not journal.jobs.started_by("routine:held", 1)
            w.failing = False
            journal.events.record("grant_given", {})
            await w.gets("held", "subject", "Held 1")
            await w.until(lambda: "timed" in w.fired)
            assert w.fired["timed"][0][2]
            assert w.triggers.next_due("timed") is None

            for subject in ("Held 2", "Held 3"):
                await asyncio.to_thread(post.deliver, message(subject))
                await w.sync("mail", "post")
            journal.jobs.move(w.fired["held"][0][0].id, "succeeded", "")
            await w.gets("held", "subject", "Held 3")

    asyncio.run(steps())
    assert [len(items) for _, items, _ in w.fired["held"]] == [1, 2]
