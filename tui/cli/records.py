"""The commands over the journal itself: its chain, what left the machine, and erasing."""

import click

COMMANDS: tuple[click.Command, ...] = ()
