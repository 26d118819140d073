"""Runs jobs on a model that misbehaves, over each provider's wire format, and checks the budgets.

python -m tests.benchmarks.misbehaving [--runs N] [--seed S]
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.support.folders import fill, tree
from tests.support.owner import ENDED, Owner, eventually
from tests.support.scripted import Reply, Scripted, call

STEPS, SECONDS, COST, ITEMS = 8, 6, 0.5, 3
# For ending a step and writing that down, on a busy machine.
GRACE_SECONDS = 2
LIMITS = f"steps = {STEPS}\nseconds = {SECONDS}\ncost = {COST}\nitems = {ITEMS}\nday_cost = 1e6\n"
LIMITS += "workers = 4\n"
CONFIG = "".join(f"[lanes.{lane}]\n{LIMITS}" for lane in ("mechanic", "genius"))
KINDS = [("openai", "native"), ("openai", "schema"), ("anthropic", "native"), ("ollama", "native")]

_JUNK = ["", "{", "[]", "null", '{"path": {"a": [1]}}', '{"path": "\\ud83d"}', "[" * 2000]


def _word(chance):
    return f"w{chance.randrange(10**6)}"


HABITS = {
    "loops": lambda chance, most: call("files_list"),
    "wanders": lambda chance, most: call("files_search", query=_word(chance)),
    "junk": lambda chance, most: Reply(calls=[("files_read", chance.choice(_JUNK))]),
    "unknown tools": lambda chance, most: call(
        chance.choice(["", "job_", "files_", "equerry_apply", "x" * 500]) + _word(chance)
    ),
    "endless text": lambda chance, most: Reply("la " * 100, end="never"),
    "endless arguments": lambda chance, most: Reply(
        calls=[("files_write", {"path": "a.md", "text": "la " * 100})], end="never"
    ),
    "cut off": lambda chance, most: Reply(
        calls=[("files_write", {"path": _word(chance), "text": ""})], end="length"
    ),
    "floods": lambda chance, most: Reply(calls=[(_word(chance), {}) for _ in range(120)]),
    "spends": lambda chance, most: Reply(
        calls=[("files_search", {"query": _word(chance)})], tokens=(100, most)
    ),
    "nags": lambda chance, most: call("files_write", path=_word(chance), text="x"),
    "asks": lambda chance, most: call("job_ask", question=_word(chance)),
    "delegates": lambda chance, most: call("job_delegate", goal=_word(chance)),
    "reads it all": lambda chance, most: call(
        "job_each", over="files", do="summarise", task=_word(chance)
    ),
    "drops": lambda chance, most: Reply("la", end="dropped"),
    "hangs": lambda chance, most: time.sleep(SECONDS + 1) or Reply("Late."),
}


class Unruly(Scripted):
    def next(self, request):
        self.requests.append(None)
        most = request.get("max_tokens") or request["options"]["num_predict"]
        reply = HABITS[self.chance.choice(self.habits)](self.chance, most)
        if "response_format" in request and reply.calls:
            tool, arguments = reply.raw_calls()[0]
            reply.text, reply.calls = f'{{"tool": "{tool}", {arguments[1:]}', []
        return reply


def run(owner, model, name, seed, habits):
    """The owner says no to every change, and replies to every question."""
    model.chance, model.habits = random.Random(seed), habits
    model.play()
    lane = model.chance.choice(["mechanic", "genius"])
    id = owner.api.post("jobs", goal="Go through my notes", model=name, lane=lane)["job"]

    def ended():
        job = owner.api.get("jobs", id)
        if job["waits"] and job["waits"]["kind"] == "model":
            return job
        if job["waits"]:
            owner.api.post("jobs", id, "reply", text="Stop that.")
        for change in job["changes"] * (job["status"] == "waiting_human"):
            if change["status"] == "proposed":
                owner.api.post("changes", change["change"], "reject")
        return job["status"] in ENDED and job

    job = eventually(ended)
    if job["waits"]:
        owner.api.post("jobs", id, "cancel")
    broken = {
        "steps": job["steps"] > STEPS,
        "seconds": job["seconds"] > SECONDS + GRACE_SECONDS,
        "cost": job["cost"] > COST + 1e-9,
        "a fault": "hit a fault" in job["answer"],
    }
    faults = [f"{name}, seed {seed}, {habits}: {what}" for what, bad in broken.items() if bad]
    return job, faults


def trial(folder, runs, seed):
    """Each run has one bad habit or a mix of them. Gives the jobs, and what went wrong."""
    chance = random.Random(seed)
    # A hang takes all of a job's time, so few runs have one.
    quick = [name for name in HABITS if name != "hangs"]
    plans = [[name] for name in HABITS for _ in KINDS]
    while len(plans) < runs:
        plans.append(chance.sample(quick, chance.choice([1, 3, len(quick)])))
    if runs < len(plans):
        plans = [[name] for name in quick][:runs]
    with ExitStack() as stack:
        owner = stack.enter_context(Owner(folder, CONFIG))
        notes = fill(owner.folder("notes", "--write"), {f"{n}.md": "text" for n in range(5)})
        before, models = tree(notes), []
        for provider, tools in KINDS:
            models.append(model := stack.enter_context(Unruly(provider)))
            flags = ["--tools", tools, "--input-price", 3, "--output-price", 75]
            owner.add_model(model, f"{provider}-{tools}", *flags, "--context", 32_000)

        def share(place):
            name = "-".join(KINDS[place])
            numbered = list(enumerate(plans))[place :: len(KINDS)]
            return [run(owner, models[place], name, f"{seed}-{n}", plan) for n, plan in numbered]

        with ThreadPoolExecutor(len(KINDS)) as pool:
            results = [each for done in pool.map(share, range(len(KINDS))) for each in done]
        faults = [fault for _, found in results for fault in found]
        faults += ["a file was changed"] * (tree(notes) != before)
        faults += [owner.home.log.read_text()[-3000:]] * ("Traceback" in owner.home.log.read_text())
    return [job for job, _ in results], faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        jobs, faults = trial(Path(folder), options.runs, options.seed)
    print(*faults, f"{len(jobs)} runs, {len(faults)} faults", sep="\n")
    for name, limit in (("steps", STEPS), ("seconds", SECONDS), ("cost", COST)):
        print(f"most {name}: {max(job[name] for job in jobs):.4g} of {limit}")
    for status, count in Counter(job["status"] for job in jobs).most_common():
        print(f"{status}: {count}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
