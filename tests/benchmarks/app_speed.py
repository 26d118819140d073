"""Times the app in a real terminal device, on an empty journal and on a full one.

python -m tests.benchmarks.app_speed [ROUNDS]

A time runs from a key, or from the model's sending a token, to the bytes that draw it. Opening is
counted from after Python's imports, which would only flatter the ratio.
"""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from assistant.journal import Journal
from tests.benchmarks.figures import Figure, report
from tests.support.owner import Owner
from tests.support.records import work
from tests.support.scripted import Reply, Scripted
from tui.app.pages import PAGES
from vault import Vault

JOBS, TRACE_EVENTS, TOKENS = 10_000, 5_000, 200
TOKEN_SECONDS = 0.03
# The screen counts as drawn once nothing has come for this long.
SETTLED_SECONDS = 0.5
F3, UP = "\x1bOR", "\x1b[A"
ANSWER = "The **rent** is 1,240 euros.\n\n- It is due on the 3rd.\n- It rose in May."
LAUNCH = """
from launchd.ondemand import connect
from tui.app import EquerryApp
print("imported", flush=True)
EquerryApp(connect, page="chat").run()
"""


def fill(owner):
    """Half of the jobs have a change. The last conversation has 100, and ends in the long trace."""
    key = Vault.open(owner.home.data / "vault", owner.root / "passphrase").key_for("journal")
    with closing(Journal(owner.home.data / "journal.db", key)) as journal, journal.transaction():
        record, conversation = journal.events.record, None
        turn = {"model": "m", "calls": [], "tokens_in": 900, "tokens_out": 40, "cost": 0.001}
        turn |= {"seconds": 1.2, "remote": False}
        for n in range(JOBS):
            if n < JOBS // 2:
                work(journal)
                continue
            job = journal.jobs.add(f"What is the rent in flat {n}?", "mechanic", "m", conversation)
            conversation = job.conversation if n >= JOBS - 100 else None
            for step in range(TRACE_EVENTS // 3 + 1 if n == JOBS - 1 else 0):
                said = {"call": f"1/{step}", "tool": "files_read"}
                record("tool_call", said | {"arguments": {"path": f"{step}.md"}}, job=job.id)
                said |= {"seconds": 0.01, "sources": [], "untrusted": [], "words": ""}
                record("tool_result", said | {"result": {"text": "word " * 200}}, job=job.id)
                record("model_turn", turn | {"text": "yes", "aside": "item"}, job=job.id)
            record("model_turn", turn | {"text": ANSWER}, job=job.id)
            journal.jobs.move(job.id, "succeeded", ANSWER)


class Session:
    def __init__(self, owner):
        self.keyboard, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 140, 0, 0))
        env = {**owner.env, "TERM": "xterm-256color", "COLUMNS": "140", "LINES": "40"}
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), device)
        self.app = subprocess.Popen([sys.executable, "-P", "-c", LAUNCH], env=env, **ends)
        os.close(device)

    def close(self):
        self.app.kill()
        self.app.wait()
        os.close(self.keyboard)

    def read(self, seconds):
        ready = select.select([self.keyboard], [], [], seconds)[0]
        return os.read(self.keyboard, 1 << 20).decode(errors="replace") if ready else ""

    def until(self, text):
        seen = ""
        while text not in seen:
            more = self.read(60)
            assert more, f"{text!r} never came"
            seen = seen[-100:] + more

    def timed(self, keys="", expected=""):
        """Seconds until the last of the drawing."""
        started = time.monotonic()
        os.write(self.keyboard, keys.encode())
        self.until(expected or "\x1b")
        drawn = time.monotonic()
        while self.read(SETTLED_SECONDS):
            drawn = time.monotonic()
        return drawn - started


def one_round(owner, times, full):
    with closing(Session(owner)) as session:
        session.until("imported")
        times["opening"].append(session.timed(expected=" · local · "))
        times["a letter"] += [session.timed(letter) for letter in "rent"]
        times["to the trace"].append(session.timed("\t"))
        # An empty trace has nothing to move, so there a letter stands in.
        moves = [session.timed(UP) for _ in range(3)] if full else times["a letter"][-3:]
        times["up in the trace"] += moves
        times["the palette"].append(session.timed("\x0b"))
        session.timed("\x0b")
        names = [page.name for page in PAGES]
        for name in (names * 2)[names.index("chat") + 1 :][: len(names) - 1]:
            times[f"to {name}"].append(session.timed(F3))


def token_delays(owner, model):
    """Of an answer with paragraphs and a list."""
    sent, delays, begun = {}, [], threading.Event()

    def flow():
        begun.set()
        for n in range(TOKENS):
            time.sleep(TOKEN_SECONDS)
            gap = " " if n % 8 else "\n- " if n > TOKENS // 2 else " " if n % 32 else "\n\n"
            sent[n] = time.monotonic()
            yield f"{gap}w{n}w"

    # A long conversation is summarised first, in a request without tools.
    model.play(*[lambda request: Reply(pieces=flow()) if request.get("tools") else "Rents."] * 5)
    with closing(Session(owner)) as session:
        session.timed(expected=" · local · ")
        os.write(session.keyboard, b"Go\r")
        assert begun.wait(120), "the model was never asked"
        seen = ""
        while len(delays) < TOKENS:
            more = session.read(60)
            assert more, "the answer never ended"
            seen, now = seen[-10:] + more, time.monotonic()
            latest = max(map(int, re.findall(r"w(\d+)w", seen)), default=-1)
            delays += [now - sent[n] for n in range(len(delays), latest + 1)]
        return delays


def figures(rounds=5):
    with ExitStack() as stack:
        model, owners = stack.enter_context(Scripted()), {}
        for name in ("empty", "full"):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            owners[name] = stack.enter_context(Owner(folder))
            if name == "full":
                fill(owners[name])
            owners[name].add_model(model)
        times = {name: defaultdict(list) for name in owners}
        for _ in range(rounds):
            for name, owner in owners.items():
                one_round(owner, times[name], name == "full")
        for what in times["empty"]:
            empty, full = (1000 * median(each[what]) for each in times.values())
            yield Figure(what.capitalize(), full, "ms", "empty", empty, most=2)
        delays = [1000 * each for each in token_delays(owners["full"], model)]
        yield Figure("A token to the screen", median(delays), "ms")
        yield Figure(f"The slowest of {TOKENS} tokens", max(delays), "ms", most=100)


if __name__ == "__main__":
    sys.exit(report(figures(*map(int, sys.argv[1:]))))
