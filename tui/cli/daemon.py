"""The commands that start, stop and examine the daemon."""

import os
from typing import Any

import click

from assistant.client import Client, Home, NotRunning
from capabilities.errors import EquerryError
from capabilities.trace import Line
from launchd import lock, managers, ondemand
from tui.cli import output

_STOPPED: dict[str, Any] = {"running": False, "pid": None, "servers": []}


@click.group()
def daemon() -> None:
    """Start, stop or ask after the background process."""


@daemon.command()
@output.json_option
def start() -> None:
    """Start it. Any command that needs it does this too."""
    _report(ondemand.connect(prompt=True))


@daemon.command()
@output.json_option
def stop() -> None:
    """Stop it and its servers. Jobs and approvals go on at the next start."""
    was_running = ondemand.stop(Home.find())
    again = " The service starts it again at login." * managers.of(Home.find()).installed
    output.answer(_STOPPED, f"Stopped.{again}" if was_running else "It was not running.")


@daemon.command()
@output.json_option
def run() -> None:
    """Run it in the foreground."""
    os.execv(ondemand.DAEMON[0], [*ondemand.DAEMON, *["--json"] * output.state.json])


@daemon.command()
@output.json_option
def status() -> None:
    """Say whether it is running. This starts nothing."""
    _report(Client(Home.find()))


def _report(client: Client) -> None:
    try:
        state = client.get("status", timeout=10)
    except NotRunning:
        if not (said := lock.condition(client.home)) or not said.trouble:
            output.answer(_STOPPED, "Not running.")
        else:
            waiting = said.state == "waiting"
            value = {
                "pid": said.pid if waiting else None,
                "waiting": waiting,
                "trouble": said.trouble,
            }
            words = f"Waiting, pid {said.pid}." if waiting else "Not running."
            output.answer(_STOPPED | value, words, Line(said.trouble, "heed"))
        return
    under = f" under {state['manager']}" if state.get("manager") else ""
    servers = [f"  {server['name']} server, pid {server['pid']}" for server in state["servers"]]
    output.answer(state, f"Running{under}, pid {state['pid']}.", *servers)


@click.command()
@output.json_option
def doctor() -> None:
    """Try the config, the vault, and every source and model."""
    try:
        findings = ondemand.connect().get("doctor")
    except EquerryError as error:
        findings = [{"name": "daemon", "ok": False, "text": error.message}]
    report_findings(findings)


def report_findings(findings: list[dict[str, Any]]) -> None:
    faults = [finding for finding in findings if not finding["ok"]]
    lines = (
        Line(f"{'✓' if f['ok'] else '✗'} {f['name']}: {f['text']}", "plain" if f["ok"] else "bad")
        for f in findings
    )
    output.answer({"ok": not faults, "checks": findings}, *lines)
    if faults:
        raise EquerryError("unavailable", f"{faults[0]['name']}: {faults[0]['text']}")


COMMANDS = (daemon, doctor)
