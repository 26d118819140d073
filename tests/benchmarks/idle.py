"""What idling costs, with the four servers running and every shipped routine on.

python -m tests.benchmarks.idle [MINUTES]
"""

import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.benchmarks.figures import Figure, report
from tests.benchmarks.mail_corpus import WORDS
from tests.support import diaries, routines, servers
from tests.support.owner import Owner, eventually
from tests.support.scripted import Scripted

FILES, MAILS, EVENTS = 2000, 2000, 200
SETTLE_SECONDS = 900


def text(number):
    return " ".join(WORDS[number : number + 40])


def furnish(owner, post, diary):
    documents = owner.root / "Documents"
    documents.mkdir()
    for number in range(FILES):
        (documents / f"{number}.md").write_text(text(number))
    owner.folder("Documents", "--write", "--shell")
    post.deliver(*(servers.message(f"Mail {n}", text(n)) for n in range(MAILS)), flags=["\\Seen"])
    post.add_to(owner)
    for number in range(EVENTS):
        start = f"2030{number % 12 + 1:02}{number % 28 + 1:02}T090000"
        diary.put(diaries.event(f"Event {number}", start), sync=False)
    diary.add_to(owner)
    owner.api.post("sync")
    owner.read("shell_run", command="true")
    for routine in owner.api.get("routines"):
        if "folder" in routine["unset"] or routine["routine"] == "tidy-downloads":
            routines.fill_in(owner, routine["routine"], folder=str(documents))
        routines.switch_on(owner, routine["routine"], approve=True)
    assert all(each["on"] and not each["problem"] for each in owner.api.get("routines"))


def processes(daemon):
    return [daemon, *daemon.children(recursive=True)]


def cpu(daemon):
    """Seconds by process. A parent's include those of its children that have ended."""
    return {name(each): sum(each.cpu_times()[:4]) for each in processes(daemon)}


def name(process):
    line = process.cmdline()
    if process.name().startswith("equerry-"):
        return process.name()
    return line[line.index("-m") + 1] if "-m" in line else f"{process.name()} {process.pid}"


def figures(minutes=10):
    with (
        tempfile.TemporaryDirectory() as root,
        servers.dovecot() as post,
        diaries.radicale(Path(root, "radicale")) as diary,
        Scripted() as model,
        # With search by meaning, as by default.
        Owner(Path(root), 'search_model = "Xenova/all-MiniLM-L6-v2"\n') as owner,
    ):
        owner.add_model(model)
        furnish(owner, post, diary)
        daemon = psutil.Process(owner.api.get("status")["pid"])
        # Idling begins once the indexers have done, and have left.
        eventually(lambda: time.sleep(5) or len(processes(daemon)) <= 6, SETTLE_SECONDS)
        calls, jobs = len(model.requests), len(owner.api.get("jobs"))
        before, started, sizes = cpu(daemon), time.monotonic(), []
        while time.monotonic() < started + minutes * 60:
            time.sleep(10)
            sizes.append({name(p): p.memory_full_info().pss / 1e6 for p in processes(daemon)})
        seconds, after = time.monotonic() - started, cpu(daemon)
        calls, jobs = len(model.requests) - calls, len(owner.api.get("jobs")) - jobs
    peak = max(sizes, key=lambda size: sum(size.values()))
    shares = {each: (used - before.get(each, 0)) / seconds for each, used in after.items()}
    yield Figure("Model calls and jobs", calls + jobs, "", most=0)
    yield Figure("Processor", 100 * sum(shares.values()), "% of a core", most=0.5)
    yield Figure("Memory (PSS) at most", sum(peak.values()), "MB", most=300)
    yield from (Figure(f"Of that, `{each}`", size, "MB") for each, size in peak.items())


if __name__ == "__main__":
    sys.exit(report(figures(*map(float, sys.argv[1:]))))
