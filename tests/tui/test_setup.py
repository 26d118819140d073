import json
import os
import socket
import subprocess

import pytest

from launchd import ondemand
from tests.support import manager
from tests.support.diaries import event
from tests.support.pilot import drive
from tests.support.scripted import Scripted
from tests.support.servers import ADDRESS, PASSWORD, USER, message
from tests.support.terminal import Terminal
from tui import first_run
from tui.app.setup import accounts, folder


@pytest.fixture
def newcomer(owner, monkeypatch):
    """The app runs in this process, so that gets the owner's environment, and a home of its own."""
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR"):
        owner.env.pop(name, None)
        monkeypatch.delenv(name, raising=False)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        owner.env |= {"HOME": str(owner.root), "OLLAMA_HOST": f"127.0.0.1:{deaf.getsockname()[1]}"}
        manager.put_on_path(owner.root / "manager", owner.env)
        for name, value in owner.env.items():
            monkeypatch.setenv(name, value)
        yield owner


def states(owner):
    return {view["name"]: view for view in owner.api.get("sources")}


def test_the_whole_set_up_with_a_wrong_password_on_the_way(newcomer, post, diary, monkeypatch):
    (documents := newcomer.root / "Documents").mkdir()
    (documents / "rent.txt").write_text("The rent is due.")
    (newcomer.root / ".cursor").mkdir()
    (cursor := newcomer.root / ".cursor/mcp.json").write_text('{"mcpServers": {"mine": {}}}')
    post.deliver(message("Lunch?", "Are you free?", To=ADDRESS))
    diary.put(event("Dentist"))

    async def steps(user):
        guide = user.app.screen
        await user.sees("Running here, with 1 suitable model")
        await user.sees("▼")
        await user.press("ctrl+s")
        await user.sees("~/Documents")
        guide.step.put(write=True)
        await user.press("enter")

        await user.sees("Mail is copied")
        guide.step.put(address=ADDRESS, more=True)
        await user.press("enter")
        await user.sees("IMAP server")
        smtp = f"smtp://127.0.0.1:{post.smtp.port}"
        guide.step.put(imap=post.imap_url, smtp=smtp, user=USER, password="wrong")
        typed = guide.step.values
        await user.press("enter")
        await user.sees("refused the password")
        assert (guide.step.values, "example" in states(newcomer)) == (typed, False)
        assert "wrong" not in user.screen
        guide.step.put(password=PASSWORD)
        await user.press("enter")

        await user.sees("Calendars are copied")
        guide.step.put(url=diary.url, user=USER, password=PASSWORD)
        await user.press("ctrl+s")
        await user.sees("This writes ~/.config/systemd/user/")
        await user.clicks("Install")
        await user.clicks("Cursor, in ~/.cursor/mcp.json")
        await user.sees("could run `equerry approve` for itself")
        await user.press("ctrl+s")
        for shown in ("That is all", "1 file", "1 message", "1 event", "Starts when you log in"):
            await user.sees(shown)
        await user.press("enter")
        await user.sees("Lunch?")
        await user.sees("m · local")

    with Scripted("ollama") as ollama:
        monkeypatch.setenv("OLLAMA_HOST", ollama.url)
        drive(newcomer, steps, size=(80, 24), page="home", guided=True)
        assert ollama.requests == []
    added = states(newcomer)
    assert list(added) == ["m", str(documents), "example", "calendar"]
    assert added[str(documents)]["access"] == {"files": "change"}
    assert list(json.loads(cursor.read_text())["mcpServers"]) == ["mine", "equerry"]
    assert newcomer.api.get("status")["manager"] == "systemd"
    assert {grant["client"] for grant in newcomer.api.get("grants")} == {"assistant"}


def test_every_step_can_be_skipped_and_done_later(newcomer, model):
    (newcomer.root / "manager/unreachable").touch()
    assert first_run.is_due(newcomer.home, newcomer.api.get("status"))
    model.key = "sk-right"

    async def steps(user):
        await user.sees("Not running here")
        user.app.screen.step.put(where="embedded")
        await user.sees("It often fails at longer tasks")
        for shown in (
            "Its path",
            "Mail is",
            "Calendars are",
            "cannot be installed",
            "None of these",
        ):
            await user.press("escape")
            await user.sees(shown)
        await user.press("escape", "escape")
        await user.sees("Add a calendar to see your day")
        assert not first_run.is_due(newcomer.home, newcomer.api.get("status"))

        await user.clicks("Choose a model")
        await user.sees("Not running here")
        step = user.app.screen.step
        step.put(where="cloud", cloud="other", url=f"{model.url}/v1", model="m", key_stdin="sk-no")
        await user.press("ctrl+s")
        await user.sees("✗")
        step.put(key_stdin="sk-right")
        await user.press("ctrl+s")
        await user.sees("Its path")
        await user.press("ctrl+g")
        await user.sees("Choose a model", there=False)

    drive(newcomer, steps, size=(80, 24), page="home", guided=True)
    left = [step["step"] for step in newcomer.json("setup")["steps"] if not step["done"]]
    assert left == ["folder", "mail", "calendar", "service", "clients"]


def test_a_machine_with_no_keyring_is_offered_a_key_file(newcomer):
    del newcomer.env["EQUERRY_PASSPHRASE_FILE"]
    home, terminal = newcomer.home, Terminal()
    with subprocess.Popen(newcomer.command, env=newcomer.env, **terminal.ends) as app:
        try:
            terminal.after("in that file? [y/N]", "y\n")
            terminal.after("any step can wait", "\x11")
            terminal.after("\x1b[?1049l")
        finally:
            app.terminate()
    key = home.key_file.read_text()
    assert home.key_file.stat().st_mode & 0o777 == 0o600
    ondemand.stop(home)
    newcomer.json("setup", "--key-file")
    assert home.key_file.read_text() == key
    newcomer.api.post("sources", name=str(newcomer.root), source={"kind": "folder"})
    assert newcomer.refused("files_read", path=str(home.key_file))["code"] == "denied"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("mail.example.org", "smtps://mail.example.org"),
        ("mail.example.org:587", "smtp://mail.example.org:587"),
        ("smtp://[::1]:2525", "smtp://[::1]:2525"),
    ],
)
def test_a_bare_host_gets_tls(typed, meant):
    assert accounts.server_url("smtp", typed) == meant


def test_a_dropped_path_is_taken_as_it_was_meant(tmp_path):
    os.mkdir(path := f"{tmp_path}/my notes")
    forms = path, f"'{path}'", path.replace(" ", "\\ "), f"file://{path.replace(' ', '%20')}"
    assert set(map(folder.as_dropped, forms)) == {path}
