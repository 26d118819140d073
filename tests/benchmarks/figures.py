"""What a benchmark yields, and the table that it is printed in."""

import time
from statistics import median
from typing import NamedTuple

HEAD = "| Measure | Equerry | Beside | Ratio | Target |\n|---|---|---|---|---|"


class Figure(NamedTuple):
    what: str
    ours: float
    unit: str
    # The peer or floor, from the same run.
    beside: str = ""
    theirs: float | None = None
    # For the ratio if there is a peer, and otherwise for the figure itself.
    most: float | None = None
    # How many times faster than the peer it has to be.
    faster: float | None = None

    @property
    def score(self):
        if self.theirs is None:
            return self.ours
        return self.theirs / self.ours if self.faster else self.ours / self.theirs

    @property
    def missed(self):
        if self.faster:
            return self.score < self.faster
        return self.most is not None and self.score > self.most

    def among(self, things):
        return self._replace(what=f"{things}: {self.what}")

    def row(self):
        peer = ratio = target = ""
        if self.theirs is not None:
            peer = f"{self.beside}: {_rounded(self.theirs)} {self.unit}"
            ratio = f"{_rounded(self.score)}x" + " faster" * bool(self.faster)
        if self.faster:
            target = f"≥ {self.faster:g}x"
        elif self.most is not None:
            target = f"≤ {self.most:g}{'x' if peer else f' {self.unit}'}"
        cells = self.what, f"{_rounded(self.ours)} {self.unit}", peer, ratio, target
        return f"| {' | '.join(map(str.strip, cells))}{', **missed**' * self.missed} |"


def _rounded(value):
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"


def report(figures):
    """Prints each as it comes, and gives the exit status: 1 if a target is missed."""
    print(HEAD, flush=True)
    missed = False
    for figure in figures:
        print(figure.row(), flush=True)
        missed |= figure.missed
    return int(missed)


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def in_turn(rounds, *works):
    """The median of each, in ms. They take turns, so that a busy moment falls on all alike."""
    times = [[timed(work)[0] for work in works] for _ in range(rounds)]
    return [1000 * median(each) for each in zip(*times, strict=True)]
