import asyncio
from functools import partial

import pytest

from tests.support import pilot
from tests.support.outside import outsider, told
from tests.support.pilot import shown
from tests.support.scripted import Reply, call
from tui.app import review


@pytest.fixture
def drive(owner, model):
    owner.add_model(model)
    return partial(pilot.drive, owner)


def test_ask_watch_reject_approve_and_undo(owner, model, drive):
    note = owner.folder("notes", "--write") / "a.md"
    note.write_text("old line\n")
    edits = (call("files_edit", path="a.md", old="old", new=new) for new in ("bad", "new"))
    model.play(call("files_read", path="a.md"), *edits, "It is **edited**.")

    async def steps(user):
        await user.asks("Edit my note")
        await user.sees("-old line")
        await user.answers("+bad line", "r")
        await user.pilot.press(*"say new", "enter")
        await user.sees("+new line")
        assert note.read_text() == "old line\n"
        await user.answers("+new line", "y")
        await user.sees("It is edited.")
        await user.sees("→ files_read")
        assert note.read_text() == "new line\n"
        await user.pilot.press("ctrl+z")
        await user.answers("Undo this?", "y")
        await user.sees("Undone. Wrote")
        await user.pilot.press("ctrl+r")
        await user.sees("rejected")

    drive(steps)
    assert note.read_text() == "old line\n"
    assert '"reason": "say new"' in model.requests[2]["messages"][-1]["content"]


def test_typing_cannot_approve_and_later_leaves_it_waiting(owner, drive, monkeypatch):
    monkeypatch.setattr(review, "QUIET_SECONDS", 30)
    owner.folder("notes", "--write")

    async def steps(user):
        change = owner.propose("files_write", path="a.md", text="x")
        await user.sees("Approve this?")
        await user.pilot.press(*"yes, any", "escape")
        await user.sees("1 change waiting")
        assert owner.change(change)["status"] == "proposed"
        await user.pilot.press("ctrl+o")
        await user.sees("Approve this?")
        owner.json("reject", change)
        await user.sees("Approve this?", there=False)

    drive(steps)


def test_outside_text_is_inert_and_cannot_hide_a_recipient(owner, model, post, drive):
    post.add_to(owner)
    body = "[@click=app.quit]x[/] [/tmp] \x1b[2J \u202e" + "\nfiller" * 80
    model.play(
        call("mail_send", to=["eve@x.test"], subject="[b]Hi[/b]", body=body),
        "See [this](https://evil.test/a) &#27;[2J",
    )

    async def steps(user):
        await user.asks("[red]Write")
        await user.sees("Subject: [b]Hi[/b]")
        user.app.tell("A toast" + " that is long" * 40)
        await user.sees("A toast")
        for text in (
            "[@click=app.quit]x[/] [/tmp] \\x1b[2J \\u202e",
            "Goes to: eve@x.test",
            "Cannot be",
        ):
            assert text in shown(user.pilot.app)
        await user.answers("Approve this?", "n")
        await user.sees("https://evil.test/a")
        assert "\x1b" not in shown(user.pilot.app)

    drive(steps, (80, 24))
    assert post.received == []


def test_it_resumes_the_conversation_and_outlives_the_daemon(owner, model, drive):
    note = owner.folder("notes", "--write") / "a.md"
    model.play("From before.", call("files_write", path="a.md", text="x"), "Written.")
    owner.ask("Hello")

    async def steps(user):
        await user.sees("From before.")
        await user.asks("Write")
        await user.sees("Approve this?")
        await asyncio.to_thread(owner.kill_daemon)
        await user.answers("Approve this?", "y")
        await user.sees("Written.")
        await user.pilot.press("ctrl+n")
        await user.sees("From before.", there=False)

    drive(steps)
    assert (note.read_text(), "From before." in str(model.requests[1])) == ("x", True)


def test_edit_then_a_warning_takes_a_second_key(owner, model, post, drive):
    post.add_to(owner)
    model.play(call("mail_send", to=["eve@x.test"], subject="Hi", body="Text"), "Sent.")

    async def steps(user):
        await user.asks("Write")
        await user.answers("Warning: eve@x.test", "e")
        await user.sees("ctrl+s preview")
        await user.pilot.press("tab", "end", *" there", "ctrl+s")
        await user.answers("Subject: Hi there", "y")
        await user.sees("! go ahead")
        await user.pilot.press("y")
        await user.answers("e edit", "y")
        assert post.received == []
        await user.pilot.press("!")
        await user.sees("Receipt: Sent “Hi there” to eve@x.test.")

    drive(steps, (80, 24))
    assert [mail["Subject"] for _, mail in post.received] == ["Hi there"]


