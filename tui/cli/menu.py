"""The top of the command line: commands in groups, each imported only when it is wanted."""

import os
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

import click
from click.shell_completion import CompletionItem

from tui.cli import examples

# For each heading, its commands: the modules in `tui.cli` that build one, and a line of help.
Groups = Mapping[str, Mapping[str, tuple[str, str]]]

# Words that people try, and that no spelling check would lead to the right command.
_MEANT = {
    "chat": "ask",
    "delete": "remove",
    "init": "setup",
    "list": "jobs",
    "log": "history",
    "ls": "jobs",
    "rm": "remove",
    "start": "daemon start",
    "status": "daemon status",
    "stop": "daemon stop",
    "version": "--version",
}


class _Loading(Mapping[str, click.Command]):
    def __init__(self, groups: Groups) -> None:
        self.entries = {name: entry for group in groups.values() for name, entry in group.items()}

    def __getitem__(self, name: str) -> click.Command:
        modules = [import_module(f"tui.cli.{each}") for each in self.entries[name][0].split()]
        (command,) = (each for each in modules[0].COMMANDS if each.name == name)
        examples.attach(command, name)
        if "_EQUERRY_COMPLETE" in os.environ:
            from tui.cli import completing

            completing.attach(command, name)
        return command  # type: ignore[no-any-return]

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


class Menu(click.Group):
    def __init__(self, *arguments: Any, groups: Groups, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._groups, self._loading = groups, _Loading(groups)
        self.commands = self._loading  # type: ignore[assignment]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for heading, group in self._groups.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), said) for name, (_, said) in group.items()])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for line in examples.FIRST:
                formatter.write(f"  {line}\n")
        formatter.write("\n`equerry COMMAND --help` has a command's options and examples.\n")

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        word = args[0]
        if word in self.commands or word.startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        if word == "help":
            return super().resolve_command(ctx, [*args[1:], "--help"])
        meant = "ask" if " " in word else _MEANT.get(word)
        if not meant:
            return super().resolve_command(ctx, args)
        said = f"No such command {word[:60]!r}. Did you mean `equerry {meant}`?"
        raise click.UsageError(said, ctx)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        named = [
            CompletionItem(name, help=said)
            for name, (_, said) in self._loading.entries.items()
            if name.startswith(incomplete)
        ]
        return named + click.Command.shell_complete(self, ctx, incomplete)
