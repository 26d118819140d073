"""The daemon under load: many conversations at once, many jobs, and clients that stop reading.

python -m tests.benchmarks.load
"""

import asyncio
import socket
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import psutil

from tests.benchmarks.figures import Figure, report
from tests.support.owner import ENDED, Owner
from tests.support.scripted import Scripted, call

CONVERSATIONS, TURN_SECONDS, MESSAGES = 100, 0.2, 5
JOBS, STALLED = 10_000, 10
LANE = f"[lanes.mechanic]\nworkers = {CONVERSATIONS}\nday_steps = 1000000\nday_seconds = 1e9\n"


class Asker:
    """Hears of each job's end on one event stream, as the app does."""

    def __init__(self, owner, url):
        self.url = url
        self.api, self._ended, self._news = owner.api, {}, threading.Condition()
        self.daemon = psutil.Process(self.api.get("status")["pid"])
        self._events = self.api.events()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        for event in self._events:
            if event["type"] == "job_status" and event["status"] in ENDED:
                with self._news:
                    self._ended[event["job"]] = time.perf_counter(), event["answer"]
                    self._news.notify_all()

    def close(self):
        self._events.close()

    def talk(self, name, messages):
        """The seconds of each job, from before it is sent. None for one that is lost or wrong."""
        times, job = [], None
        for number in range(messages):
            goal, started = f"Say {name}-{number}.", time.perf_counter()
            job = self.api.post("jobs", goal=goal, follows=job)["job"]
            with self._news:
                self._news.wait_for(lambda job=job: job in self._ended, 120)
                ended, answer = self._ended.pop(job, (0, ""))
            times.append(ended - started if answer == f"{name}-{number}" else None)
        return times

    def together(self, conversations, messages, at_once):
        with ThreadPoolExecutor(at_once) as pool:
            talks = pool.map(lambda name: self.talk(name, messages), range(conversations))
            return [seconds for talk in talks for seconds in talk]


@contextmanager
def asking(pause, reads=False):
    def reply(request):
        time.sleep(pause)
        said = request["messages"]
        if reads and said[-1]["role"] != "tool":
            return call("files_read", path="rent.md")
        goal = next(each for each in reversed(said) if each["role"] == "user")["content"]
        return goal.partition("Say ")[2].partition(".")[0]

    with (
        tempfile.TemporaryDirectory() as root,
        Scripted(always=reply) as model,
        Owner(Path(root), LANE) as owner,
    ):
        (owner.folder("docs") / "rent.md").write_text("The rent is 1,240 euros.\n" * 160)
        owner.add_model(model)
        with closing(Asker(owner, f"{model.url}/v1")) as asker:
            asker.talk("warm", 2)
            yield asker


async def _requesting(url):
    import openai

    async def talk():
        times, said = [], {"model": "m", "messages": [{"role": "user", "content": "Say a."}]}
        for _ in range(MESSAGES):
            started = time.perf_counter()
            streamed = {"stream": True, "stream_cls": openai.AsyncStream[object]}
            async for _ in await client.post(
                "/chat/completions", body=said, cast_to=object, **streamed
            ):
                pass
            times.append(time.perf_counter() - started)
        return times

    async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:
        await talk()
        return [
            await talk(),
            [*chain(*await asyncio.gather(*(talk() for _ in range(CONVERSATIONS))))],
        ]


def requests_alone(url):
    """The floor: OpenAI's client in a process that does nothing else. Alone, and then at once."""
    return [1000 * median(each) for each in asyncio.run(_requesting(url))]


def at_once():
    with asking(TURN_SECONDS) as asker:
        alone = asker.together(3, MESSAGES, 1)
        times = asker.together(CONVERSATIONS, MESSAGES, CONVERSATIONS)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            single, crowded = pool.submit(requests_alone, asker.url).result()
    ours, theirs = (1000 * median(filter(None, each)) for each in (times, alone))
    yield Figure(f"A job, in {CONVERSATIONS} conversations at once", ours, "ms", "alone", theirs, 2)
    yield Figure(
        "Its floor: only the model's request, as many at once", crowded, "ms", "alone", single
    )
    yield Figure(f"Jobs lost, of those {len(times)}", times.count(None), "", most=0)


def memory():
    """Each job reads a file. The first thousand fill the caches."""
    with asking(0, reads=True) as asker:
        sizes = []
        for _ in range(JOBS // 1000):
            assert all(asker.together(1000, 1, 4))
            everyone = [asker.daemon, *asker.daemon.children(recursive=True)]
            sizes.append(sum(each.memory_full_info().pss for each in everyone) / 1e6)
    yield Figure(f"Memory after {JOBS:,} jobs", sizes[-1], "MB", "after 1,000", sizes[0], 1.1)


def stalled():
    """They ask for every event and read none, so their sockets fill within the first jobs."""
    with asking(0, reads=True) as asker:
        times = {False: [], True: []}
        for stalling in (False, True) * 3:
            with ExitStack() as held:
                for _ in range(STALLED * stalling):
                    line = held.enter_context(socket.socket(socket.AF_UNIX))
                    with asker.api.home.socket_address() as address:
                        line.connect(address)
                    line.sendall(b"GET /events HTTP/1.1\r\nHost: equerry\r\n\r\n")
                times[stalling] += asker.together(200, 1, 1)[100:]
    ours, theirs = (1000 * median(times[stalling]) for stalling in (True, False))
    yield Figure(f"A job, with {STALLED} clients stalled", ours, "ms", "with none", theirs, 1.1)


def figures():
    yield from at_once()
    yield from stalled()
    yield from memory()


if __name__ == "__main__":
    sys.exit(report(figures()))
