"""Runs jobs while servers and the daemon are killed, connections drop and the model fails.

python -m tests.faults.soak [--jobs N] [--seed S]

All of it is on loopback. It ends after the last job, or after ten minutes.
"""

import argparse
import json
import random
import re
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from capabilities.errors import EquerryError
from tests.support import diaries, servers
from tests.support.owner import ENDED, Owner
from tests.support.relay import Relay
from tests.support.scripted import Reply, Scripted, call
from tests.support.tap import DROP, Tap

AT_ONCE, LONGEST_SECONDS, SETTLE_SECONDS = 6, 600, 90
CONFIG = f"send_hold_seconds = 0\nretry_seconds = [0.05]\n[lanes.mechanic]\nworkers = {AT_ONCE}\n"
MODEL_FAULTS = {
    "overloaded": Reply("overloaded", status=503),
    "rate limited": Reply("slow down", status=429),
    "refusing": Reply("bad request", status=400),
    "dropped": Reply("Well", end="dropped"),
    "silent": Reply(""),
}


def calls_for(name):
    """Each change has the job's name in it, so that one made twice would show."""
    return [
        ("files_search", {"query": "rent"}),
        ("mail_search", {"query": name}),
        ("calendar_list", {"start": "2030-03-01"}),
        ("files_write", {"path": f"{name}.md", "text": name}),
        ("mail_send", {"to": ["kim@example.test"], "subject": name, "body": name}),
        ("calendar_create", {"title": name, "start": "2030-03-01T09:00"}),
    ]


class Soak:
    def __init__(self, stack, root, seed):
        self.chance, self.done, self.calm = random.Random(seed), Counter(), threading.Event()
        self.calm.set()
        self.owner = owner = stack.enter_context(Owner(root, CONFIG))
        self.post = stack.enter_context(servers.pymap())
        self.diary = stack.enter_context(diaries.radicale(root / "radicale"))
        self.tap = stack.enter_context(Tap(self.post))
        self.tap.meddle = lambda _: DROP if self.strikes("IMAP dropped", 0.02) else None
        self.relay = stack.enter_context(Relay(self.diary.url))
        self.relay.rule = self._caldav
        self.relay.handle_error = self.tap.handle_error = lambda *_: None
        self.notes = owner.folder("notes", "--write")
        self.tap.add_to(owner)
        self.diary.flags[1] = self.relay.url
        self.diary.add_to(owner)
        owner.add_model(stack.enter_context(Scripted(always=self._reply)))

    def strikes(self, fault, odds):
        struck = not self.calm.is_set() and self.chance.random() < odds
        self.done[fault] += struck
        return struck

    def _caldav(self, request):
        if self.strikes("CalDAV reply lost", 0.04):
            self.relay.forward(request)
        elif not self.strikes("CalDAV dropped", 0.04):
            return None
        return 0, {}, b""

    def _reply(self, request):
        for fault, reply in MODEL_FAULTS.items():
            if self.strikes(
                f"model {fault}", 0.03 if reply.status != 400 and reply.text else 0.005
            ):
                return reply
        plan = json.loads(re.search("<<(.*)>>", request["messages"][1]["content"])[1])
        made = sum(message["role"] == "tool" for message in request["messages"])
        return call(plan[made][0], **plan[made][1]) if plan[made:] else "That is all."

    def _kill(self):
        while not self.calm.wait(self.chance.uniform(0.1, 0.9)):
            with suppress(EquerryError, psutil.NoSuchProcess, IndexError):
                status = self.owner.api.get("status")
                if self.strikes("daemon killed", 0.08):
                    psutil.Process(status["pid"]).kill()
                elif self.strikes("IMAP hung up", 0.2):
                    self.tap.hang_up()
                else:
                    psutil.Process(self.chance.choice(status["servers"])["pid"]).kill()
                    self.done["server killed"] += 1

    def _attend(self, *, retry):
        """As the owner: says yes to everything. Gives the jobs that have not ended."""
        api = self.owner.api
        for change in api.get("approvals"):
            api.post("changes", change["change"], "approve")
        unended = [api.get("jobs", job["job"]) for job in api.get("jobs", only="open")]
        for job in unended:
            if retry and job["waits"] and self.chance.random() < 0.2:
                api.post("jobs", job["job"], "retry")
        return unended

    def run(self, jobs):
        self.calm.clear()
        (killer := threading.Thread(target=self._kill, daemon=True)).start()
        asked, deadline = 0, time.monotonic() + LONGEST_SECONDS
        while asked < jobs and time.monotonic() < deadline:
            with suppress(EquerryError):
                for _ in range(AT_ONCE - len(self._attend(retry=True))):
                    plan = json.dumps(self.chance.sample(calls_for(name := f"soak{asked}x"), 3))
                    self.owner.api.post("jobs", goal=f"<<{plan}>>", idempotency_key=name)
                    asked += 1
            time.sleep(0.05)
        self.calm.set()
        killer.join()
        deadline = time.monotonic() + SETTLE_SECONDS
        while time.monotonic() < deadline:
            with suppress(EquerryError):
                if all(job["waits"] for job in self._attend(retry=False)):
                    break
            time.sleep(0.05)
        return asked

    def judge(self, asked):
        """How the jobs and changes ended, and what is wrong."""
        api = self.owner.api
        jobs, changes = (api.get(route, limit=100_000) for route in ("jobs", "history"))
        faults = [f"{asked} were asked for, and {len(jobs)} are there"] * (len(jobs) < asked)
        for job in jobs:
            settled = job["status"] in (*ENDED, "waiting_human") and job["answer"]
            faults += [f"job {job}"] * (not settled or "hit a fault" in job["answer"])
        made = {
            "mail_send": Counter(mail["Subject"] for _, mail in self.post.received),
            "calendar_create": Counter(self.diary.titles()),
            "files_write": Counter(file.stem for file in self.notes.glob("soak*")),
        }
        for change in changes:
            times = made[change["tool"]].pop(re.search(r"soak\d+x", change["summary"])[0], 0)
            allowed = {"done": (1,), "unknown": (0, 1), "partial": (0, 1), "failed": (0,)}
            if times not in allowed.get(change["status"], (0,)) or change["status"] == "started":
                faults.append(f"made {times} times: {change}")
        faults += [f"made with no change: {name}" for left in made.values() for name in left]
        audit = api.get("audit")
        faults += [f"the journal: {audit}"] * (not audit["ok"])
        ends = Counter(f"jobs {job['status']}" for job in jobs)
        return ends + Counter(f"changes {change['status']}" for change in changes), faults


def trial(root, jobs, seed):
    with ExitStack() as stack:
        soak = Soak(stack, root, seed)
        return soak.done, *soak.judge(soak.run(jobs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        done, ends, faults = trial(Path(folder), options.jobs, options.seed)
    print(*(f"{number:5} {what}" for what, number in sorted((done + ends).items())), sep="\n")
    print(*faults, f"{len(faults)} faults", sep="\n")
    sys.exit(bool(faults))
