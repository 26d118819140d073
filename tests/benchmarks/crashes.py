"""Kills the daemon or a server at random moments while changes are in flight, or at every step.

python -m tests.benchmarks.crashes [--kills N] [--seed S] [--matrix]
"""

import argparse
import itertools
import random
import signal
import sys
import time
from collections import Counter

from tests.support import nursery
from tests.support.crashes import matrix
from tests.support.crashes.trial import SUBJECTS, Case, Trial
from tests.support.crashes.world import world

# A fresh owner now and then keeps the journal and the indexes, and so each restart, small.
KILLS_PER_WORLD = 250
AT_ONCE = 2


class Tally:
    def __init__(self):
        self.kills, self.hits, self.outcomes = Counter(), Counter(), Counter()
        self.faults, self._began = [], time.monotonic()

    def add(self, victim, cases, faults):
        self.kills[victim] += 1
        self.outcomes.update((victim, case.status) for case in cases)
        self.faults += faults
        for fault in faults:
            print(f"VIOLATION at kill {self.kills.total()}: {fault}", flush=True)
        if self.kills.total() % 50 == 0:
            print(self._brief(), file=sys.stderr, flush=True)

    def report(self):
        statuses = sorted({status for _, status in self.outcomes})
        print(self._brief())
        for victim, kills in self.kills.items():
            hits = f", {self.hits[victim]} of them in a started change" * bool(self.hits)
            ends = ", ".join(f"{self.outcomes[victim, each]} {each}" for each in statuses)
            print(f"{victim}: {kills} kills{hits}; changes: {ends}")

    def _brief(self):
        counts = f"{self.kills.total()} kills, {self.outcomes.total()} changes"
        return f"{counts}, {len(self.faults)} violations, {time.monotonic() - self._began:.0f} s"


def at_random(place, controls, victim, chance, tally):
    """The moment is uniform over the time that the changes take when left alone."""
    cases = [Case(subject) for subject in chance.sample(SUBJECTS, AT_ONCE)]
    servers = [server for case in cases for server in case.subject.kind.servers]
    name = victim if victim == "daemon" else chance.choice(servers)
    span = max(controls[case.subject].seconds for case in cases)
    with Trial(place, cases) as trial:
        processes = trial.processes([name])
        for case in cases:
            trial.say_yes(case)
        time.sleep(chance.uniform(0, span))
        trial.kill(processes)
        busy = {part["server"] for part in place.parts("receipt IS NULL")}
        tally.hits[victim] += bool(busy) if victim == "daemon" else name in busy
        tally.add(victim, cases, [f"{name} killed; {fault}" for fault in trial.judge(controls)])


def random_moments(traps, kills, chance, tally):
    victims = itertools.cycle(matrix.VICTIMS)
    for first in range(0, kills, KILLS_PER_WORLD):
        with world(traps) as place:
            controls = matrix.controls(place)
            for victim in itertools.islice(victims, min(KILLS_PER_WORLD, kills - first)):
                at_random(place, controls, victim, chance, tally)


def every_step(traps, chance, tally):
    with world(traps) as place:
        controls = matrix.controls(place)
        cells = [
            (victim, subject, step)
            for victim in matrix.VICTIMS
            for subject in SUBJECTS
            for step in matrix.steps(subject, controls[subject])
        ]
        chance.shuffle(cells)
        for victim, cases in matrix.rounds(cells):
            tally.add(victim, cases, matrix.play(place, victim, cases, controls))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--matrix", action="store_true", help="every step, not random moments")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    chance, tally = random.Random(options.seed), Tally()
    with nursery.running() as traps:
        if options.matrix:
            every_step(traps, chance, tally)
        else:
            random_moments(traps, options.kills, chance, tally)
    tally.report()
    return bool(tally.faults)


if __name__ == "__main__":
    sys.exit(main())
