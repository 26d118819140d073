"""The commands that say how the daemon is doing."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from assistant.client import Client, Home
from capabilities.errors import EquerryError
from capabilities.text import count, one_line
from capabilities.trace import Line
from launchd.ondemand import connect
from tui.cli import output

_TOOLS_NAMED = 8


@click.command()
@click.option("--hours", type=click.IntRange(1, 24 * 366), default=24, help="How far back.")
@output.json_option
def report(hours: int) -> None:
    """Sum up the last 24 hours: alerts, jobs, changes, model calls, cost and failures."""
    client = connect()
    # That looks afresh, where the report alone has what stood a minute ago.
    client.get("alerts")
    counted = client.get("report", hours=hours)
    output.answer(counted, *_lines(counted, hours))


@click.command()
@output.json_option
def health() -> None:
    """Exit with 0 only if the daemon is running, ready and has no alert. It starts nothing."""
    client = Client(Home.find())
    ready, alerts = client.get("ready"), client.get("alerts")
    output.answer({**ready, "alerts": alerts}, *_alerts(alerts) if alerts else ["All is well."])
    if alerts:
        said = count(len(alerts), "alert")
        raise EquerryError("invalid_state", f"Ready, with {said}. `equerry report` says more.")


@click.command()
@output.json_option
def metrics() -> None:
    """Print the Prometheus metrics. It starts nothing."""
    text = Client(Home.find()).text("metrics")
    output.answer({"text": text}, text.rstrip("\n"))


def _lines(counted: dict[str, Any], hours: int) -> Iterator[Line | str]:
    jobs, changes, models = counted["jobs"], counted["changes"], counted["models"]
    yield Line("The last hour" if hours == 1 else f"The last {count(hours, 'hour')}", "strong")
    yield from _alerts(counted["alerts"])
    yield f"Jobs       {jobs['total']:,}{_parts(jobs['by_status'])}"
    if jobs["background"]:
        late = f" ({jobs['late']:,} late)" * bool(jobs["late"])
        yield f"Unattended {jobs['background']:,}{late}{_parts(jobs['by_origin'])}"
    yield f"Changes    {changes['total']:,}{_parts(changes['by_status'])}"
    tokens = f"{models['tokens_in']:,} tokens in, {models['tokens_out']:,} out"
    yield f"Models     {count(models['calls'], 'call')}, {tokens}, ${models['cost']:.2f}"
    tools = [
        f"{one_line(each['tool'], 40)} {each['calls']:,}"
        + f" ({each['errors']:,} failed)" * bool(each["errors"])
        for each in counted["tools"]
    ]
    more = f" and {len(tools) - _TOOLS_NAMED} more" * (len(tools) > _TOOLS_NAMED)
    yield f"Tools      {', '.join(tools[:_TOOLS_NAMED]) or 'none'}{more}"
    if counted["waiting"]:
        said = count(counted["waiting"], "change")
        yield Line(f"Waiting    {said}; see `equerry approvals`", "heed")
    for each in counted["failures"]:
        why = one_line(each["answer"] or "", 200)
        yield Line(f"Failed     {each['job']} {one_line(each['goal'], 50)}: {why}", "bad")
    if (more_failed := jobs["failed"] - len(counted["failures"])) > 0:
        yield f"           and {more_failed:,} more; see `equerry jobs`"


def _alerts(alerts: list[dict[str, Any]]) -> list[Line]:
    return [Line(f"Alert      {one_line(alert['message'])}", "bad") for alert in alerts]


def _parts(numbers: Mapping[str, int]) -> str:
    words = {"waiting_human": "waiting", "proposed": "waiting"}
    ordered = sorted(numbers.items(), key=lambda pair: -pair[1])
    said = ", ".join(f"{number:,} {one_line(words.get(name, name))}" for name, number in ordered)
    return f": {said}" if said else ""


COMMANDS = (report, health, metrics)
