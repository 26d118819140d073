"""Takes changes through a kill, and judges what became of them by the state of the world."""

import itertools
import json
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import psutil

from capabilities.errors import EquerryError
from tests.support.crashes.kinds import KINDS
from tests.support.crashes.world import NAMED
from tests.support.owner import eventually, gone

# What a mail, an unsubscribe request and a command say. No other effect may end as unknown.
_BLIND = re.compile("It is not known whether|The command was interrupted")
_tokens = (f"zq{number:05}" for number in itertools.count(1))


class Subject(NamedTuple):
    """A kind of change, or the undo of one."""

    name: str
    undoing: bool = False

    @property
    def kind(self):
        return KINDS[self.name]

    def __str__(self):
        return "undo of " * self.undoing + self.name


SUBJECTS = [
    Subject(name, undoing)
    for name, kind in KINDS.items()
    for undoing in (False, True)[: 1 + kind.undoable]
]


class Control(NamedTuple):
    """What a subject does when nothing is killed."""

    new: dict
    acts: list
    seconds: float


@dataclass
class Case:
    subject: Subject
    # Where it is held for the kill; None if it runs freely.
    step: str | int | None = None
    token: str = ""
    job: str | None = None
    # The change that gets the yes, or the undo.
    change: str = ""
    old: dict = field(default_factory=dict)
    acts: list = field(default_factory=list)
    status: str = ""
    faults: list = field(default_factory=list)

    def expect(self, holds, fault):
        self.faults += [] if holds else [f"{self.subject}, at {self.step}: {fault}"]


