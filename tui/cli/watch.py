"""Follows one job in the terminal: its trace, its answer as it is written, and its questions."""

import sys
from contextlib import closing, suppress
from typing import Any

from assistant.client import Client
from capabilities import trace
from capabilities.errors import EquerryError
from capabilities.jobs import ENDED, NOTHING_CHANGED
from capabilities.text import one_line
from capabilities.trace import Line
from tui import findings
from tui.cli import output, review


def started(client: Client, job: dict[str, Any], *, detach: bool) -> None:
    if detach and not job["paused"]:
        output.answer(job, f"Started {job['job']}. See `equerry show {job['job']}`.")
    else:
        follow(client, job)


def follow(client: Client, job: dict[str, Any]) -> None:
    """See a job that was just started, or let go on, to its end or to where it waits."""
    id, live = job["job"], output.interactive()
    if job["paused"]:
        output.answer(job, f"Equerry is paused. {id} starts after `equerry resume`.")
        return
    try:
        ended = watch(client, id, live=live, asking=live, after=job.get("after", 0))
    except KeyboardInterrupt:
        with suppress(EquerryError):
            client.post("jobs", id, "cancel")
            output.say(f"\nCancelled {id}.")
        raise
    if live and ended["can_escalate"]:
        output.say(Line(ended["answer"], "bad"))
        if (output.ask("Try it in the genius lane? [y/N]") or "").lower() not in ("y", "yes"):
            sys.exit(1)
        follow(client, client.post("jobs", id, "escalate"))
    else:
        conclude(ended, shown=live)


def watch(client: Client, job: str, *, live: bool, asking: bool, after: int = 0) -> Any:
    """The job once it has ended, or waits with nobody `asking`. `live` prints its steps."""
    printer, wait = _Printer(), None
    with closing(client.events(job=job, after=after)) as events:
        for event in events:
            if live:
                printer.show(event)
            wait = event if event["type"] == "job_waits" else wait
            status = event["status"] if event["type"] == "job_status" else None
            if status == "waiting_human":
                goes_on = asking and (
                    _replied(client, wait) if wait else review.of_job(client, job)
                )
                wait = None
            if status in ENDED or (status == "waiting_human" and not goes_on):
                return client.get("jobs", job)
    raise EquerryError(
        "unavailable", f"The daemon stopped. The job goes on when it starts: `equerry show {job}`."
    )


def _replied(client: Client, wait: dict[str, Any]) -> bool:
    if wait["kind"] == "model":
        return False
    output.say(*trace.question_lines(wait))
    if text := output.ask("Your reply (Enter for later):"):
        client.post("jobs", wait["job"], "reply", text=text)
    return bool(text)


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
        if trace.is_said(event) and event["text"].split() != streamed.split():
            output.say(*[event["text"]] * (not self._outcomes.repeated_by(event["text"])))
        if line := trace.line_for(event):
            output.say(line)
        if event["type"] == "steps_done" and event["text"]:
            output.say(event["text"])
        if event["type"] == "items_read":
            # Code adds this to the answer, which is not printed again.
            output.say(Line(event["text"], "quiet"))
        output.say(*self._outcomes.receipt_after(event))


def question(job: dict[str, Any], *, shown: bool) -> list[Line]:
    """What the job's model is asking, if anything, and how to reply."""
    if not job["waits"] or job["waits"]["kind"] == "model":
        return []
    advice = Line(f"Answer with `equerry reply {job['job']} TEXT`.")
    return [*trace.question_lines(job["waits"]) * (not shown), advice]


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
    elif job.get("said") and not shown and job["status"] != "succeeded":
        lines.append(job["said"])
    lines += findings.lines(job)
    for change in job["changes"]:
        if change["status"] == "proposed":
            advice = waiting_advice or f"Answer with `equerry approve {change['change']}`."
            lines += [Line(f"Waiting: {one_line(change['summary'])}", "heed"), advice]
        elif not shown:
            lines.append(trace.outcome_line(change))
    lines += question(job, shown=shown)
    if not shown and job.get("receipt") == NOTHING_CHANGED:
        lines += trace.receipt_lines(NOTHING_CHANGED)
    output.answer(job, *lines)
    if "error" in job:
        message = job["error"]["message"].removeprefix(job.get("said", ""))
        raise EquerryError(job["error"]["code"], message)
