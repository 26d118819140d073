"""A journal of a million events, beside one that has only the jobs that are looked at.

python -m tests.benchmarks.journal_scale [EVENTS]
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median

from assistant.journal import Journal
from launchd import ondemand
from tests.benchmarks.figures import Figure, in_turn, report, timed
from tests.support.owner import Owner
from tests.support.records import work
from tests.support.scripted import Scripted, call
from vault import Vault

EVENTS_PER_JOB = 20
RESULT = {"call": "1", "tool": "files_read", "seconds": 0.01, "sources": [], "untrusted": []}
RESULT |= {"status": "ok", "words": "", "result": {"text": "text " * 40}}


def fill(owner, events):
    key = Vault.open(owner.home.data / "vault", owner.root / "passphrase").key_for("journal")
    with closing(Journal(owner.home.data / "journal.db", key)) as journal:
        while journal.events.last < max(events, 1):
            with journal.transaction():
                for _ in range(100):
                    job = work(journal)
                    for _ in range(EVENTS_PER_JOB - 7):
                        journal.events.record("tool_result", RESULT, job=job)
    return job


def meanwhile(api, what, request):
    waits, started = [], time.monotonic()
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(request)
        while not asking.done():
            waits.append(timed(lambda: api.get("status"))[0])
            time.sleep(0.05)
        asking.result()
    yield Figure(what, time.monotonic() - started, "s")
    yield Figure("The longest wait of another request meanwhile", max(waits), "s")


def resumed(owner):
    """Seconds from a killed daemon to the end of the job that waited in it for a reply."""
    job = owner.ask("Which flat?")["job"]
    owner.kill_daemon()

    def resume():
        owner.api.post("jobs", job, "reply", text="The upper one")
        assert owner.job(job)["status"] == "succeeded"

    return timed(resume)[0]


def reply(request):
    asked = request["messages"][-1]["role"] == "tool"
    return "Noted." if asked else call("job_ask", question="Which one?")


def figures(events=1_000_000):
    with ExitStack() as stack:
        model, owners, jobs = stack.enter_context(Scripted(always=reply)), [], []
        for size in (events, 0):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            owners.append(owner := stack.enter_context(Owner(folder)))
            jobs.append(fill(owner, size))
            owner.add_model(model)

        def beside(what, ours, theirs):
            return Figure(what, ours, "ms", "with 100 jobs", theirs, most=2)

        def command(line):
            works = [partial(o.json, *line(job)) for o, job in zip(owners, jobs, strict=True)]
            return in_turn(11, *works)

        def request(route):
            works = [partial(o.api.get, *route(job)) for o, job in zip(owners, jobs, strict=True)]
            return in_turn(21, *works)

        yield beside("`equerry jobs`", *command(lambda job: ["jobs"]))
        yield beside("`equerry history`", *command(lambda job: ["history"]))
        yield beside("`equerry show`", *command(lambda job: ["show", job]))
        yield beside("`GET /jobs`", *request(lambda job: ["jobs"]))
        yield beside("`GET /history`", *request(lambda job: ["history"]))
        yield beside("`GET /jobs/ID`", *request(lambda job: ["jobs", job]))
        rounds = [[1000 * resumed(owner) for owner in owners] for _ in range(5)]
        what = "From a killed daemon to its job's end"
        yield beside(what, *map(median, zip(*rounds, strict=True)))
        ondemand.stop(owners[1].home)
        api, file = owners[0].api, owners[0].home.data / "journal.db"
        yield Figure("The file", file.stat().st_size / 1e6, "MB")
        yield from meanwhile(api, "`audit verify`", lambda: api.get("audit"))
        yield from meanwhile(api, "Forgetting one job", lambda: api.post("forget", ids=jobs[:1]))
        yield from meanwhile(api, "Forgetting all", lambda: api.post("forget", all=True))


if __name__ == "__main__":
    sys.exit(report(figures(*map(int, sys.argv[1:]))))
