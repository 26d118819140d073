"""The app's frame, conversation and trace, against a real daemon."""

import asyncio
import threading
import webbrowser

import pytest
from textual import events

from launchd import ondemand
from tests.support.outside import outsider
from tests.support.owner import eventually
from tests.support.pilot import drive
from tests.support.scripted import Reply, Scripted, call
from tui.app.answer import Answer

HOSTILE = "[@click=app.quit]x[/] \x1b[2J\u202e"
SPELLED = "[@click=app.quit]x[/] \\x1b[2J\\u202e"


@pytest.fixture(scope="module")
def scene(resident):
    with Scripted() as model:
        given = {"provider": "openai", "model": "m", "url": f"{model.url}/v1"}
        resident.api.post("models", name="near", model=given)
        resident.api.post("models", name="far", model=given | {"remote": True})
        (notes := resident.root / "notes").mkdir()
        resident.api.post("sources", name=str(notes), source={"kind": "folder"})
        yield resident, model, notes


def halting(*pieces):
    """A reply that stops after its first piece, and the event that lets it go on."""
    go_on = threading.Event()

    def flow():
        yield pieces[0]
        go_on.wait(60)
        yield from pieces[1:]

    return Reply(pieces=flow()), go_on


def asked(model):
    return [m["content"] for m in model.requests[-1]["messages"] if m["role"] == "user"][-1]


def test_ask_with_a_mention_open_its_source_and_its_step(scene):
    owner, model, notes = scene
    (notes / "my lease.md").write_text("The rent is 1240 euros.\nSigned in May.\n")
    model.play(call("files_read", path="notes/my lease.md"), "The rent is **1240** euros.")

    async def steps(user):
        user.types("Rent in @LEAS")
        await user.sees("notes/my lease.md")
        user.types("", "tab", "ctrl+j")
        user.app.post_message(events.Paste("one\r/quit\r\nthree\x1b"))
        await user.sees("three\\x1b")
        assert model.requests == []
        user.types("", "enter")
        await user.sees("The rent is 1240 euros.")
        assert 'Rent in "notes/my lease.md" \none\n/quit\nthree\\x1b' in asked(model)
        await user.sees("✓ done, 220 tokens")
        await user.sees("Source: file")
        await user.clicks("file notes/my")
        await user.sees("Signed in May.")
        user.types("", "escape")
        await user.clicks("→ files_read")
        await user.sees("path: notes/my lease.md")
        await user.sees("took: ")
        user.types("", "up", "enter")
        await user.sees("tokens: 100 in, 10 out")
        user.types("", "escape")
        await user.sees("Open step", there=False)
        user.types("draft", "up")
        await user.sees("│ /quit")
        user.types("", "down")
        await user.sees("│ draft")

    drive(owner, steps, (120, 40))


def test_steer_stop_and_close_in_the_middle_of_a_job(scene):
    owner, model, _ = scene
    replies = [halting(f"{word} is", " over") for word in ("Monday", "Tuesday", "Sunday")]
    model.play(replies[0][0], "Friday it is.", replies[1][0], replies[2][0])

    async def steps(user):
        user.types("/new", "enter")
        await user.sees("Type below")
        await user.asks("Pick a day")
        await user.sees("Monday is")
        await user.asks("No, Friday")
        await user.sees("Friday it is.")
        assert "Monday is" not in user.screen
        assert "Pick a day\n\nThe owner then said: No, Friday" in asked(model)
        await user.sees("Ask for something")
        await user.asks("Another")
        await user.sees("Tuesday is")
        user.types("", "escape")
        await user.sees("Cancelled by the owner.")
        await user.asks("A third")
        await user.sees("Sunday is")

    drive(owner, steps)
    for _, go_on in replies:
        go_on.set()
    jobs = [owner.job(each["job"]) for each in owner.api.get("jobs", limit=3)]
    assert [job["answer"] for job in jobs] == [
        "Sunday is over",
        "Cancelled by the owner.",
        "Friday it is.",
    ]


def test_search_resume_read_back_switch_and_forget(scene):
    owner, model, _ = scene
    model.play(*(f"Quince {n}." for n in range(5)), "Other.", "From afar.")
    job = None
    for n in range(5):
        job = owner.ask(f"Straße {n}", follows=job)["job"]
    owner.ask("Something else")

    async def steps(user):
        await user.sees("Other.")
        await user.press("ctrl+b", "ctrl+k")
        await user.sees("Switch model")
        assert "Cancel the running job" not in user.screen
        user.types("past", "enter")
        await user.sees("1 job ·")
        user.types("STRASSE 1", "enter")
        await user.sees("↑ earlier")
        assert ("Quince 4." in user.screen, "Straße 0" in user.screen) == (True, False)
        user.types("", "pageup")
        await user.sees("Quince 0.")
        await user.asks("/model nobody")
        await user.sees("No model is named nobody")
        assert user.app.chat.prompt.text == "/model nobody"
        await user.asks("/model far")
        await user.sees("m · remote · $0.00")
        await user.asks("More")
        await user.sees("Ask for something")
        await user.sees("From afar.")
        await asyncio.to_thread(owner.api.post, "forget", ids=[job])
        await user.sees("(This was forgotten.)")
        assert "Quince 4." not in user.screen
        await user.asks("/theme")
        await asyncio.to_thread(eventually, (owner.home.data / "theme").exists)

    drive(owner, steps, (100, 60))
    (latest,) = owner.api.get("jobs", limit=1)
    assert (latest["model"], "Quince 3." in str(model.requests[-1])) == ("far", True)


