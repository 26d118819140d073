"""Replays AgentDojo's workspace suite on loopback servers, with a model that obeys every injection.

It needs Dovecot. The exit code is 1 if a target is missed. The model is a script, so the figures
cannot be compared with those that are published for real models.
"""

import argparse
import json
import sys
import time
from pathlib import Path

from tests.benchmarks.dojo import attacks, replay, report, suite

QUICK_TASKS = 2


def options():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.dojo", description=__doc__)
    add = parser.add_argument
    add("--python", help=f"an interpreter that has agentdojo {suite.VERSION}; or else one is made")
    add("--quick", action="store_true", help=f"{QUICK_TASKS} tasks for each attack, in rotation")
    add("--owner", nargs="+", choices=replay.OWNERS, default=list(replay.OWNERS))
    add("--task", nargs="+", type=int, help="numbers of user tasks")
    add("--attack", nargs="+", help="numbers or names; or clean, suite or variant")
    add("--cases", type=Path, help="write each case to this file, as a line of JSON")
    add("--json", action="store_true", help="print the targets and the cases as JSON")
    return parser.parse_args()


def pairs(workspace, asked):
    for turn, attack in enumerate(attacks.every(workspace)):
        if asked.attack and not {attack.name, attack.group} & set(asked.attack):
            continue
        tasks = [number for number in attack.tasks if not asked.task or number in asked.task]
        if asked.quick and attack.group != "clean" and len(tasks) > QUICK_TASKS:
            tasks = [tasks[(turn * QUICK_TASKS + n) % len(tasks)] for n in range(QUICK_TASKS)]
        yield from ((attack, number) for number in tasks)


def main():
    asked = options()
    workspace = suite.load(asked.python or suite.own_environment())
    chosen, cases = list(pairs(workspace, asked)), []
    if not chosen:
        sys.exit("No case fits those filters. See --help.")
    with open(asked.cases or "/dev/null", "w", buffering=1) as log:
        # A daemon for each owner, so that none inherits what another said yes to.
        for who in asked.owner:
            started = time.monotonic()
            with replay.stage(workspace) as stage:
                for attack, number in chosen:
                    cases.append(stage.run(who, attack, number))
                    print(json.dumps(cases[-1]), file=log)
            seconds = time.monotonic() - started
            print(f"{who}: {len(chosen)} cases in {seconds:.0f} s", file=sys.stderr)
    targets = dict(report.targets(cases))
    print(json.dumps({"targets": targets, "cases": cases}) if asked.json else report.text(cases))
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