class Trial:
    def __init__(self, world, cases):
        self.world, self.owner, self.cases = world, world.owner, cases
        self._pool = ThreadPoolExecutor(len(cases))

    def __enter__(self):
        """Brings each case to where it waits for its yes."""
        calls = []
        for case in self.cases:
            case.token = NAMED if "named" in case.subject.kind.lanes else next(_tokens)
            calls.append(case.subject.kind.prepare(self.world, case.token))
        for case, (tool, given) in zip(self.cases, calls, strict=True):
            arguments = {name: each() if callable(each) else each for name, each in given.items()}
            if case.subject.undoing:
                case.change = self.owner.do(tool, **arguments)["change"]
            else:
                job = self.owner.ask(f"<<{json.dumps([tool, arguments])}>>")
                assert job["status"] == "waiting_human", job
                case.job, case.change = job["job"], job["changes"][0]["change"]
        seen = self.world.look()
        for case in self.cases:
            case.old = seen[case.token]
        return self

    def __exit__(self, *_):
        for file in self.world.traps.glob("zq*"):
            file.unlink()
        self._pool.shutdown()
        self.world.clear()

    def say_yes(self, case):
        """In the background. The answer may be lost in the kill."""

        def answer():
            with suppress(EquerryError):
                return (self.owner.undo if case.subject.undoing else self.owner.approve)(
                    case.change
                )

        return self._pool.submit(answer)

    def control(self):
        """Runs the cases one by one, with no kill."""
        seconds, controls = [], {}
        for case in self.cases:
            self._file(case, "trap").write_text("nowhere")
            began = time.monotonic()
            assert self.say_yes(case).result()["status"] in ("done", "undone"), case
            seconds.append(time.monotonic() - began)
        seen = self.world.look()
        for case, took in zip(self.cases, seconds, strict=True):
            assert seen[case.token] != case.old, case
            controls[case.subject] = Control(seen[case.token], self._acts(case), took)
        return controls

    def park(self):
        """A case that is held in its middle blocks its lanes, so those go last."""
        for middle in (False, True):
            cases = [c for c in self.cases if isinstance(c.step, int) == middle]
            cases = [case for case in cases if case.step != "proposed"]
            for case in cases:
                self._file(case, "trap").write_text(str(case.step))
            for case, answer in [(case, self.say_yes(case)) for case in cases]:
                hit = self._file(case, "hit").exists
                eventually(lambda: hit() or answer.done())  # noqa: B023 - it is called at once
                case.expect(hit(), "it never came to this step")
                case.acts = self._acts(case)

    def processes(self, victims):
        status = self.owner.api.get("status")
        pids = {"daemon": status["pid"]} | {s["name"]: s["pid"] for s in status["servers"]}
        return [psutil.Process(pids[name]) for name in victims]

    def kill(self, processes):
        for process in processes:
            process.kill()
        eventually(lambda: all(map(gone, processes)))

    def await_notice(self, processes):
        """Until the daemon knows that these servers died. Before that, a yes would go to them."""
        pids = {process.pid for process in processes}
        eventually(
            lambda: pids.isdisjoint(s["pid"] for s in self.owner.api.get("status")["servers"])
        )

    def judge(self, controls):
        """After the kill: lets everything go on, and notes each broken promise in its case."""
        for case in self.cases:
            self._file(case, "trap").unlink(missing_ok=True)
        self._pool.shutdown()
        self._pool = ThreadPoolExecutor(len(self.cases))
        waiting = [case for case in self.cases if self._settled(case)["status"] == "proposed"]
        self._compare(self.cases, controls)
        for case in waiting:
            entry = self._settled(case)
            asked = [each["change"] for each in self.owner.api.get("approvals")]
            case.expect(entry["change"] in [*asked, None], "it is not among the approvals")
            self.owner.approve(entry["change"]) if entry["change"] else self.say_yes(case).result()
        seen = self._compare(waiting, controls)
        for case in waiting:
            case.expect(case.status == "done", f"after the kill, a yes left it {case.status}")
            case.status = "asked again"
        for case in self.cases:
            if case.job:
                job = self.owner.job(case.job)
                case.expect(job["status"] == "succeeded", f"its job ended with {job['answer']}")
                case.expect(len(job["changes"]) == 1, "its job proposed it twice")
        self._undo(seen)
        return [fault for case in self.cases for fault in case.faults]

    def _settled(self, case):
        """The change as the journal has it. An undo whose request was lost is as if proposed."""

        def entry():
            api = self.owner.api
            if not case.subject.undoing:
                return api.get("changes", case.change)
            known = api.get("approvals") + api.get("history", limit=4 * len(self.cases))
            undos = (each for each in known if each["undoes"] == case.change)
            return next(undos, {"change": None, "status": "proposed", "outcome": ""})

        return eventually(lambda: (now := entry())["status"] not in ("approved", "started") and now)

    def _compare(self, cases, controls):
        entries, seen = [self._settled(case) for case in cases], self.world.look()
        for case, entry in zip(cases, entries, strict=True):
            case.status = status = entry["status"]
            old, now, new = map(_effects, (case.old, seen[case.token], controls[case.subject].new))
            said = f"it is {status} ({entry['outcome']}), with {now}"
            case.expect(not seen[None], f"there are leftovers: {seen[None]}")
            for name, held in seen[case.token].items():
                was, will = (Counter(s.get(name)) for s in (case.old, controls[case.subject].new))
                whole = Counter(held) <= was | will
                case.expect(whole, f"{name} is repeated, half made or left over: {held}")
            kept = old.keys() & new.keys() <= now.keys()
            case.expect(kept, f"something is lost: {said}")
            agrees = {
                "proposed": now == old and case.step in (None, "proposed", "approved"),
                "failed": now == old and case.step not in ("proposed", "approved"),
                "done": now == new,
                "partial": now != old and (now != new or "rest was not" in entry["outcome"]),
                "unknown": _BLIND.search(entry["outcome"])
                and (case.step is None or _in_doubt(case.acts)),
            }
            case.expect(agrees.get(status), said)
        return seen

    def _undo(self, seen):
        """Whatever was done, wholly or partly, can be taken back."""
        cases = [
            case
            for case in self.cases
            if case.subject.kind.undoable and _lasting(seen[case.token]) != _lasting(case.old)
        ]
        for case in cases:
            id = self._settled(case)["change"]
            try:
                if case.status == "unknown":
                    self.owner.api.post("changes", id, "settle", happened=False)
                undone = self.owner.undo(id)
                case.expect(undone["status"] == "undone", f"its undo failed: {undone}")
            except EquerryError as error:
                case.expect(False, f"its undo was refused: {error.message}")
        seen = self.world.look() if cases else seen
        for case in cases:
            now = _lasting(seen[case.token])
            case.expect(now == _lasting(case.old), f"its undo left {now}")

    def _file(self, case, suffix):
        return self.world.traps / f"{case.token}.{suffix}"

    def _acts(self, case):
        file = self._file(case, "acts")
        return file.read_text().splitlines() if file.exists() else []


def _effects(things):
    """A mail counts as sent without its copy in Sent."""
    return {name: held for name, held in things.items() if not name.startswith("copy ")}


def _lasting(things):
    return {name: held for name, held in _effects(things).items() if not name.startswith("out ")}


def _in_doubt(acts):
    """Between the point of no return and the note of the result."""
    return [act for act in acts if act in ("use the ticket", "note the receipt")][-1:] == [
        "use the ticket"
    ]
