"""Every subject at every step, for both victims, packed into as few kills as will hold them."""

import itertools

from tests.support.crashes.trial import SUBJECTS, Case, Trial

STEPS = ("proposed", "approved", "started", "effect done", "between parts", "receipt written")
VICTIMS = ("daemon", "server")
_CASES_AT_ONCE = 24


def controls(world):
    with Trial(world, [Case(subject) for subject in SUBJECTS]) as trial:
        return trial.control()


def steps(subject, control):
    """An undo is approved as it is proposed. A number is the moment before that act."""
    lacks = {
        "proposed": subject.undoing,
        "between parts": subject.kind.parts == 1 or (subject.undoing and "shell" in subject.name),
    }
    return [*(step for step in STEPS if not lacks.get(step)), *range(len(control.acts))]


def rounds(cells):
    """From triples of victim, subject and step to each kill's victim and cases.

    The victims take turns, as a server that keeps dying is restarted ever more slowly.
    """
    packed = {victim: [] for victim in VICTIMS}
    for victim, subject, step in cells:
        case = Case(subject, step)
        if not (cases := next((c for c in packed[victim] if _fits(case, c)), None)):
            packed[victim].append(cases := [])
        cases.append(case)
    for pair in itertools.zip_longest(*packed.values()):
        yield from ((victim, cases) for victim, cases in zip(VICTIMS, pair, strict=True) if cases)


def play(world, victim, cases, controls):
    """One kill. Returns the promises that were broken."""
    with Trial(world, cases) as trial:
        servers = {server for case in cases for server in case.subject.kind.servers}
        trial.park()
        trial.kill(processes := trial.processes(["daemon"] if victim == "daemon" else servers))
        trial.await_notice(processes)
        return [f"{victim} killed; {fault}" for fault in trial.judge(controls)]


def _fits(case, others):
    def clashes(other):
        shared = case.subject.kind.lanes & other.subject.kind.lanes
        both_held = isinstance(case.step, int) and isinstance(other.step, int)
        return "named" in shared or (shared and both_held)

    return len(others) < _CASES_AT_ONCE and not any(map(clashes, others))
