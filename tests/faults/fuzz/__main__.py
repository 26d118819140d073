"""Each parser gets damaged samples, guided by coverage through atheris, and then stretched ones.

python -m tests.faults.fuzz [--seconds N] [--seed S] [PARSER ...]

It prints the shortest input for each place that fails. An input fails too if it takes over 2 s.
"""

import argparse
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
import time
import traceback
from itertools import product
from pathlib import Path

import atheris

from tests.faults.fuzz.samples import SAMPLES, damaged, stretched

PATIENCE_SECONDS = 2


class TooSlow(BaseException):
    pass


def _stop(*_):
    raise TooSlow


class Run:
    """Ends its process when the time is up, as libFuzzer never returns."""

    def __init__(self, name, how, seconds):
        from tests.faults.fuzz.parsers import PARSERS

        self.title, self.parse = f"{name}, {how}", PARSERS[name]
        # Makes the imports that are put off until they are needed.
        for sample in SAMPLES[name]:
            self.parse(sample)
        self.faults, self.inputs, self.deadline = {}, 0, time.monotonic() + seconds
        signal.signal(signal.SIGVTALRM, _stop)

    def attempt(self, data):
        self.inputs += 1
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE_SECONDS)
            self.parse(data)
        except (Exception, TooSlow) as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [f for f in frames if "/lib/" not in f.filename and f.name != "_stop"][-3:]
            place = " > ".join(f"{Path(f.filename).name}:{f.lineno}" for f in ours)
            fault = f"{type(error).__name__} at {place}"
            self.faults[fault] = min(self.faults.get(fault, data), data, key=len)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if time.monotonic() > self.deadline:
            print(f"{self.title}: {self.inputs:,} inputs, {len(self.faults)} faults", flush=True)
            for fault, given in self.faults.items():
                brief = re.sub(rb"(?s)(.{1,400}?)\1{50,}", rb"{\1}...", given)
                print(f"  {fault}\n    {brief!r}", flush=True)
            os._exit(bool(self.faults))


def guided(name, seconds, seed, folder):
    def mutate(data, most, seed):
        chance = random.Random(seed)
        return damaged(data, name, chance)[:most] if seed % 3 else atheris.Mutate(data, most)

    with atheris.instrument_imports(include=["assistant.schedules", "mcp_servers"]):
        run = Run(name, "guided", seconds)
    for number, sample in enumerate(SAMPLES[name]):
        Path(folder, str(number)).write_bytes(sample)
    flags = [f"-seed={seed}", "-max_len=20000", "-verbosity=0", f"-artifact_prefix={folder}/"]
    atheris.Setup(["fuzz", *flags, folder], run.attempt, custom_mutator=mutate)
    atheris.Fuzz()


def long(name, seconds, seed, _):
    run, chance = Run(name, "stretched", seconds), random.Random(seed)
    while True:
        run.attempt(stretched(name, chance))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parsers", nargs="*", default=list(SAMPLES), help=", ".join(SAMPLES))
    parser.add_argument("--seconds", type=float, default=60, help="for each, in each way")
    parser.add_argument("--seed", type=int, default=1)
    options, failed = parser.parse_args(), False
    for name, way in product(options.parsers, (guided, long)):
        with tempfile.TemporaryDirectory() as folder:
            given = name, options.seconds, options.seed, folder
            process = multiprocessing.get_context("fork").Process(target=way, args=given)
            process.start()
            process.join()
            failed |= bool(process.exitcode)
    return failed


if __name__ == "__main__":
    sys.exit(main())