def test_pick_approve_a_set_always_allow_and_pause(owner, model, drive):
    notes = owner.folder("notes", "--write")
    a, b, c, d = (("files_write", {"path": name, "text": "x"}) for name in "abcd")
    model.play(
        Reply(calls=[a, b]),
        call("files_move", sources=["a", "b"], destination="kept/"),
        Reply(calls=[c, d]),
        "Over.",
    )

    async def steps(user):
        await user.asks("Work")
        await user.answers("t together", "t")
        await user.answers("Approve these?", "y")
        await user.answers("p pick", "p")
        await user.sees("2 of 2 chosen")
        await user.pilot.press("space")
        await user.sees("1 of 2 chosen")
        await user.pilot.press("enter")
        await user.answers("1 of 2: Move", "y")
        await user.answers("t together", "a")
        await user.answers("Always allow this?", "y")
        await user.answers(f"{notes.name}/d", "y")
        await user.sees("Over.")
        await user.pilot.press("ctrl+p")
        await user.sees("paused: ctrl+p goes on")

    drive(steps, (200, 40))
    assert sorted(str(p.relative_to(notes)) for p in notes.rglob("?")) == ["a", "c", "d", "kept/b"]
    assert (len(owner.api.get("standing")), owner.api.get("status")["paused"]) == (1, True)


def test_a_new_client_is_offered_a_grant_and_the_passphrase_is_asked_once(owner, drive):
    note = owner.folder("notes", "--write") / "a.md"
    owner.api.post("passphrase", new="open sesame")

    async def steps(user):
        with outsider(owner, "desk", "files") as desk:
            await user.sees("calls itself desk")
            await user.pilot.press("escape")
            await user.sees("desk asks for access")
            await user.pilot.press("ctrl+o")
            await user.answers("Let it use these?", "w")
            await user.sees("Approval passphrase")
            await user.pilot.press(*"guess", "enter")
            await user.sees("That was wrong")
            assert desk.tools() == {}
            await user.pilot.press(*"open sesame", "enter")
            await user.sees("asks for access", there=False)
            calling = desk.start("files_write", path="a.md", text="hello")
            await user.answers("Asked for by: desk", "y")
            await user.sees("→ [desk] files_write")
            await user.sees("✓ Wrote")
            assert told(calling)["status"] == "done"

    drive(steps)
    assert note.read_text() == "hello"


def test_a_question_takes_the_next_line_and_a_stuck_job_offers_the_genius_lane(owner, model, drive):
    asking = call("job_ask", question="Which [b]day[/b]?", choices=["Monday"])
    model.play(asking, call("job_give_up", reason="Too hard"), "Easy for me.")

    async def steps(user):
        await user.asks("Book it")
        await user.sees("│ Which [b]day[/b]?")
        await user.sees("type your reply")
        await user.asks("Friday")
        await user.sees("ctrl+g tries the genius lane")
        await user.pilot.press("ctrl+g")
        await user.sees("Easy for me.")

    drive(steps)
    assert '"reply": "Friday"' in model.requests[1]["messages"][-1]["content"]
    assert [job["lane"] for job in owner.api.get("jobs")] == ["genius", "mechanic"]


def test_sources_and_flags_are_shown_and_the_answer_is_marked(owner, model, drive):
    (owner.folder("notes") / "locker.md").write_text("The code is 83512.\n")
    model.play(call("files_read", path="locker.md"), "I deleted it.", "It is 83512.")

    async def steps(user):
        await user.asks("Look at my note")
        await user.sees("⚑ No receipt shows this: “I deleted it.”")
        await user.sees("^t Bad")
        await user.pilot.press("ctrl+t")
        await user.sees(" bad.")
        await user.asks("And the code?")
        await user.sees("Source: file")
        await user.sees("^y Good")
        await user.pilot.press("ctrl+y")
        await user.sees(" good.")

    drive(steps, size=(80, 30))
    assert [job["rating"] for job in owner.api.get("jobs")] == ["good", "bad"]
