"""Follows one job in the terminal: its trace, its answer as it is written, and its questions."""

from contextlib import closing
from typing import Any

from assistant.client import Client
from capabilities.errors import EquerryError
from capabilities.jobs import ENDED, NOTHING_CHANGED
from capabilities.text import one_line
from tui import trace
from tui.cli import output, review
from tui.trace import Line


def watch(client: Client, job: str, *, live: bool, asking: bool) -> Any:
    """The job once it has ended, or waits with nobody `asking`. `live` prints its steps."""
    printer = _Printer()
    with closing(client.events(job=job, after=0)) as events:
        for event in events:
            if live:
                printer.show(event)
            status = event["status"] if event["type"] == "job_status" else None
            left_waiting = status == "waiting_human" and not (asking and review.of_job(client, job))
            if status in ENDED or left_waiting:
                return client.get("jobs", job)
    raise EquerryError(
        "unavailable", f"The daemon stopped. The job goes on when it starts: `equerry show {job}`."
    )


class _Printer:
    def __init__(self) -> None:
        self._streamed = ""
        self._outcomes = trace.Outcomes()

    def show(self, event: dict[str, Any]) -> None:
        if event["type"] == "text":
            output.say(event["text"], end="")
            self._streamed += event["text"]
            return
        streamed, self._streamed = self._streamed, ""
        if streamed:
            output.say("")
        # Text that code wrote is not streamed, and a stream may have been joined late.
        if event["type"] == "model_turn" and event["text"].split() != streamed.split():
            output.say(*[event["text"]] * (not self._outcomes.repeated_by(event["text"])))
        if line := trace.line_for(event):
            output.say(line)
        output.say(*self._outcomes.receipt_after(event))


def conclude(job: dict[str, Any], *, shown: bool, waiting_advice: str | None = None) -> None:
    """Print what has not been `shown` live of a job's result, and raise if the job failed."""
    del job["events"]
    lines: list[Line | str] = []
    outcomes = [change["outcome"] for change in job["changes"]]
    if (
        job["status"] == "succeeded"
        and not shown
        and not trace.repeats_receipts(job["answer"], outcomes)
    ):
        lines.append(job["answer"])
    for change in job["changes"]:
        if change["status"] == "proposed":
            advice = waiting_advice or f"Answer with `equerry approve {change['change']}`."
            lines += [Line(f"Waiting: {one_line(change['summary'])}", "heed"), advice]
        elif not shown:
            lines.append(trace.outcome_line(change))
    if not shown and job.get("receipt") == NOTHING_CHANGED:
        lines += trace.receipt_lines(NOTHING_CHANGED)
    output.answer(job, *lines)
    if "error" in job:
        raise EquerryError.from_json(job["error"])
