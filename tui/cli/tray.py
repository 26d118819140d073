"""The command that runs the tray."""

import os
import sys

import click

from assistant.client import Home
from launchd.tray import instance
from tui.cli import output


@click.command()
@click.option("--no-icon", is_flag=True, help="Only show notifications.")
@click.option("--quit", "quitting", is_flag=True, help="End the one that is running.")
@output.json_option
def tray(no_icon: bool, quitting: bool) -> None:
    """Show Equerry in the tray or menu bar, and show its notifications, until you quit it.

    It does not start the daemon; its menu can. `equerry service install` starts both at login.
    """
    if quitting:
        said = "The tray has quit." if instance.stop(Home.find()) else "It was not running."
        output.answer({"running": False, "pid": None, "started": False}, said)
        return
    options = [*["--no-icon"] * no_icon, *["--json"] * output.state.json]
    # A process of its own leaves behind all that the command has imported.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "launchd.tray", *options])


COMMANDS = (tray,)
