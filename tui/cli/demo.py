"""The `demo` command."""

import signal
import sys
from functools import partial
from typing import Any

import click

from capabilities.trace import Line
from launchd.ondemand import connect
from tui.cli import output, watch
from tui.cli.sources import PROVIDERS, add_model


@click.command()
@click.argument("goal", nargs=-1)
@click.option(
    "--provider", type=PROVIDERS, help="Choose, in place of Ollama or the embedded model."
)
@click.option("--model", help="The model's name at that provider.")
@click.option("--url", help="Where the provider is, if not at its usual address.")
@click.option("--key-stdin", is_flag=True, help="Read an API key from stdin.")
@output.json_option
def demo(goal: tuple[str, ...], key_stdin: bool, **chosen: Any) -> None:
    """Try Equerry on a made-up week of documents, mail and events.

    It opens the app; with a GOAL, or with no terminal, it runs one job. It needs no account,
    touches nothing of yours, and removes everything afterwards but a downloaded model.
    """
    from tui.demo import choice, stage, world

    key = output.secret("The key", True, "--key-stdin") if key_stdin else ""
    model = choice.choose(**chosen)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    with stage.Stage() as staged:
        output.say(Line(f"Setting up a made-up world, with the model {model['model']}.", "quiet"))
        client = connect(staged.env)
        add_model(client, "demo", model, key)
        staged.populate(client, errands=True)
        if not goal and output.interactive():
            from tui.app import EquerryApp

            EquerryApp(partial(connect, staged.env), world.WELCOME, world.SUGGESTIONS).run()
            return
        if not goal:
            output.say("Things to ask:", *(f'  equerry demo "{s}"' for s in world.SUGGESTIONS))
        job = client.post("jobs", goal=" ".join(goal) or world.SUGGESTIONS[0])
        output.say(Line(f"> {job['goal']}", "strong"))
        ended = watch.watch(client, job["job"], live=True, asking=not output.state.json)
        watch.conclude(ended, shown=True, waiting_advice="Nobody said yes, so it was not done.")


COMMANDS = (demo,)
