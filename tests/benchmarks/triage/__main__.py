"""How well a real model sorts mail: the shipped routine, a real IMAP server, and where each mail
lies afterwards.

python -m tests.benchmarks.triage [held_out|tuning] [flags of `equerry add model`]
"""

import os
import sys
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path

from assistant.client import Home
from tests.support import routines, servers
from tests.support.owner import Owner, eventually
from tui.demo.choice import EMBEDDED

DEFAULT = ("--provider", "embedded", "--model", EMBEDDED)
MEANING = 'search_model = "Xenova/all-MiniLM-L6-v2"\n'


def sort(rules, mails, flags):
    """The number of the rule that each mail got, or 0."""
    with (
        tempfile.TemporaryDirectory() as root,
        servers.pymap() as post,
        Owner(Path(root), MEANING) as owner,
    ):
        owner.env["EQUERRY_MODELS"] = str(Home.find(os.environ).models)
        owner.json("add", "model", "judge", *flags)
        post.add_to(owner)
        worded = [f'Move {rule} to "Rule{number}"' for number, rule in enumerate(rules, 1)]
        routines.fill_in(owner, "inbox-triage", rules=worded)
        routines.switch_on(owner, "inbox-triage", approve=True)
        post.deliver(*(servers.message(subject, body, who) for _, who, subject, body in mails))
        owner.api.post("sync")

        def is_sorted():
            time.sleep(2)
            jobs = [owner.api.get("jobs", job["job"]) for job in owner.api.get("jobs")]
            if any(job["status"] in ("queued", "running") for job in jobs):
                return False
            assert all(job["status"] == "succeeded" for job in jobs), jobs
            told = [event for job in jobs for event in owner.json("show", job["job"])["events"]]
            return sum(event["type"] == "step_answered" for event in told) == len(mails)

        eventually(is_sorted, 1200)
        moved = {
            subject: int(folder.removeprefix("Rule"))
            for folder in post.folders()
            if folder.startswith("Rule")
            for subject in post.subjects(folder)
        }
    return [moved.get(subject, 0) for _, _, subject, _ in mails]


def outcome(label, got):
    if got == label:
        return "given its rule" if label else "fits no rule, left alone"
    if not got:
        return "fits a rule, left alone"
    return "given a wrong rule" if label else "fits no rule, moved"


def main(half="held_out", *flags):
    owners = tomllib.loads(Path(__file__).with_name(f"{half}.toml").read_text())["owners"]
    counts, right = Counter(), 0
    for each in owners:
        found = sort(each["rules"], each["mails"], flags or DEFAULT)
        for (label, *_), got in zip(each["mails"], found, strict=True):
            counts[outcome(label, got)] += 1
            right += label == got
    for name, number in sorted(counts.items()):
        print(f"{number:4}  {name}")
    print(f"{right} of {counts.total()} are right: {right / counts.total():.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
