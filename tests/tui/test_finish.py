"""The command's tables, colour, progress and completion."""

import subprocess
import sys

import click
import pytest
from click.shell_completion import BashComplete
from rich.cells import cell_len

from tests.support.owner import Owner
from tui import meters
from tui.cli import completing, output
from tui.cli.main import equerry

ROWS = [
    {"job": "j1", "status": "succeeded", "goal": "日本語 " * 40},
    {"job": "j22", "status": "failed", "goal": "two\nlines \x1b[2J"},
]
COLUMNS = ("job", "status", "goal")


def test_a_piped_table_is_bare_and_whole(capsys):
    output.say(*output.table(ROWS, COLUMNS, "", dated=True))
    first, second = capsys.readouterr().out.splitlines()
    assert first == "j1   succeeded  " + ROWS[0]["goal"].strip()
    assert second == "j22  failed     two lines \\x1b[2J"


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_heading_that_fits(capsys, monkeypatch, no_color):
    for name, value in {"COLUMNS": "50", "NO_COLOR": no_color, "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    output.say(*output.table(ROWS, COLUMNS, ""))
    printed = capsys.readouterr().out
    assert ("\x1b[31mfailed" in printed, "\x1b" in printed) == (not no_color, not no_color)
    lines = click.unstyle(printed).splitlines()
    assert lines[0] == "JOB  STATUS     GOAL"
    assert lines[1].endswith("…")
    assert cell_len(lines[1]) == 50


def test_a_bar_says_how_far_it_is_and_how_long_is_left():
    assert meters.bar(1, 4, 8) == ("██", "░░░░░░")
    assert meters.figures(999_000, 1_000_000, "bytes") == " 99%  999.0 kB of 1.0 MB"
    assert [meters.time_left(10, left, 5) for left in (0, 20, 600)] == [
        "",
        "10 s left",
        "5 min left",
    ]


@pytest.fixture
def completed(monkeypatch):
    def complete(owner, *words):
        monkeypatch.setenv("EQUERRY_HOME", owner.env["EQUERRY_HOME"])
        monkeypatch.setenv("_EQUERRY_COMPLETE", "bash_complete")
        found = BashComplete(equerry, {}, "equerry", "").get_completions(
            list(words[:-1]), words[-1]
        )
        return [each.value for each in found]

    return complete


def test_completion_starts_no_daemon(tmp_path, completed):
    owner = Owner(tmp_path)
    assert completed(owner, "hist") == ["history"]
    assert completed(owner, "add", "folder", "--wr") == ["--write"]
    assert completed(owner, "grant", "cursor", "cale") == ["calendar"]
    assert completed(owner, "show", "") == []
    assert not owner.home.lock.exists()


def test_ids_and_names_are_completed_also_by_bash_itself(owner, completed):
    (folder := owner.root / "my $notes").mkdir()
    owner.api.post("sources", name=str(folder), source={"kind": "folder"}, write=True)
    change = owner.propose("files_write", path=str(folder / "a.txt"), text="a")
    assert completed(owner, "remove", "") == [f"'{folder}'"]
    assert completed(owner, "call", "files_wr") == ["files_write"]
    assert completed(owner, "undo", "") == []
    script = """eval "$(equerry completion bash)"; COMP_WORDS=(equerry approve c); COMP_CWORD=2
        _equerry_completion equerry; echo "${COMPREPLY[@]}" """
    (program := owner.root / "equerry").write_text(
        f'#!/bin/sh\nexec {" ".join(owner.command)} "$@"'
    )
    program.chmod(0o700)
    env = owner.env | {"PATH": f"{owner.root}:{owner.env['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True).strip() == change


def test_each_offer_belongs_to_a_parameter():
    def below(command, path):
        yield from (f"{path} {each.name}" for each in command.params)
        for name, each in getattr(command, "commands", {}).items():
            yield from below(each, f"{path} {name}")

    known = list(below(equerry, " equerry"))
    assert [end for end in completing.OFFERS if not any(k.endswith(f" {end}") for k in known)] == []
