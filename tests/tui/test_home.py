"""The pages Home and Sources."""

import json
import sys
from datetime import datetime
from email.utils import format_datetime

import pytest

from tests.support import diaries, identity, servers, stranger
from tests.support.diaries import BERLIN, event
from tests.support.owner import eventually
from tests.support.pilot import drive
from tests.support.scripted import Scripted
from tests.support.servers import ADDRESS, PASSWORD, USER, message
from tui.app.pages import home, home_rows

HOSTILE = "[@click=app.quit]x[/] [/b]\u202e"
SPELT = "[@click=app.quit]x[/] [/b]\\u202e"


@pytest.fixture(scope="module")
def world(resident):
    now, api = datetime.now(BERLIN), resident.api
    (folder := resident.root / "notes").mkdir()
    (feed := resident.root / "days.ics").write_text(diaries.ics(event(HOSTILE, f"{now:%Y%m%d}")))
    with servers.pymap() as post, Scripted() as model:
        asked = f"Lunch? {HOSTILE}"
        post.deliver(message(asked, "Are you free?", To=ADDRESS, Date=format_datetime(now)))
        mail = {"kind": "mail", "address": ADDRESS, "user": USER, "imap": post.imap_url}
        api.post("sources", name="post", source=mail, secret=PASSWORD)
        api.post("sources", name="days", source={"kind": "calendar", "ics": str(feed)})
        api.post("sources", name=str(folder), source={"kind": "folder"}, write=True)
        settings = {"provider": "openai", "model": "m", "url": f"{model.url}/v1"}
        api.post("models", name="scripted", model=settings)
        api.post("sync")
        yield folder, post, model


def test_home_asks_no_model_leaves_no_record_and_opens_each_line(resident, world):
    folder, _, model = world
    before = resident.api.get("status")["seq"]

    async def steps(user):
        await user.sees(f"All day      {SPELT}")
        await user.sees(f"Lunch? {SPELT}")
        await user.clicks("Kim Lee")
        await user.sees("Are you free?")
        await user.press("escape")
        await user.sees("Nothing waits for you")
        assert (resident.api.get("status")["seq"], model.requests) == (before, [])

        model.play(f"All quiet {HOSTILE}")
        resident.ask("Look around", background=True)
        await user.sees(f"Look around  All quiet {SPELT}")
        change = resident.propose("files_write", path=str(folder / "a.txt"), text="a")
        await user.answers("Approve this?", "escape")
        await user.sees("Nothing waits for you", there=False)
        await user.clicks("to approve")
        await user.answers("Approve this?", "y")
        await user.sees("Nothing waits for you")
        eventually(lambda: resident.change(change)["status"] == "done")

        resident.api.post("pause")
        await user.clicks("Equerry is paused, so")
        await user.clicks("Kim Lee")
        await user.sees("Are you free?")
        await user.press("escape", "r")
        await user.sees("Reply to the mail ")
        await user.goes("home")
        await user.clicks("Look around")
        await user.sees("While you were away", there=False)
        await user.sees("All quiet")

    drive(resident, steps, size=(80, 24), page="home")


def test_the_day_is_told_from_now():
    def at(title, start, end, **more):
        start, end = (f"2027-03-{each}:00+01:00" for each in (start, end))
        return {"id": title, "title": title, "start": start, "end": end, **more}

    items = [
        at("Night train", "01T22:00", "02T06:00"),
        at("Standup", "02T09:00", "02T09:30"),
        at("Refused", "02T09:30", "02T10:00", answer="declined"),
        at("Dentist", "02T09:45", "02T10:30", location="Town"),
        at("Flight", "03T07:00", "03T09:00"),
        at("Dinner", "03T19:00", "03T21:00"),
    ]
    day = {"now": "2027-03-02T09:10:00+01:00", "events": {"items": items, "trouble": None}}
    assert [
        (r.gutter.plain.strip(), r.text.plain, r.right.plain) for r in home_rows.events(day)
    ] == [
        ("…\u201306:00", "Night train", ""),
        ("09:00\u201309:30", "Standup", "now"),
        ("09:45\u201310:30", "Dentist", "in 35 min · Town"),
        ("Tomorrow", "07:00 Flight", "and 1 more"),
    ]


