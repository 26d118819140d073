"""The embedded model's first and second start, and what is left of it once the daemon is idle.

python -m tests.benchmarks.model_start [MODEL]

A start runs from no worker to the first token. The first includes the conversion, but not the
download, which would only flatter the ratio.
"""

import asyncio
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import psutil

from assistant.config import ModelConfig
from assistant.models.embedded import Embedded, fetch, model
from tests.benchmarks.figures import Figure, report

DEMO_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


async def start(embedded):
    began = time.perf_counter()
    await embedded.probe()
    await embedded.complete([{"role": "user", "content": "Hello"}], None, 1, lambda _: None)
    return time.perf_counter() - began


def held():
    below = psutil.Process().children(recursive=True)
    return sum(each.memory_info().rss for each in below) / 1e6


async def measured(name, folder):
    embedded = Embedded(ModelConfig(provider="embedded", model=name), folder, lambda *_: None)
    first = await start(embedded)
    await embedded.close()
    # In place of the ten minutes.
    with patch.object(model, "IDLE_SECONDS", 1):
        second, loaded = await start(embedded), held()
    await asyncio.sleep(5)
    return [
        Figure("The second start", second, "s", "the first", first, most=0.25),
        Figure("Its memory once it is idle", held(), "MB", "loaded", loaded, most=0),
    ]


def figures(name=DEMO_MODEL):
    fetch.download(name, lambda *_: None)
    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(measured(name, Path(folder)))


if __name__ == "__main__":
    sys.exit(report(figures(*sys.argv[1:])))
