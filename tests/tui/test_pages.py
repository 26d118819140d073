"""The pages that are lists: search, history, jobs, routines, memory and grants."""

from datetime import datetime

import pytest

from tests.support import diaries, routines, servers
from tests.support.diaries import BERLIN, event
from tests.support.owner import eventually
from tests.support.pilot import drive
from tests.support.scripted import Scripted, call
from tests.support.servers import message

HOSTILE = "[@click=app.quit]x[blink]\u202e"
SPELT = "[@click=app.quit]x[blink]\\u202e"


@pytest.fixture(scope="module")
def world(resident):
    folder = resident.folder("notes", "--write")
    (folder / f"boiler {HOSTILE}.md").write_text("The boiler is serviced every May.")
    visit = event(f"Boiler visit {HOSTILE}", f"{datetime.now(BERLIN):%Y%m%d}")
    (feed := resident.root / "days.ics").write_text(diaries.ics(visit))
    with servers.pymap() as post, Scripted() as model:
        post.deliver(message(f"Boiler quote {HOSTILE}", "It comes to 90 euros."))
        post.add_to(resident)
        resident.api.post("sources", name="days", source={"kind": "calendar", "ics": str(feed)})
        resident.add_model(model)
        resident.api.post("sync")
        eventually(lambda: resident.read("files_search", query="boiler")["hits"])
        yield folder, model


def test_one_search_finds_each_kind_as_it_is_typed_and_leaves_no_record(resident, world):
    before = resident.api.get("status")["seq"]

    async def steps(user):
        await user.press("ctrl+f")
        await user.sees("Type a few letters")
        user.types("boil")
        for title in ("Boiler quote", "boiler", "Boiler visit"):
            await user.sees(f"{title} {SPELT}")
        await user.press("enter")
        await user.sees("kim@example.test")
        await user.press("escape")
        user.types(" zebra")
        await user.sees("Nothing has all those words")

    drive(resident, steps)
    assert resident.api.get("status")["seq"] == before


def test_the_history_shows_a_change_and_undoes_it(resident, world):
    path = world[0] / "list.txt"
    resident.do("files_write", path=str(path), text=f"milk {HOSTILE}\n")

    async def steps(user):
        await user.press("ctrl+r")
        await user.sees("can be undone, with u")
        await user.sees(f"milk {SPELT}")
        await user.press("u")
        await user.answers("Undo this?", "y")
        await user.sees("↩ undone")

    drive(resident, steps)
    assert not path.exists()


def test_jobs_are_counted_opened_cancelled_filtered_and_saved(resident, world):
    folder, model = world
    model.play(call("files_search", query="boiler"), f"In May {HOSTILE}")
    resident.ask("Search for boiler")
    model.play(call("files_write", path=str(folder / "b.txt"), text="b"))
    waiting = resident.ask("Write b")

    async def steps(user):
        await user.answers("Approve this?", "escape")
        await user.goes("jobs")
        await user.sees("The last 24 hours")
        await user.sees("1 change to answer")
        await user.press("x")
        await user.sees("✗ stopped")
        await user.press("down", "enter")
        await user.sees("Steps")
        await user.sees(f"In May {SPELT}")
        await user.press("s")
        await user.sees("Save this routine?")
        await user.press("ctrl+s")
        await user.sees("is saved, switched off")
        await user.press("f")
        await user.sees("None runs or waits")

    drive(resident, steps)
    assert resident.job(waiting["job"])["status"] == "aborted"
    (saved,) = (each for each in resident.api.get("routines") if not each["shipped"])
    assert not saved["on"]


async def moves_to(user, page, key):
    while page.list.cursor != key:
        assert page.list.cursor != page.list.keys[-1], page.list.keys
        await user.press("down")


def test_a_routine_is_tried_and_switched_on_and_a_reminder_is_set(resident, world):
    path = world[0] / "stamp.txt"
    text = f"""description = "Leave a stamp"
    required = ["word"]
    settings.word = ""
    trigger.schedule = "Fridays at 16"
    grants.files = {{ change = "{world[0]}" }}
    [[steps]]
    call = "files_write"
    with = {{ path = "{path}", text = "{{{{ settings.word }}}}" }}
    """
    routines.write(resident, "a-stamp", text)

    async def steps(user):
        page = await user.goes("routines")
        await user.sees("a-stamp")
        await moves_to(user, page, "routine a-stamp")
        await user.sees("It needs settings first: word")
        await user.press("d")
        await user.sees("Settings of a-stamp")
        await user.press("ctrl+s")
        await user.sees("Fill in word")
        user.types("here", "enter")
        await user.sees("A dry run of a-stamp")
        await user.sees("stamp.txt")
        await user.press("escape")
        await user.sees("It needs settings first", there=False)
        await user.press("space")
        await user.answers("Allow these?", "y")
        await user.sees("● on")
        assert not path.exists()

        await user.press("a")
        await user.sees("At a time")
        user.types("whenever", "enter")
        await user.sees("✗ ")
        await user.press("ctrl+u", *"in 3 hours", "tab", *"Stir the soup", "enter")
        await user.sees("None. Press a", there=False)
        assert [each["goal"] for each in resident.api.get("schedules")] == ["Stir the soup"]
        await user.press("home", "x")
        await user.answers("Remove this?", "y")
        await user.sees("None. Press a")

    drive(resident, steps)
    assert routines.statuses(routines.run(resident, "a-stamp")) == ["done"]
    assert path.read_text() == "here"


def test_a_memory_is_added_corrected_and_deleted(resident, world):
    def remembered():
        return [each["text"] for each in resident.api.get("memory")]

    async def steps(user):
        await user.goes("memory")
        await user.sees("Nothing is remembered yet")
        await user.press("a")
        await user.sees("Local only")
        user.types("The key is with Ada", "enter")
        await user.sees("1 item")
        await user.press("e")
        await user.sees("Edit a memory")
        await user.press("end", *"m", "enter")
        await user.sees("Edit a memory", there=False)
        await user.sees("with Adam")
        assert remembered() == ["The key is with Adam"]
        await user.press("x")
        await user.answers("Delete this?", "y")
        await user.sees("Nothing is remembered yet")

    drive(resident, steps)
    assert remembered() == []


def test_a_grant_is_given_and_revoked(resident, world):
    def held():
        return [each["server"] for each in resident.api.get("grants") if each["client"] == "editor"]

    async def steps(user):
        page = await user.goes("grants")
        await user.sees("The assistant may")
        await user.press("g")
        await user.sees("Give a grant")
        user.types("editor", "enter")
        await user.sees("None. Press g", there=False)
        assert held() == ["files"]
        await moves_to(user, page, "client editor")
        await user.press("down", "x")
        await user.answers("editor may no longer", "y")
        await user.sees("Revoke this?", there=False)

    drive(resident, steps)
    eventually(lambda: not held())
