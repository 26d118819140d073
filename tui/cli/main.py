"""The entry point: the list of commands, and the one place where errors become messages."""

import io
import os
import sys
from itertools import takewhile

import click

from assistant.client import Client
from capabilities.errors import EquerryError
from tui.cli import (
    accounts,
    approving,
    changes,
    clients,
    connect,
    control,
    daemon,
    demo,
    evaluating,
    grants,
    jobs,
    memory,
    output,
    prompts,
    rating,
    records,
    servers,
    shell,
    sources,
    steering,
)


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="equerry")
@output.json_option
@click.pass_context
def equerry(context: click.Context) -> None:
    """A personal assistant that previews each change, proves it happened, and undoes it.

    With no command, opens the terminal app. `equerry demo` tries it on a made-up world.
    """
    if context.invoked_subcommand is None:
        output.need_terminal("`equerry ask GOAL`")
        from launchd import ondemand
        from tui.app import EquerryApp

        ondemand.connect()
        # The app asks on a screen of its own.
        Client.ask_passphrase = None
        EquerryApp(ondemand.connect).run()


for _module in (
    daemon,
    sources,
    accounts,
    shell,
    servers,
    grants,
    clients,
    connect,
    jobs,
    steering,
    rating,
    approving,
    changes,
    control,
    records,
    memory,
    prompts,
    demo,
    evaluating,
):
    for _command in _module.COMMANDS:
        equerry.add_command(_command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Known before parsing, so that a usage error is JSON too. What follows `--` is not ours.
    output.state.json = "--json" in takewhile("--".__ne__, sys.argv[1:])
    Client.ask_passphrase = clients.ask_passphrase
    try:
        equerry.main(prog_name="equerry", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        sys.exit(2)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "equerry"
        message = f"{error.format_message()} See `{command} --help`."
        output.fail(EquerryError("invalid_argument", message), 2)
    except EquerryError as error:
        output.fail(error, 1)
    except click.Abort:
        sys.exit(130)
    except BrokenPipeError:
        os._exit(141)
