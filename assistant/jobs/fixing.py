"""A job of `equerry fix`: its tools, its instructions, how it may end, and its record.

What may be pushed is for the git server to say, whatever kind of job asks.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from assistant.gate.calls import Gate
from assistant.jobs.budget import Stuck
from assistant.jobs.thread import Thread
from assistant.journal import Journal
from assistant.journal.changes import Entry
from assistant.journal.jobs import Job
from assistant.models.protocol import Exchange
from capabilities.errors import EquerryError
from capabilities.sources import Repo
from capabilities.text import one_line
from capabilities.wire import Fix

_GIT = "status log diff search read issue ci branch plan patch check commit pull_request"
# With no file tool and no shell, it cannot touch the checkout, or change anything but by a patch.
TOOLS = frozenset(f"git_{name}" for name in _GIT.split())

_HOW = (
    "\n\n(You are on a new branch in a scratch clone. {first}Find the cause with git_search and "
    "git_read. Record it with git_plan. Change the code with git_patch, as little as it takes. Run "
    "git_check until it passes. End with git_pull_request.{draft})"
)
_DRAFT = " If the work is large or unfinished, make that a draft with a design_note."
_JOBS = 200


def asked(name: str, repo: Repo, text: str) -> tuple[Fix, str]:
    """With the job's goal. `text` is an issue's number or address, or else says what is wrong."""
    found = re.fullmatch(
        r"(?i)(?:issue ?)?#?([0-9]{1,9})|(?:https?://[^/]+/)?([\w.-]+/[\w.-]+)"
        r"(?:/issues/|#)([0-9]{1,9})(?:[/?#]\S*)?",
        text.strip(),
    )
    if not found:
        topic = " ".join(["fix", *re.findall(r"[^\W_]+", text)[:5]])[:50]
        return Fix(repo=name, topic=topic), f"Fix this in {name}: {text.strip()}"
    if found[2] and found[2].lower() != (repo.github or "").lower():
        raise EquerryError(
            "invalid_argument", f"That issue is not one of {name}. Add {found[2]}, or describe it."
        )
    issue = int(found[1] or found[3])
    return Fix(repo=name, issue=issue, topic=f"issue {issue}"), f"Fix issue {issue} of {name}."


def instructed(journal: Journal, thread: Thread, exchange: Exchange) -> Exchange:
    if thread.id or thread.tools is None or not (fix := journal.jobs.fix_of(thread.job)):
        return exchange
    first = "Read the issue with git_issue. " * bool(fix.issue)
    how = _HOW.format(first=first, draft=_DRAFT * (thread.job.lane == "genius"))
    return replace(exchange, goal=exchange.goal + how)


async def require_review(journal: Journal, gate: Gate, thread: Thread, answer: str) -> None:
    """Patches that the owner has not been shown are no success, whatever the model says."""
    job = thread.job
    said = record(journal, job)
    if not (said and said["files"]) or said["tree"] in map(_tree, _reviews(journal, job)):
        return
    await gate.consult(thread.caller, "git_diff", {}, job, "fix/diff")
    cause = "; ".join(said["unmet"]) or "the model did not ask for a pull request"
    raise Stuck(
        job,
        f"This needs your review, and nothing was pushed: {cause}. The model said: "
        f"“{one_line(answer, 500)}” `equerry show {job.id}` has the diff.",
    )


def record(journal: Journal, job: Job) -> dict[str, Any] | None:
    """How the fix stood when this job of it last did something."""
    if not (fix := journal.jobs.fix_of(job)):
        return None
    said: dict[str, Any] = {"repo": fix.repo, "issue": fix.issue, "analysis": None, "plan": []}
    said |= {"branch": None, "commit": None, "files": 0, "added": 0, "removed": 0, "checks": {}}
    said |= dict.fromkeys(("diff", "pull_request", "seconds_to_review", "seconds_to_pull_request"))
    for tool, result in _results(journal, job):
        if work := result.get("work"):
            kept = said["diff"] if work["tree"] == said.get("tree") else None
            said |= {"commit": None, "diff": kept} | work
            said |= {"diff": result["text"]} if tool == "git_diff" else {}
        elif tool == "git_plan":
            said |= {"analysis": result["analysis"], "plan": result["plan"]}
    began = datetime.fromisoformat(journal.jobs.get(job.conversation).created)
    for entry in _reviews(journal, job):
        if _tree(entry) == said.get("tree"):
            said |= entry.change.parts[0].payload["shown"]
        waited = datetime.fromisoformat(entry.created) - began
        said["seconds_to_review"] = said["seconds_to_review"] or round(waited.total_seconds(), 1)
        for receipt in (each for each in entry.settled if "url" in each.output):
            events = journal.events.of_types(entry.job or "", "receipt")
            opened = max(event.time or "" for event in events if event.change == entry.id)
            taken = (datetime.fromisoformat(opened) - began).total_seconds()
            said |= {
                "pull_request": receipt.output["url"],
                "seconds_to_pull_request": round(taken, 1),
            }
    return said


def _jobs(journal: Journal, job: Job) -> list[Job]:
    return [*journal.jobs.before(job, _JOBS), job]


def _results(journal: Journal, job: Job) -> Iterator[tuple[str, dict[str, Any]]]:
    for each in _jobs(journal, job):
        for event in journal.events.of_types(each.id, "tool_result"):
            if event.body["tool"] in TOOLS and "result" in event.body:
                yield event.body["tool"], event.body["result"]


def _reviews(journal: Journal, job: Job) -> list[Entry]:
    entries = (entry for each in _jobs(journal, job) for entry in journal.changes.of_job(each.id))
    return [entry for entry in entries if _tree(entry)]


def _tree(entry: Entry) -> str:
    return entry.change.parts[0].facts.earlier_work
