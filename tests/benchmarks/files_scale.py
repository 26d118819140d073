"""How the files index and the shell scale, against ripgrep and bare bubblewrap in the same run.
Search by meaning is on, and fills its vectors throughout.

python -m tests.benchmarks.files_scale [FILES ...]
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from tests.benchmarks.figures import Figure, in_turn, report, timed
from tests.benchmarks.mail_corpus import QUERIES, WORDS
from tests.benchmarks.paraphrases import MODEL
from tests.support.owner import Owner, eventually
from tests.support.servers import program

BARE = (
    "--unshare-all --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib "
    "--symlink usr/lib64 /lib64 --proc /proc --dev /dev true"
)


def lay_out(folder, files):
    """Notes of 100 to 500 words, 100 to a folder; one folder in 50 has a `.env` to hide."""
    chance = random.Random(1)
    weights = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
    for number in range(files):
        inner = folder / f"{number // 2000}/{number // 100}"
        if number % 100 == 0:
            inner.mkdir(parents=True)
        if number % 5000 == 0:
            (inner / ".env").touch()
        words = chance.choices(WORDS, cum_weights=weights, k=chance.randint(100, 500))
        lines = (" ".join(words[at : at + 12]) for at in range(0, len(words), 12))
        (inner / f"note{number}.md").write_text("\n".join(lines))
    os.sync()


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def searches(owner, docs, faster):
    for name, query in QUERIES.items():
        line = [program("rg"), "--files-with-matches", "-iw", query.split()[0], docs]
        ours, theirs = in_turn(
            9,
            lambda query=query: owner.read("files_search", query=query)["hits"][0],
            lambda line=line: subprocess.run(line, capture_output=True, check=True),
        )
        yield Figure(f"a search for {name}", ours, "ms", "ripgrep", theirs, faster=faster)


def saves(owner, docs):
    def save(number):
        (docs / f"0/0/saved{number}.md").write_text(f"Freshly{number}saved")
        eventually(lambda: owner.read("files_search", query=f"Freshly{number}saved")["hits"])

    slowest = max(timed(lambda number=number: save(number))[0] for number in range(10))
    return Figure("a saved file is found, slowest of 10", slowest, "s", most=2)


def commands(owner):
    first = timed(lambda: owner.read("shell_run", command="true"))[0]
    ours, theirs = in_turn(
        41,
        lambda: owner.read("shell_run", command="true"),
        lambda: subprocess.run([program("bwrap"), *BARE.split()], check=True),
    )
    yield Figure("a command that changes nothing", ours, "ms", "`bwrap true`", theirs, most=10)
    yield Figure("the first command, which looks for keys to hide", first, "s")


def measure(root, files):
    """The first figure is the time to index one."""
    lay_out(docs := root / "docs", files)
    with Owner(root, f'search_model = "{MODEL}"\n') as owner:
        owner.api.get("tools")
        owner.folder("warm-up")
        owner.json("remove", "warm-up")
        began = time.perf_counter()
        owner.api.post("sources", name=str(docs), source={"kind": "folder"}, write=True)
        owner.api.post("sync")
        yield Figure("indexing each", (time.perf_counter() - began) / files * 1000, "ms")
        yield Figure("a scan that finds nothing new", timed(lambda: owner.api.post("sync"))[0], "s")
        yield from searches(owner, docs, 5 if files >= 100_000 else 1)
        yield saves(owner, docs)
        peak = peak_megabytes(owner.server("files"))
        yield Figure("the server's peak, without its workers", peak, "MB", most=250)
        owner.folder("docs", "--write", "--shell")
        yield from commands(owner)


def figures(sizes=(10_000, 100_000)):
    least = None
    for files in sizes:
        with tempfile.TemporaryDirectory() as folder:
            each, *rest = measure(Path(folder).resolve(), files)
        if least:
            each = each._replace(beside=f"among {sizes[0]:,}", theirs=least, most=1.5)
        least = least or each.ours
        yield from (figure.among(f"{files:,} files") for figure in (each, *rest))


if __name__ == "__main__":
    sys.exit(report(figures([*map(int, sys.argv[1:])]) if sys.argv[1:] else figures()))
