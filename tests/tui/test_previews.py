"""The reviews that have a form of their own."""

import asyncio

from tests.support.owner import eventually
from tests.support.pilot import drive
from tests.support.servers import program


def line_with(user, text):
    return next(line for line in user.screen.split("\n") if text in line)


def test_an_event_is_shown_in_its_day_beside_what_it_clashes_with(owner, diary):
    diary.add_to(owner)
    owner.do("calendar_create", title="Dentist", start="2036-03-04T10:00", end="2036-03-04T11:00")
    owner.do("calendar_create", title="Choir", start="2036-03-04T18:00", end="2036-03-04T19:00")

    async def steps(user):
        owner.propose(
            "calendar_create", title="Lunch", start="2036-03-04T10:30", end="2036-03-04T12:00"
        )
        await user.sees("+ 10:30–12:00")
        assert "Dentist" in line_with(user, "▲ 10:00–11:00")
        assert "▲" not in line_with(user, "Choir")

    drive(owner, steps)


def test_a_command_is_shown_with_its_output_and_rehearsed_effects(owner):
    program("bwrap")
    note = owner.folder("work", "--write", "--shell") / "a.md"
    note.write_text("small\n")

    async def steps(user):
        owner.propose("shell_run", command="sed -i s/small/large/ a.md; echo $((6 * 7))")
        await user.sees("$ sed -i s/small/large/ a.md")
        for text in ("│ 42", "-small", "+large"):
            await user.sees(text)
        assert note.read_text() == "small\n"
        await user.answers("+large", "y")
        await asyncio.to_thread(eventually, lambda: note.read_text() == "large\n")

    drive(owner, steps)
