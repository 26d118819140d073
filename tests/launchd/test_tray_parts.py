"""The tray's parts that need no bus."""

import sys

import pytest

from assistant.client import Home
from capabilities.errors import EquerryError
from launchd.tray import telling, terminal, tray
from launchd.tray.desk import Action
from launchd.tray.glance import Approval, Glance, Notice
from launchd.tray.menu import view_of


class Screen:
    """A desktop that keeps what it is given."""

    def __init__(self):
        self.notes, self.taking = {}, True

    def notify(self, note):
        self.notes |= {note.key: note} if self.taking else {}
        return self.taking

    def withdraw(self, key):
        del self.notes[key]

    def draw(self, view):
        self.view = view

    def titles(self):
        return [note.title for note in self.notes.values()]


def notice(number, kind, key=None, **more):
    said = f"{kind} {number}", f"text {number}", ("show",), key or f"k{number}"
    return Notice(number, kind, "due", *said, pressing=kind == "approval", **more)


def glance(*notices):
    return Glance(running=True, notices=notices)


@pytest.fixture
def home(tmp_path):
    (home := Home.find({"EQUERRY_HOME": str(tmp_path)})).create()
    return home


def test_a_pile_never_buries_a_reminder_or_an_approval():
    teller = telling.Teller(screen := Screen())
    pile = [notice(n, "finished") for n in range(40)]
    pile += [notice(n, "approval") for n in range(40, 44)] + [notice(50, "reminder")]
    screen.taking = False
    assert (teller.tell(glance(*pile)), teller.unacknowledged) == (45, set())
    screen.taking = True
    assert (teller.tell(glance(*pile)), len(teller.unacknowledged)) == (0, 45)
    reminder, approvals, rest = screen.notes.values()
    assert (reminder.text, reminder.stays) == ("text 50", True)
    assert (approvals.title, approvals.action) == ("4 approvals", Action("open", ("review",)))
    assert (rest.title, rest.text.splitlines()[-1]) == ("40 finished jobs", "and 32 more")

    teller.tell(glance(pile[43]))
    assert "4 approvals" in screen.titles()
    teller.tell(glance())
    assert screen.titles() == ["reminder 50", "40 finished jobs"]


def test_what_is_shown_but_not_yet_acknowledged_is_not_shown_again():
    teller = telling.Teller(screen := Screen())
    teller.tell(glance(notice(1, "reminder")))
    screen.notes.clear()
    assert (teller.tell(glance(notice(1, "reminder"))), screen.notes) == (0, {})


def test_a_trickle_becomes_one_summary_and_a_repeated_failure_one_notification():
    teller = telling.Teller(screen := Screen())
    for n in range(10):
        teller.tell(glance(notice(n, "failed", key="failed:routine")))
    assert screen.titles() == ["failed 9"]
    for n in range(10, 30):
        teller.tell(glance(notice(n, "finished")))
    assert screen.titles()[1:] == ["finished 10", "finished 11", "1 failed job, 20 finished jobs"]


def test_the_app_has_the_first_say_on_what_was_asked_at_a_keyboard(monkeypatch):
    monkeypatch.setattr(telling.time, "monotonic", lambda: clock)
    teller, clock = telling.Teller(screen := Screen()), 100
    asked = glance(notice(1, "approval", attended=True))
    assert (teller.tell(asked), screen.notes) == (0, {})
    clock = teller.next_due
    teller.tell(asked)
    assert (screen.titles(), teller.next_due) == (["approval 1"], None)


def test_a_daemon_that_stays_down_is_told_of_once_and_a_stopped_one_never(home, monkeypatch):
    monkeypatch.setattr(tray, "DOWN_SECONDS", 0)
    it = tray.Tray(home, screen := Screen())
    assert (it.update(), screen.view.state, screen.notes) == (None, "stopped", {})
    home.socket.touch()
    home.config.write_text('\ufeff[desktop]\r\nquiet_hours = "0-24"\r\n')
    assert (it.update(), screen.view.state, screen.notes) == (0, "trouble", {})
    home.config.write_text("broken [")
    assert (it.update(), screen.notes["down"].action) == (None, Action("start"))
    home.socket.unlink()
    assert (it.update(), screen.notes) == (None, {})


def test_the_menu_is_bounded_and_inert():
    loud = Approval("", "a\n\u202e\0" + "b" * 500 + "/end.md", ("review", "c1"), 1)
    view = view_of(Glance(running=True, approvals=(loud,) * 500, alerts=("Spend\x1b",) * 9))
    assert (view.state, view.headline) == ("trouble", "Needs attention, 500 changes to approve")
    assert view.items[1] == ("Alert: Spend\\x1b", Action("open", ("report",)))
    assert len(view.items) < 25
    assert all(item.label.isprintable() and len(item.label) <= 64 for item in view.items)
    assert view.items[5].label.endswith("b/end.md")


@pytest.mark.parametrize(
    ("installed", "env", "chosen", "line"),
    [
        ("", {}, "", None),
        ("xterm kitty", {}, "", "kitty a|b c"),
        ("xterm foot", {}, "", "xterm -e a|b c"),
        ("xterm foot", {"WAYLAND_DISPLAY": "w"}, "", "foot a|b c"),
        ("kitty konsole", {"XDG_CURRENT_DESKTOP": "KDE"}, "", "konsole -e a|b c"),
        ("kitty kgx", {"XDG_CURRENT_DESKTOP": "ubuntu:GNOME"}, "", "kgx -- a|b c"),
        ("kgx xdg-terminal-exec", {"XDG_CURRENT_DESKTOP": "GNOME"}, "", "xdg-terminal-exec a|b c"),
        ("xdg-terminal-exec wezterm", {"TERMINAL": "wezterm"}, "", "wezterm start -- a|b c"),
        ("tilix", {"TERMINAL": "gone"}, "", "tilix -e 'a|b' c"),
        ("xterm", {}, "xfce4-terminal", "xfce4-terminal -x a|b c"),
        ("xterm", {}, "mine --title 'x' -c", "mine --title x -c a|b c"),
        ("xterm", {}, ["mine", "run"], "mine run a|b c"),
    ],
)
def test_which_terminal_opens(tmp_path, installed, env, chosen, line):
    for name in installed.split():
        (tmp_path / name).touch(0o755)
    found = terminal.line_for(chosen, ["a|b", "c"], {**env, "PATH": str(tmp_path)})
    assert (found and " ".join(found).removeprefix(f"{tmp_path}/")) == line


@pytest.mark.parametrize(
    ("chosen", "said"),
    [("", "No terminal emulator was found"), ("/bin/false", "status 1"), ("a 'b", "quotation")],
)
def test_no_terminal_is_said_with_the_command_to_type(home, monkeypatch, chosen, said):
    monkeypatch.setenv("PATH", str(home.run))
    monkeypatch.delenv("TERMINAL", raising=False)
    home.config.write_text(f'[desktop]\nterminal = "{chosen}"')
    with pytest.raises(EquerryError, match=f"{said}.* run `equerry review c1` yourself"):
        terminal.open_on(home, ["review", "c1"])


def test_the_script_for_macos_runs_its_words_as_they_are_and_goes(home, monkeypatch):
    home.config.write_text('[desktop]\nterminal = ["/bin/sh"]')
    monkeypatch.setattr(sys, "platform", "darwin")
    odd = home.data / "a \"b\" '$(c)'"
    monkeypatch.setattr(terminal, "command_for", lambda *_: ["touch", str(odd)])
    terminal.open_on(home, ["review"])
    assert (odd.exists(), list(home.run.iterdir())) == (True, [])
