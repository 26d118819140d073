"""The relay beside the reference filesystem server, in turns, with the daemon running.

python -m tests.benchmarks.mcp_speed [--launches N] [--reads N]

It needs `mcp-server-filesystem` from npm. The exit code is 1 if a target is missed.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
from mcp import Client, StdioServerParameters

from tests.benchmarks.figures import Figure, report
from tests.support import node
from tests.support.outside import ERAS
from tests.support.owner import Owner

TEXT = f"{'All work and no play.':63}\n" * 64
ROUND = 50
_HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}


def launch(line, env):
    """Seconds from the start to the tool list, and resident megabytes then."""

    def send(**message):
        process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        process.stdin.flush()
        while "id" in message and "result" not in (reply := json.loads(process.stdout.readline())):
            pass
        return "id" in message and reply["result"]

    began, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(line, stdin=pipe, stdout=pipe, stderr=pipe, env=env) as process:
        send(id=1, method="initialize", params=_HELLO)
        send(method="notifications/initialized")
        assert len(send(id=2, method="tools/list")["tools"]) > 5
        return time.perf_counter() - began, psutil.Process(process.pid).memory_info().rss / 1e6


async def reads(lines, env, path, mode, count):
    """Seconds for each read, by server."""
    ours, theirs = (StdioServerParameters(command=c, args=rest, env=env) for c, *rest in lines)
    async with Client(ours, mode=mode) as relay, Client(theirs) as reference:
        turns = [(relay, "files_read", "text", []), (reference, "read_text_file", "content", [])]
        for _ in range(1 + count // ROUND):
            for client, tool, field, seconds in turns:
                for _ in range(ROUND):
                    began = time.perf_counter()
                    result = await client.call_tool(tool, {"path": str(path)})
                    seconds.append(time.perf_counter() - began)
                    assert result.structured_content[field] == TEXT
    return [seconds[ROUND:] for *_, seconds in turns]


def figures(launches=20, count=1000):
    def figure(what, unit, most, samples, scale=1e3):
        ours, theirs = (scale * median(each) for each in samples)
        return Figure(what, ours, unit, "the reference server", theirs, most)

    with tempfile.TemporaryDirectory() as folder, Owner(Path(folder)) as owner:
        (path := owner.folder("docs", "--write") / "page.txt").write_text(TEXT)
        owner.json("grant", "bench", "files", "--write")
        lines = [
            [str(Path(sys.executable).with_name("equerry")), "mcp", "files", "--client", "bench"],
            [*node.program("mcp-server-filesystem"), str(path.parent)],
        ]
        rounds = [[launch(line, owner.env) for line in lines] for _ in range(1 + launches)]
        starts = list(zip(*rounds[1:], strict=True))
        times, sizes = ([[run[part] for run in each] for each in starts] for part in (0, 1))
        yield figure("From launch to the tool list", "ms", 0.25, times)
        yield figure("The relay's resident memory", "MB", 0.25, sizes, 1)
        for era, mode in ERAS.items():
            found = asyncio.run(reads(lines, owner.env, path, mode, count))
            yield figure(f"A 4 KB read on {era}", "ms", 6, found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launches", type=int, default=20)
    parser.add_argument("--reads", type=int, default=1000)
    options = parser.parse_args()
    sys.exit(report(figures(options.launches, options.reads)))
