import importlib
import pkgutil
import shlex
import subprocess
import sys

import click
import pytest

import tui.cli
from tui.cli import examples
from tui.cli.main import GROUPS, equerry


def test_every_command_is_in_a_group_which_names_all_its_modules():
    listed = {name: entry[0].split() for group in GROUPS.values() for name, entry in group.items()}
    for each in pkgutil.iter_modules(tui.cli.__path__):
        module = importlib.import_module(f"tui.cli.{each.name}")
        for command in getattr(module, "COMMANDS", ()):
            assert listed[command.name][0] == each.name
    for name, command in equerry.commands.items():
        below = getattr(command, "commands", {}).values()
        assert {c.callback.__module__.split(".")[-1] for c in below} <= set(listed[name])


def test_help_loads_no_command_and_fits_the_terminal():
    code = (
        "import atexit, sys, tui.entry; sys.argv[1:] = ['--help'];"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); tui.entry.main()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"tui.cli.jobs", "http.client", "rich", "pydantic"} & set(done.stderr.split())
    assert all(f"\n{heading}:\n" in done.stdout for heading in [*GROUPS, "Examples"])
    assert max(map(len, done.stdout.splitlines())) <= 80


def test_each_example_parses_and_is_in_its_commands_help():
    for path, lines in examples.EXAMPLES.items():
        command = equerry
        for name in path.split():
            command = command.commands[name]
        assert f"equerry {lines[0]}" in command.get_help(click.Context(command))
        for line in lines:
            command, words = equerry, shlex.split(line.partition(" < ")[0])
            while isinstance(command, click.Group) and words:
                command = command.commands[words.pop(0)]
            command.make_context(path, words)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("histroy", "'history'"), ("status", "daemon status"), ("What is on?", "equerry ask")],
)
def test_a_mistyped_command_gets_a_suggestion(typed, meant):
    with pytest.raises(click.UsageError) as refusal:
        equerry.main([typed], standalone_mode=False)
    assert meant in refusal.value.format_message()
