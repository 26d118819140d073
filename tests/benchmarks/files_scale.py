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
from statistics import median

from tests.benchmarks.mail_corpus import WORDS
from tests.benchmarks.mail_scale import QUERIES, timed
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


def in_turn(ours, theirs, rounds):
    """The median of each, in ms."""
    pairs = [(timed(ours)[0], timed(theirs)[0]) for _ in range(rounds)]
    return (1000 * median(each) for each in zip(*pairs, strict=True))


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def searches(owner, docs):
    for name, query in QUERIES.items():
        line = [program("rg"), "--files-with-matches", "-iw", query.split()[0], docs]
        ours, theirs = in_turn(
            lambda query=query: owner.read("files_search", query=query)["hits"][0],
            lambda line=line: subprocess.run(line, capture_output=True, check=True),
            9,
        )
        print(f"  {name}: {ours:.1f} ms; ripgrep {theirs:.0f} ms; {theirs / ours:.0f}x faster")


def saves(owner, docs):
    def save(number):
        (docs / f"0/0/saved{number}.md").write_text(f"Freshly{number}saved")
        eventually(lambda: owner.read("files_search", query=f"Freshly{number}saved")["hits"])

    slowest = max(timed(lambda number=number: save(number))[0] for number in range(10))
    print(f"  a saved file is found after {slowest:.2f} s at most, of 10")


def commands(owner):
    first = timed(lambda: owner.read("shell_run", command="true"))[0]
    ours, theirs = in_turn(
        lambda: owner.read("shell_run", command="true"),
        lambda: subprocess.run([program("bwrap"), *BARE.split()], check=True),
        41,
    )
    print(f"  a command: {ours:.1f} ms; bare bwrap {theirs:.1f} ms; {ours / theirs:.1f}x")
    print(f"  the first command, which surveys the folder: {first:.2f} s")


def measure(root, files):
    lay_out(docs := root / "docs", files)
    with Owner(root, f'search_model = "{MODEL}"\n') as owner:
        owner.api.get("tools")
        owner.folder("warm-up")
        owner.json("remove", "warm-up")
        began = time.perf_counter()
        owner.api.post("sources", name=str(docs), source={"kind": "folder"}, write=True)
        owner.api.post("sync")
        took = time.perf_counter() - began
        print(f"{files:,} files: indexed in {took:.1f} s, {took / files * 1000:.2f} ms each")
        print(f"  a rescan: {timed(lambda: owner.api.post('sync'))[0]:.1f} s")
        searches(owner, docs)
        saves(owner, docs)
        print(f"  the files server's peak memory: {peak_megabytes(owner.server('files')):.0f} MB")
        owner.folder("docs", "--write", "--shell")
        commands(owner)


if __name__ == "__main__":
    for files in map(int, sys.argv[1:] or (10_000, 100_000)):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder).resolve(), files)