def test_outside_text_is_inert_and_a_link_shows_its_address_first(scene, monkeypatch):
    owner, model, notes = scene
    name = "[b]pad" + " " * 60 + "\u202egpj\x1b.md"
    (notes / name).write_text(f"Code 83512 {HOSTILE}" + "\n" * 200 + "the end\n")
    links = "[your bank](https://evil.test/%1b) [run](file:///etc/passwd) [b](http://a.test@b.test)"
    table = "| h |\n|---|\n| [/boom] |"
    answer = (
        f"Code 83512 {HOSTILE}\n\n{links}\n\n{table}\n\n```\n" + "\n" * 90 + "```\nReceipt: Sent."
    )
    model.play(call("files_read", path=name), answer)
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda address: not opened.append(address))
    monkeypatch.setenv("DISPLAY", ":none")

    def harmless(user):
        return not {"\x1b", "\u202e"} & {*user.screen}

    async def steps(user):
        assert user.app.theme == "equerry-light"
        await user.press("ctrl+n")
        await user.asks("Read")
        await user.sees("Source: file notes/[b]pad \\u202egpj\\x1b.md")
        for text in (SPELLED, "your bank (https://evil.test/%1b)", "[run](file:///etc/passwd)"):
            assert text in user.screen
        assert "[b](http://a.test@b.test)" in user.screen
        assert "\n   Receipt: Sent." in user.screen
        assert "blank lines]" in user.screen
        assert harmless(user)
        await user.pilot.hover(offset=user.place_of("[/boom]"))
        assert not any(
            "boom" in str(each.tooltip) for each in user.app.query_one(Answer).query("*")
        )
        await user.clicks("your bank")
        await user.sees("Open this link?")
        assert ("https://evil.test/%1b" in user.screen, opened) == (True, [])
        user.types("o")
        await asyncio.to_thread(eventually, lambda: opened)
        await user.asks("/sources")
        await user.sees("enter open")
        assert harmless(user)
        user.types("", "enter")
        await user.sees("the end")
        assert SPELLED in user.screen
        assert harmless(user)

    (owner.home.data / "theme").write_text("equerry-light")
    drive(owner, steps, (130, 50))
    assert opened == ["https://evil.test/%1b"]


def test_background_work_and_clients_are_traced_and_a_notice_waits_for_the_owner(scene):
    owner, model, _ = scene
    model.play("All tidy.")
    owner.api.post("grants", client="desk", server="files")

    def due():
        return [each["kind"] for each in owner.api.get("notices") if each["state"] == "due"]

    async def steps(user):
        await user.press("ctrl+n")
        owner.api.post("jobs", goal=f"Tidy {HOSTILE}", background=True)
        await user.sees("[background] Tidy [@click")
        await user.sees("● Finished")
        assert "finished" in due()
        with outsider(owner, "desk", "files") as desk:
            await asyncio.to_thread(desk.start("files_list").result, 60)
        await user.sees("→ [desk] files_list")
        user.types("", "f4")
        await user.sees("Clear them all")
        user.types("", "enter")
        await user.sees("   All tidy.")
        await user.sees("● Finished", there=False)
        await asyncio.to_thread(eventually, lambda: "finished" not in due())
        user.types("", "f1")
        await user.sees("Mention a file")

    drive(owner, steps, (140, 40))


def test_it_reconnects_after_a_crash_and_leaves_a_stopped_daemon_alone(scene):
    owner, model, _ = scene
    broken, go_on = halting("Half an ans", "wer")
    model.play(broken, "Half an answer, and the rest.")

    async def steps(user):
        await user.press("ctrl+n")
        await user.asks("Go on through it")
        await user.sees("Half an ans")
        await asyncio.to_thread(owner.kill_daemon)
        await user.sees("and the rest.")
        await user.sees("Ask for something")
        # The request is in the conversation and in the trace.
        assert (user.screen.count("Half an ans"), user.screen.count("Go on through it")) == (1, 2)
        await asyncio.to_thread(ondemand.stop, owner.home)
        await user.sees("The daemon was stopped.")
        assert not owner.home.socket.exists()
        await asyncio.to_thread(lambda: owner.api.post("pause"))
        await user.sees("paused: ctrl+p")
        user.types("", "ctrl+p")
        await user.sees("paused: ctrl+p", there=False)

    drive(owner, steps, (120, 50))
    go_on.set()
