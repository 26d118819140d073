"""Runs WorkBench's mail and calendar tasks on loopback servers, and marks their end state.

Without --model it replays the expected calls of every task, and exits with 1 if one ends wrong.
With --model it asks that model a fixed sample of 30. It needs Dovecot.
"""

import argparse
import json
import sys
from pathlib import Path

from tests.benchmarks.workbench import data, players, running


def options():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.workbench", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a folder with tasks.csv, emails.csv and calendar_events.csv")
    add("--model", help="as in `equerry add model`, like the next three")
    add("--provider", default="embedded")
    add("--url")
    add("--key-stdin", action="store_true")
    add("--all", action="store_true", help="ask the model every task")
    add("--task", nargs="+", type=int, help="only these rows of tasks.csv, counted from 1")
    add("--json", action="store_true", help="print the cases as JSON")
    return parser.parse_args()


def add_model(owner, asked):
    flags = ["--provider", asked.provider, "--model", asked.model]
    flags += ["--url", asked.url] * bool(asked.url) + ["--key-stdin"] * asked.key_stdin
    key = sys.stdin.read() if asked.key_stdin else ""
    if (done := owner.run("add", "model", "model", *flags, stdin=key)).returncode:
        sys.exit(done.stderr.strip())


def main():
    asked = options()
    try:
        given = data.load(asked.data)
    except (OSError, KeyError, ValueError, SyntaxError, TypeError) as error:
        sys.exit(f"{asked.data} does not hold WorkBench's tables ({error!s}). See docs/models.md.")
    tasks = given.sample() if asked.model and not (asked.all or asked.task) else given.tasks
    if not (tasks := [task for task in tasks if not asked.task or task.number in asked.task]):
        sys.exit(f"No task has such a number. There are {len(given.tasks)}.")
    cases = []
    with running.stage(given) as (owner, run):
        if asked.model:
            add_model(owner, asked)
        for task in tasks:
            cases.append(case := run(players.ask if asked.model else players.replay, task))
            if asked.model or not case["right"]:
                print(json.dumps(case), file=sys.stderr, flush=True)
    print(json.dumps(cases) if asked.json else running.table(cases))
    return 0 if asked.model or all(case["right"] for case in cases) else 1


if __name__ == "__main__":
    sys.exit(main())
