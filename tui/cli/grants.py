"""The commands that give, list and revoke grants."""

import click

COMMANDS: tuple[click.Command, ...] = ()
