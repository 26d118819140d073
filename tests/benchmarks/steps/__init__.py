"""The loop and the journal with the model in the daemon's own process, and no tool.

python -m tests.benchmarks.steps

The peer is LangGraph with its SQLite checkpointer in sync mode, which `make` installs into
`.venv/peer`. On both sides the model returns 1 KB at once, and SQLite is in WAL mode with
`synchronous=FULL`.
"""

import asyncio
import os
import subprocess
import tempfile
import time
from contextlib import asynccontextmanager
from itertools import chain
from pathlib import Path
from statistics import median
from unittest.mock import patch

from assistant.daemon import Daemon
from assistant.models.protocol import ToolCall, Turn
from assistant.models.providers import Providers
from tests.benchmarks.figures import Figure
from tests.benchmarks.load import CONVERSATIONS, LANE, MESSAGES, TURN_SECONDS
from tests.support.owner import ENDED, Owner

PEER = Path(__file__).parents[3] / ".venv/peer/bin/python"
ROUNDS, JOBS = 9, 30
TEXT = ("The rent of the flat is due on the third day of each month. " * 20)[:1000]
CONFIG = f"""{LANE}
[models.m]
provider = "openai"
model = "m"
url = "http://127.0.0.1:9/v1"
context = 64000
"""


class Model:
    """A job ends with its first plain answer. So each turn but the last has a call that is marked
    as malformed, which the loop sends back without asking the gate."""

    length, seconds, text = 1, 0, TEXT

    async def calls_tools(self):
        return True

    async def turn(self, prompt, on_text):
        await asyncio.sleep(self.seconds)
        step = len(prompt.exchanges[-1].steps) + 1
        again = ToolCall(tool="none", arguments={"step": step}, fault="Go on.")
        return Turn(text=self.text, calls=(again,) * (step < self.length))


class Rig:
    def __init__(self, daemon, model):
        self.daemon, self.model, self._waiting = daemon, model, {}
        daemon.journal.events.listeners.append(self._hear)

    def _hear(self, event):
        if event.type == "job_status" and event.body["status"] in ENDED:
            self._waiting.pop(event.job).set_result(event.body["answer"])

    async def talk(self, messages):
        """The seconds of each job."""
        times, job = [], None
        for _ in range(messages):
            started = time.perf_counter()
            job = self.daemon.queue.submit("When is the rent due?", "mechanic", None, job).id
            ended = self._waiting[job] = asyncio.get_running_loop().create_future()
            assert await ended == self.model.text
            times.append(time.perf_counter() - started)
        return times


@asynccontextmanager
async def rigged(owner):
    model = Model()

    async def get(*_):
        return model

    with patch.dict(os.environ, owner.env), patch.object(Providers, "get", get):
        daemon = Daemon(owner.home)
        daemon.start()
        await daemon.doors.open()
        yield Rig(daemon, model)
        await daemon.stop()


async def beside(rig, peer, length, graphs):
    """Milliseconds a step: ours, and then each graph's."""
    rig.model.length, rounds = length, []
    for _ in range(1 + ROUNDS):
        times = [sum([(await rig.talk(1))[0] for _ in range(JOBS)])]
        for graph in graphs:
            print(graph, length, JOBS, file=peer.stdin, flush=True)
            times.append(float(peer.stdout.readline()))
        rounds.append(times)
    return [1000 * median(each) / JOBS / length for each in zip(*rounds[1:], strict=True)]


async def measured(owner, peer):
    async with rigged(owner) as rig:
        # A lane's default limit of steps.
        ours, agent, alone = await beside(rig, peer, 12, ["agent", "model"])
        whole, invoked = await beside(rig, peer, 1, ["model"])
        rig.model.seconds, rig.model.text = TURN_SECONDS, "On the third."
        single = await rig.talk(MESSAGES)
        talks = await asyncio.gather(*(rig.talk(MESSAGES) for _ in range(CONVERSATIONS)))
    crowded, single = (1000 * median(each) for each in (chain(*talks), single))
    what = f"A job in one of {CONVERSATIONS} conversations, with no HTTP"
    return [
        Figure("A step: a turn, and its call sent back", ours, "ms", "LangGraph", agent, 1),
        Figure("The same step", ours, "ms", "LangGraph's turn alone", alone, 1),
        Figure("A whole job of one step", whole, "ms", "LangGraph", invoked, 1),
        Figure(what, crowded, "ms", "alone", single, 2),
    ]


def figures():
    line, pipe = [PEER, Path(__file__).with_name("peer.py")], subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as root,
        Owner(Path(root), CONFIG) as owner,
        subprocess.Popen([*line, root, TEXT], stdin=pipe, stdout=pipe, text=True) as peer,
    ):
        return asyncio.run(measured(owner, peer))
