"""The command that runs the tray."""

import os
import sys

import click

from tui.cli import output


@click.command()
@click.option("--no-icon", is_flag=True, help="Only show notifications.")
@output.json_option
def tray(no_icon: bool) -> None:
    """Show Equerry in the tray or menu bar, and show its notifications, until you quit it.

    It does not start the daemon; its menu can. `equerry service install` starts both at login.
    """
    options = [*["--no-icon"] * no_icon, *["--json"] * output.state.json]
    # A process of its own leaves behind all that the command has imported.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "launchd.tray", *options])


COMMANDS = (tray,)
