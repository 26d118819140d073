"""The command that leads through the set-up, and the opening of the app."""

import click

from assistant.client import Client, Home
from capabilities.errors import EquerryError
from capabilities.trace import Line
from launchd import ondemand
from tui import first_run
from tui.cli import output
from tui.source_words import short_path

_STEPS = {
    "model": "equerry add model NAME --provider ollama --model MODEL",
    "folder": "equerry add folder PATH",
    "mail": "equerry add mail NAME --address ADDRESS",
    "calendar": "equerry add calendar NAME --address ADDRESS",
    "service": "equerry service install",
    "clients": "equerry connect PROGRAM --write",
}
_KEY_FILE = """
Equerry keeps your passwords in an encrypted vault, and the vault's key in the
keyring. It can keep a random key in a file instead, which only you can read:

  {}

That is weaker: any program that runs as you, and any backup of that file and
the vault together, can then open the vault.
"""


@click.command()
@click.option("--key-file", is_flag=True, help="With no keyring: keep the vault's key in a file.")
@output.json_option
def setup(key_file: bool) -> None:
    """Choose a model, add a folder, mail and a calendar, and connect other programs.

    Any step can be skipped. Without a terminal, it lists what is left, with the command for each.
    """
    home = Home.find()
    if key_file and first_run.can_take_key_file(home):
        first_run.make_key_file(home)
    elif key_file and not home.key_file.exists():
        raise EquerryError("invalid_state", "The vault has a key already. Leave out --key-file.")
    if output.interactive():
        open_app(guided=True)
        return
    from launchd import service

    client = ondemand.connect()
    done = {view["kind"] for view in client.get("sources")}
    done |= {"service"} if service.status().installed else set()
    done |= {"clients"} if client.get("clients") else set()
    steps = [{"step": step, "done": step in done, "command": how} for step, how in _STEPS.items()]
    lines = (
        Line(f"✓ {step}", "good") if step in done else Line(f"○ {step}: {how}")
        for step, how in _STEPS.items()
    )
    output.answer({"steps": steps}, *lines)


def open_app(*, guided: bool = False) -> None:
    client = _started()
    guided = guided or first_run.is_due(client.home, client.get("status"))
    from tui.app import EquerryApp

    # The app asks on a screen of its own.
    Client.ask_passphrase = None
    EquerryApp(ondemand.connect, page="home", guided=guided).run()


def _started() -> Client:
    try:
        return ondemand.connect()
    except EquerryError as error:
        home = Home.find()
        if not ("--key-file" in error.message and first_run.can_take_key_file(home)):
            raise
        cause = error.message.partition(". ")[0]
        output.say(Line("Welcome to Equerry.\n", "strong"), Line(f"{cause}.", "heed"))
        output.say(_KEY_FILE.format(short_path(str(home.key_file))))
        if (output.ask("Keep the key in that file? [y/N]") or "").lower() not in ("y", "yes"):
            raise
    first_run.make_key_file(home)
    return ondemand.connect()


COMMANDS = (setup,)
