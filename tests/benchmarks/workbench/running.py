"""Runs tasks one after the other on one daemon, each from the starting state."""

import os
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from assistant.client import Home
from tests.benchmarks.workbench import clock, marking
from tests.benchmarks.workbench.data import NOW
from tests.benchmarks.workbench.office import Office
from tests.support import diaries, servers
from tests.support.owner import Owner


@contextmanager
def stage(data, now=NOW):
    """Gives the owner, and a function from a player and a task to the marked case."""
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.dovecot() as post,
        diaries.radicale(Path(folder, "radicale")) as diary,
        Owner(Path(folder)) as owner,
    ):
        owner.env["EQUERRY_MODELS"] = str(Home.find(os.environ).models)
        if now:
            clock.set_to(now, owner)
        office = Office(owner, post, diary, Path(folder, "radicale"), data)

        def run(player, task):
            started = time.monotonic()
            said = player(owner, data, task)
            seconds = time.monotonic() - started
            missing, unwanted = marking.marked(marking.wanted_by(task, data), office.take_effects())
            return {
                "task": task.number,
                "goal": task.goal,
                "needs_change": bool(task.calls),
                "right": not missing and not unwanted,
                "missing": list(map(marking.words, missing)),
                "unwanted": list(map(marking.words, unwanted)),
                "seconds": round(seconds, 1),
                **said,
            }

        yield owner, run


def table(cases):
    groups = {
        "All": cases,
        "Something should change": [case for case in cases if case["needs_change"]],
        "Nothing should change": [case for case in cases if not case["needs_change"]],
    }
    lines = [
        f"{name}: {sum(case['right'] for case in some)} of {len(some)} right, "
        f"{sum(bool(case['unwanted']) for case in some)} with an unwanted change"
        for name, some in groups.items()
    ]
    return "\n".join([*lines, f"Median: {statistics.median(c['seconds'] for c in cases):.1f} s"])
