"""The entry point: the list of commands, and the one place where errors become messages."""

import io
import os
import sys
from itertools import takewhile

import click

from capabilities.errors import EquerryError
from tui.cli import output
from tui.cli.menu import Groups, Menu

# A command is in the COMMANDS of the first module named. Any others add commands below it.
GROUPS: Groups = {
    "Get started": {
        "setup": ("setup", "Be led through a model, a folder, mail and a calendar"),
        "demo": ("demo", "Try it on a made-up week of documents, mail and events"),
        "add": (
            "sources accounts shell servers web databases repos channels",
            "Add a folder, account, model and more",
        ),
        "completion": ("completing", "Print the script for tab completion in your shell"),
        "doctor": ("daemon", "Try every source and model, and say what is wrong"),
    },
    "Ask": {
        "ask": ("jobs", "Give the assistant a job"),
        "fix": ("repos", "Fix a bug in a repo, up to its pull request"),
        "jobs": ("jobs", "List jobs, newest first"),
        "show": ("jobs", "Show a job with its trace, or a change with its outcome"),
        "conversations": ("steering", "List or search past conversations"),
        "steer": ("steering", "Add to the request of a job at work"),
        "reply": ("steering", "Answer a job's question"),
        "cancel": ("jobs", "Stop a job"),
        "retry": ("steering", "Have a job that waits for its model try it now"),
        "escalate": ("steering", "Ask again in the genius lane"),
        "rate": ("rating", "Mark an answer good or bad"),
    },
    "Approve and undo": {
        "approvals": ("approving", "Show the changes that wait for your answer"),
        "review": ("approving", "Open what waits on a screen, with yes and no"),
        "approve": ("approving", "Say yes to a change"),
        "reject": ("approving", "Say no to a change"),
        "edit": ("approving", "Alter a waiting change"),
        "history": ("changes", "List the changes that were answered"),
        "undo": ("changes", "Take back a change, or all that a job changed"),
        "settle": ("changes", "Settle a change whose outcome is unknown"),
        "standing": ("control", "List or revoke standing approvals"),
    },
    "Sources and tools": {
        "sources": ("sources", "List the sources and models, and how each is doing"),
        "sync": ("sources", "Bring search up to date"),
        "login": ("accounts", "Renew an account's password or sign-in"),
        "remove": ("sources", "Remove a source or a model"),
        "servers": ("servers", "List and review third-party MCP servers"),
        "shell": ("shell", "Choose what the shell does with no sandbox"),
        "tools": ("jobs", "List the tools that your sources give"),
        "call": ("jobs", "Call one tool through the gate, with no model"),
    },
    "The assistant": {
        "memory": ("memory", "List, search and edit what it remembers"),
        "personas": ("prompts", "List the personas"),
        "skills": ("prompts", "List the skills"),
        "budget": ("steering", "Show limits, today's use and prices"),
        "eval": ("evaluating", "Score a model, or a front desk"),
    },
    "Other programs": {
        "connect": ("connect", "Let an MCP client use Equerry"),
        "clients": ("clients", "List those clients, and what each may do"),
        "grant": ("grants", "Let a client use a source"),
        "revoke": ("grants", "Take grants away"),
        "grants": ("grants", "List who may use what"),
        "passphrase": ("clients", "Make approving and granting need a passphrase"),
        "mcp": ("clients", "Be an MCP server on stdio"),
    },
    "Privacy": {
        "privacy": ("records", "List what went to which remote model"),
        "forget": ("records", "Erase the content of old jobs and changes"),
        "audit": ("records", "Check that the journal is as it was written"),
    },
    "While you are away": {
        "schedule": ("schedules", "Run a job or be reminded at a time, once or repeatedly"),
        "routine": ("routines", "Switch on, try or make work that runs by itself"),
    },
    "Away from the terminal": {
        "telegram": ("channels", "Pair your phone with your Telegram bot"),
        "web": ("channels", "Serve the web page and the HTTP API on this machine"),
        "desk": ("desks", "Answer other people by SMS, WhatsApp and phone"),
        "webhooks": ("channels", "Take what Twilio and WhatsApp deliver"),
    },
    "Keep it running": {
        "service": ("service", "Keep it running from login on"),
        "logs": ("service", "Show the daemon's log"),
        "backup": ("backup", "Write everything to one encrypted file"),
        "restore": ("backup", "Bring a backup back, here or on a new machine"),
        "daemon": ("daemon", "Start, stop or ask after the background process"),
        "tray": ("tray", "Show the tray or menu-bar item, and notifications"),
        "notices": ("notices", "List what you have not been told yet"),
        "report": ("health", "Sum up the last 24 hours"),
        "health": ("health", "Check that it is running, ready and has no alert"),
        "metrics": ("health", "Print the Prometheus metrics"),
        "pause": ("control", "Stop everything until `resume`"),
        "resume": ("control", "Go on after `pause`"),
    },
}


@click.group(
    cls=Menu,
    groups=GROUPS,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="equerry")
@output.json_option
@click.pass_context
def equerry(context: click.Context) -> None:
    """A personal assistant that previews each change, proves it happened, and undoes it.

    With no command, opens the app, and on a first run the set-up.
    """
    from assistant.client import Client

    Client.ask_passphrase = _ask_passphrase
    if context.invoked_subcommand is None:
        output.need_terminal("`equerry ask GOAL`")
        from tui.cli import setup

        setup.open_app()


def _ask_passphrase() -> str:
    from tui.cli import clients

    return clients.ask_passphrase()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Known before parsing, so that a usage error is JSON too. What follows `--` is not ours.
    output.state.json = "--json" in takewhile("--".__ne__, sys.argv[1:])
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
