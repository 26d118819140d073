"""The real tray and daemon, over a real session bus, with a real notification service."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import psutil
import pytest
from jeepney import new_method_call

from assistant.client import Client, NotRunning
from launchd import ondemand
from tests.support.desktop import Host, Session, started
from tests.support.owner import Owner, eventually
from tests.support.scripted import Reply, Scripted, call
from tests.support.terminal import Terminal


def without_colour(icon):
    """Its outline, and where it is white."""
    return icon[::4], tuple(icon[n + 1 : n + 4] == b"\xff" * 3 for n in range(0, len(icon), 4))


class Desktop:
    def __init__(self, owner, session, model):
        self.owner, self.session, self.model = owner, session, model
        owner.env |= session.env
        self.notes = owner.folder("notes", "--write")
        owner.add_model(model)
        self.config = owner.home.config.read_text()
        self.configure()

    def configure(self, more="", terminal=None):
        chosen = f'terminal = "{terminal or self.session.terminal}"'
        self.owner.home.config.write_text(f"{self.config}\n[desktop]\n{chosen}\n{more}")

    @contextmanager
    def tray(self, *flags):
        line = [*self.owner.command, "tray", "--json", *flags]
        with started(line, self.owner.env, stdout=subprocess.PIPE, stderr=None) as process:
            assert json.loads(process.stdout.readline())["started"]
            yield process

    def propose(self, name):
        return self.owner.propose("files_write", path=str(self.notes / name), text="milk")

    def in_background(self, goal, *replies):
        self.model.play(*replies)
        return self.owner.ask(goal, background=True)

    def untold(self):
        return [(each["title"], each["state"]) for each in self.owner.api.get("notices")]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with (
        Session(tmp_path_factory.mktemp("bus")) as session,
        Owner(tmp_path_factory.mktemp("tray")) as owner,
        Scripted() as model,
    ):
        yield Desktop(owner, session, model)


@pytest.fixture
def desktop(shared):
    yield shared
    shared.configure()
    api = shared.owner.api
    for change in api.get("approvals"):
        api.post("changes", change["change"], "reject")
    api.post("notices", "ack", notices=[n["notice"] for n in api.get("notices")], via="app")


def test_every_line_of_the_menu(desktop):
    owner, session, api = desktop.owner, desktop.session, desktop.owner.api
    with session.dunst(), desktop.tray() as tray:
        # The panel comes after the tray, as it may at login.
        host, icons = Host(session), {}

        def state(headline):
            host.shows(headline)
            icons[headline] = host.property("IconPixmap")[0][2]
            return host.property("Status"), list(host.lines())[1:]

        usual = ["Open Equerry", "Pause", "Recent notices…", "Quit the tray"]
        assert state("Idle") == ("Active", usual)
        assert owner.json("tray") == {"running": True, "pid": tray.pid, "started": False}
        host.click("Open Equerry")
        assert session.opened_on() == []
        session.send(new_method_call(host.item, "Activate", "ii", (0, 0)))
        assert session.opened_on() == []
        host.click("Recent notices")
        assert session.opened_on() == ["notices", "--all"]

        def working(_):
            state("Working on 1 job")
            path = str(desktop.notes / "list.md")
            return Reply(calls=[("files_write", {"path": path + n, "text": n}) for n in "ab"])

        job = desktop.in_background("Make_lists", working)["job"]
        change = desktop.propose("_quit_.md")
        status, lines = state("3 changes to approve")
        assert (status, lines[0]) == ("NeedsAttention", "Review 2 changes: Make__lists")
        assert lines[1].endswith("/notes/__quit__.md")
        for line, opens in zip(lines, ([job], [change], []), strict=False):
            host.click(line)
            assert session.opened_on() == ["review", *opens]
        api.post("jobs", job, "cancel")
        api.post("changes", change, "reject")

        question = desktop.in_background("Book it", call("job_ask", question="Which day?"))["job"]
        host.click("Question: Book it")
        assert session.opened_on() == ["show", question]
        api.post("jobs", question, "cancel")

        desktop.configure("[lanes.mechanic]\nday_steps = 1")
        assert [alert["kind"] for alert in api.get("alerts")] == ["spend"]
        host.click("Alert: The mechanic lane")
        assert session.opened_on() == ["report"]
        desktop.configure()
        assert api.get("alerts") == []

        host.click("Pause")
        state("Paused")
        assert api.get("status")["paused"]
        host.click("Resume")
        host.shows("Pause")
        eventually(lambda: not api.get("status")["paused"])

        owner.kill_daemon()
        assert state("Not running")[1][0] == "The daemon ended unexpectedly."
        host.click("Start Equerry")
        host.shows("Idle")
        ondemand.stop(owner.home)
        assert state("Stopped")[1] == [line.replace("Pause", "Start Equerry") for line in usual]
        # A panel that restarts is told of the tray again.
        host = Host(session)
        with pytest.raises(NotRunning):
            Client(owner.home).get("status")
        ondemand.connect(owner.env)
        host.shows("Idle")

        assert len(set(map(without_colour, icons.values()))) == 6
        assert psutil.Process(tray.pid).memory_full_info().pss < 30e6
        host.click("Quit the tray")
        assert tray.wait(60) == 0


def test_with_no_panel_a_notification_reaches_dunst_and_opens_the_review(desktop):
    session, name = desktop.session, "<b>a&amp;.md"
    with session.dunst() as dunst, desktop.tray():
        write = call("files_write", path=str(desktop.notes / name), text="oat milk")
        desktop.in_background("Note <i>milk", write, "Noted.\x1b[2J")
        escaped = f"Create {desktop.notes}/&lt;b&gt;a&amp;amp;.md"
        assert dunst.next() == ("Review 1 change: Note <i>milk", escaped)
        dunst.click()
        command, terminal = session.opened(), Terminal()
        # The command must find the daemon with none of the tray's environment.
        bare = {"TERM": "xterm", "PYTHONPATH": desktop.owner.env["PYTHONPATH"]}
        with subprocess.Popen(command, env=bare, start_new_session=True, **terminal.ends) as review:
            try:
                terminal.after("oat milk")
            finally:
                os.killpg(review.pid, signal.SIGKILL)
        desktop.owner.approve(desktop.owner.waiting()["change"])
        assert dunst.next() == ("Finished: Note <i>milk", "Noted.\\x1b[2J")
        desktop.owner.run("mcp", "files", "--client", "goose")
        assert dunst.next()[0] == "New MCP client: goose"
        eventually(lambda: not desktop.untold())


def test_what_nothing_took_comes_later_and_once(desktop):
    owner, session = desktop.owner, desktop.session
    with desktop.tray():
        host = Host(session)
        for n in range(3):
            desktop.in_background(f"Job {n}", "Done.")
        desktop.in_background("Job 3", Reply("no", status=400))
        host.click("Read 4 notices")
        assert session.opened_on() == ["notices", "--ack"]
        assert host.property("ToolTip")[3] == "Needs attention"
        assert [state for _, state in desktop.untold()] == ["due"] * 4

        with session.dunst() as dunst:
            listed = ["• Failed: Job 3", *(f"• Finished: Job {n}" for n in range(3))]
            assert dunst.next() == ("1 failed job, 3 finished jobs", "\n".join(listed))
            host.shows("Idle")
            eventually(lambda: not desktop.untold())

    now = datetime.now(ZoneInfo("Europe/Berlin"))
    desktop.configure(f'quiet_hours = "{now:%H:%M}-{now + timedelta(hours=1):%H:%M}"')
    with session.dunst() as dunst, desktop.tray():
        host, change = Host(session), desktop.propose("night.md")
        eventually(lambda: any(line.endswith("; 1 held back") for line in host.lines()))
        assert (dunst.news(), desktop.untold()) == ([], [("Review 1 change", "held")])
        ondemand.stop(owner.home)
        desktop.configure("details = false")
        ondemand.connect(owner.env)
        assert dunst.next() == ("Equerry: approval", "Open it to see more.")
        # Answered elsewhere, it leaves the screen.
        eventually(dunst.on_screen)
        owner.api.post("changes", change, "reject")
        eventually(lambda: not dunst.on_screen())
        assert dunst.news() == []


def test_a_passphrase_or_a_missing_terminal_is_no_dead_end(desktop):
    session, api = desktop.session, desktop.owner.api
    with session.dunst() as dunst, desktop.tray():
        host = Host(session)
        api.post("passphrase", new="open sesame")
        host.click("Pause")
        host.click("Resume")
        assert (session.opened_on(), api.get("status")["paused"]) == (["resume"], True)
        api.passphrase = "open sesame"
        api.post("resume")
        api.post("passphrase", new=None)

        desktop.configure(terminal="no-such-term")
        host.click("Recent notices")
        title, text = dunst.next()
        assert title == "That did not work"
        assert text.startswith("The terminal no-such-term cannot be started")
        assert text.endswith("run `equerry notices --all` yourself.")
        host.shows("The terminal no-such-term")


def test_a_new_login_takes_the_tray_over(desktop, monkeypatch):
    with desktop.tray() as old:
        monkeypatch.setitem(desktop.owner.env, "XAUTHORITY", str(desktop.owner.root / "new"))
        monkeypatch.setitem(desktop.owner.env, "WAYLAND_DISPLAY", "new")
        with desktop.tray("--no-icon") as new:
            assert old.wait(60) == -signal.SIGTERM
            assert desktop.owner.json("tray", "--quit")["running"] is False
            assert new.wait(60) == -signal.SIGTERM


def test_without_a_desktop_the_command_lists_them(desktop, monkeypatch):
    owner = desktop.owner
    monkeypatch.setitem(owner.env, "DBUS_SESSION_BUS_ADDRESS", f"unix:path={owner.root}/none")
    # It replaces its process, which a command that is forked for speed cannot report on.
    monkeypatch.setattr(owner, "nursery", None)
    assert "`equerry notices` works without one" in owner.fails("tray")
    job = desktop.in_background("Sum up", "One\nTwo")["job"]
    said = owner.run("notices", "--ack").stdout
    assert said.endswith(f"Finished: Sum up  (new)\n  │ One\n  │ Two\n  equerry show {job}\n")
    assert desktop.untold() == []
    assert owner.api.get("notices", delivered=1)[0]["via"] == "command"