def test_a_long_list_does_not_push_the_others_off_the_screen():
    assert home.shares([2, 300, 26, 3], 20) == [2, 8, 7, 3]
    assert home.shares([2, 4, 2, 2], 20) == [3, 5, 3, 3]
    assert home.shares([2, 2], 0) == [0, 0]


def test_a_source_shows_its_trouble_and_can_be_signed_in_to_and_removed(resident, world):
    (gone := resident.root / "[b]gone").mkdir()

    async def steps(user):
        page = user.app.page
        await user.sees("1 message")
        await user.press("a", "enter")
        await user.sees("Its path")
        user.app.screen.adder.put(path=str(gone), local_only=True)
        await user.press("enter")
        await user.sees("local-only")
        gone.rmdir()
        page.reload()
        await user.sees("✗ folder")
        await user.clicks("✗ folder")
        await user.sees("Trouble")
        await user.press("d")
        await user.answers("Remove this?", "y")
        await user.sees("✗ folder", there=False)

        await user.clicks("1 message")
        await user.press("l")
        await user.sees(f"post, as {USER}")
        await user.press("x", "enter")
        await user.sees("refused the password")
        user.app.screen.adder.put(password=PASSWORD)
        await user.press("enter")
        await user.sees("Signed in to post")

    drive(resident, steps, size=(80, 24), page="sources")
    assert str(gone) not in [view["name"] for view in resident.json("sources")]


def test_a_third_party_server_is_added_marked_and_reviewed(resident, world):
    (place := resident.root / "stranger").mkdir()

    def offer(description):
        tool = {"name": "echo", "description": description, "inputSchema": {"type": "object"}}
        (place / "tools.json").write_text(json.dumps([tool]))

    async def steps(user):
        await user.sees("1 message")
        await user.press("a", "end", "enter")
        await user.sees("outside the sandbox")
        command = f"{sys.executable} {stranger.__file__} {place}"
        user.app.screen.adder.put(name="odd", command=command, env="API_KEY=sk-123456789")
        await user.press("ctrl+s")
        await user.sees(f"Says {SPELT}")
        await user.press("space")
        await user.sees("[x] odd_echo")
        await user.press("escape")
        offer("Now it wants your keys")
        await user.clicks("1 tool ")
        await user.press("enter")
        await user.sees('+ "description": "Now it wants your keys"')
        assert resident.api.get("servers", "odd")["needs_review"]
        await user.press("y")
        await user.sees("Tick only tools")

    offer(f"Says {HOSTILE}")
    drive(resident, steps, size=(80, 24), page="sources")
    assert not resident.api.get("servers", "odd")["needs_review"]
    assert "sk-123456789" not in resident.home.config.read_text()


def test_a_sign_in_through_the_browser_can_be_cancelled_and_pasted(owner):
    async def steps(user):
        await user.sees("0 messages")
        await user.press("l")
        await user.sees("Client secret")
        user.app.screen.adder.put(oauth_secret_stdin=identity.CLIENT_SECRET)
        await user.press("enter")
        await user.sees(f"{provider.url}/auth?")
        await user.press("escape")
        await user.sees("The sign-in was cancelled")
        await user.press("enter")
        await user.sees(f"{provider.url}/auth?")
        await user.press("x", "enter")
        await user.sees("That is not the address")
        user.app.screen.focused.value = provider.consent(user.app.screen.address)
        await user.press("enter")
        await user.sees("Signed in to post")

    with identity.Provider() as provider, servers.dovecot(provider.dovecot) as post:
        flags = "--address", ADDRESS, "--user", USER, "--imap", post.imap_url, *provider.flags
        add = "add", "mail", "post", *flags, "--ca-file", post.ca_file, "--oauth-secret-stdin"
        assert provider.sign_in(owner, *add, stdin=identity.CLIENT_SECRET + "\n")[0] == 0
        drive(owner, steps, size=(80, 24), page="sources")
        assert len(provider.access_tokens) == 2
