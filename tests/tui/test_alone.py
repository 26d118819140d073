"""The review by itself, as a notification or the tray opens it."""

import asyncio
from functools import partial

from launchd.ondemand import connect
from tests.support.pilot import Driver
from tui.app.alone import ReviewApp


def test_it_shows_the_whole_preview_and_takes_a_yes_an_undo_and_a_no(owner):
    notes = owner.folder("notes", "--write")
    first = owner.propose("files_write", path="a.md", text="first words\n")
    second = owner.propose("files_write", path="b.md", text="second words\n")

    async def run():
        async with ReviewApp(partial(connect, owner.env), first).run_test() as pilot:
            user = Driver(pilot)
            await user.answers("+first words", "y")
            await user.sees("u undo")
            assert (notes / "a.md").read_text() == "first words\n"
            await user.press("u")
            await user.answers("Undo this?", "y")
            await user.sees("Undone")
            await user.press("o")
            await user.answers("+second words", "n")
            await user.sees("✗")
            pilot.app.workers.cancel_all()

    asyncio.run(run())
    assert [owner.change(id)["status"] for id in (first, second)] == ["undone", "rejected"]
    assert list(notes.iterdir()) == []
