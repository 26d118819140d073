"""A seeded slice of the crash matrix. `python -m tests.benchmarks.crashes --matrix` runs it all."""

import itertools
import random
import re

import pytest

from tests.support import nursery
from tests.support.crashes import matrix
from tests.support.crashes.trial import SUBJECTS, Subject
from tests.support.crashes.world import world
from tests.support.owner import eventually

pytestmark = pytest.mark.spawned

# Moments that are easy to get wrong: before the last act that matches, and what must come of it.
DELICATE = [
    ("daemon", "files: trash from another disk", "os.rename d$", "failed"),
    ("server", "files: move to another disk", "os.remove [ce].md", "done"),
    ("daemon", "files: delete for good", "os.remove", "done"),
    ("server", "no-move: file", "STORE", "partial"),
    ("server", "maildir: draft", "os.rename", "failed"),
    ("daemon", "maildir: folder", "os.mkdir new", "done"),
    ("daemon", "imap: send", "smtplib.send mail", "failed"),
    ("server", "imap: send", "smtplib.send quit", "done"),
    ("daemon", "imap: send", "smtplib.send Date", "unknown"),
    ("server", "calendar: to another calendar", "DELETE", "partial"),
]


@pytest.fixture(scope="module")
def place():
    with nursery.running() as traps, world(traps) as place:
        yield place


@pytest.fixture(scope="module")
def controls(place):
    return matrix.controls(place)


def test_every_action_of_every_server_is_in_the_matrix(place, controls):
    actions = {(part["server"], part["action"]) for part in place.parts()}
    assert actions == {
        *(("files", action) for action in ("write", "move", "trash", "restore", "plan")),
        *(("mail", action) for action in ("send", "invite", "unsubscribe", "file", "mark")),
        *(("mail", action) for action in ("folder", "draft", "undraft")),
        *(("calendar", "write"), ("shell", "run"), ("shell", "named")),
        ("memory", "write"),
    }


def test_no_kill_repeats_loses_or_halves_a_change(place, controls):
    chance, victims = random.Random(1), itertools.cycle(matrix.VICTIMS)
    others = itertools.cycle(
        itertools.product(("proposed", "approved", "started", "receipt written"), matrix.VICTIMS)
    )
    cells = [("server", Subject("calendar: update and tell"), "effect done")]
    for subject in SUBJECTS:
        steps = matrix.steps(subject, controls[subject])
        step, victim = next(each for each in others if each[0] in steps)
        cells += [(victim, subject, step), (next(victims), subject, "effect done")]
        cells += [
            (each, subject, "between parts") for each in matrix.VICTIMS if "between parts" in steps
        ]
    # One kill holds only one change to files in its middle, so the benchmark has most of those.
    for subject in chance.sample(SUBJECTS, 14):
        cells.append((next(victims), subject, chance.randrange(len(controls[subject].acts))))
    expected = {}
    for victim, name, pattern, status in DELICATE:
        acts = controls[Subject(name)].acts
        step = max(number for number, act in enumerate(acts) if re.search(pattern, act))
        cells.append((victim, Subject(name), step))
        expected[cells[-1]] = status
    covered = {(victim, step) for victim, _, step in cells}
    assert covered >= set(itertools.product(matrix.VICTIMS, matrix.STEPS))

    faults, ended = [], {}
    for victim, cases in matrix.rounds(cells):
        faults += matrix.play(place, victim, cases, controls)
        ended |= {(victim, case.subject, case.step): case.status for case in cases}
    assert faults == []
    assert {cell: ended[cell] for cell in expected} == expected


def test_a_server_that_keeps_dying_is_given_up_until_it_is_needed_again(place):
    owner, note = place.owner, place.near / "a.md"
    owner.kill_daemon()
    change = owner.propose("files_write", path=str(note), text="a")
    (doom := place.traps / "mcp_servers.files.doomed").touch()
    (server := owner.server("files")).kill()
    eventually(lambda: server.pid not in [s["pid"] for s in owner.api.get("status")["servers"]])
    outcome = owner.approve(change)
    assert (outcome["status"], "keeps failing" in outcome["outcome"]) == ("failed", True)
    assert not note.exists()
    doom.unlink()
    owner.do("files_write", path=str(note), text="a")
    assert note.read_text() == "a"
