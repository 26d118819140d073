"""How long the command and the daemon take to start, beside importing the MCP SDK.

python -m tests.benchmarks.starting
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from launchd import ondemand
from tests.benchmarks.figures import Figure, in_turn, report, timed
from tests.support.owner import Owner
from tests.support.scripted import Scripted

ROUNDS, JOBS = 15, 100
FLOOR = "`import mcp`"


def figures():
    with (
        tempfile.TemporaryDirectory() as root,
        Scripted() as model,
        Owner(Path(root), 'search_model = "Xenova/all-MiniLM-L6-v2"\n') as owner,
    ):

        def run(*line):
            return subprocess.run(line, env=owner.env, capture_output=True, check=True).stdout

        equerry = partial(run, Path(sys.executable).with_name("equerry"))
        floor = partial(run, sys.executable, "-c", "import mcp")
        read = partial(equerry, "call", "files_read", '{"path": "rent.md"}')
        (owner.folder("docs") / "rent.md").write_text("The rent is 1,240 euros.")
        owner.add_model(model)
        model.play(*["Yes."] * JOBS)
        for number in range(JOBS):
            owner.ask(f"Is the rent of flat {number} paid?")
        works = floor, partial(equerry, "--help"), partial(equerry, "jobs")
        # The first run of each compiles its modules.
        in_turn(1, read, *works)
        theirs, helping, listing = in_turn(ROUNDS, *works)
        yield Figure("`equerry --help`", helping, "ms", FLOOR, theirs, most=0.25)
        yield Figure(f"`equerry jobs`, with {JOBS}", listing, "ms", FLOOR, theirs, most=0.25)
        pairs = []
        for _ in range(ROUNDS):
            ondemand.stop(owner.home)
            least, (seconds, said) = timed(floor)[0], timed(read)
            assert b"1,240" in said
            pairs.append((seconds, least))
        ours, theirs = (1000 * median(each) for each in zip(*pairs, strict=True))
        yield Figure("From a stopped daemon to a file's text", ours, "ms", FLOOR, theirs, most=3)


if __name__ == "__main__":
    sys.exit(report(figures()))
