"""What `equerry review` was asked about, and the words for when none of it waits."""

from typing import Any

from assistant.client import Client
from capabilities.jobs import ENDED
from capabilities.text import inert, one_line
from capabilities.trace import Line, outcome_line, question_lines, receipt_lines

# A change or a job as the daemon has it; empty for everything.
Subject = dict[str, Any]


def subject(client: Client, id: str | None) -> Subject:
    """For a change that was edited, the one that has taken its place."""
    if not id:
        return {}
    found = client.get("jobs" if id.startswith("j") else "changes", id)
    return dict(client.get("changes", found["replaced_by"]) if "replaced_by" in found else found)


def among(waiting: list[dict[str, Any]], about: Subject) -> list[dict[str, Any]]:
    key = "change" if "change" in about else "job"
    return [each for each in waiting if not about or each[key] == about[key]]


def why_not(about: Subject) -> list[Line]:
    if not about:
        return [Line("Nothing waits for your answer.", "strong")]
    if "change" in about:
        heading = Line("This change is no longer waiting.", "strong")
        return [heading, Line(one_line(about["summary"], 300)), outcome_line(about)]
    heading = Line("No change of this job is waiting.", "strong")
    return [heading, Line(one_line(about["goal"], 300)), *state_of(about)]


def state_of(job: Subject) -> list[Line]:
    if job["status"] in ENDED:
        answer = Line(
            inert(job["answer"] or ""), "plain" if job["status"] == "succeeded" else "bad"
        )
        return [answer] * bool(answer.text) + receipt_lines(job["receipt"])
    if (wait := job["waits"]) and wait["kind"] != "model":
        return [*question_lines(wait), Line(f"Answer with `equerry reply {job['job']} TEXT`.")]
    return [Line(inert(wait["text"]) if wait else "The job is still at work.", "quiet")]
