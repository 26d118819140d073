"""A progress bar for a request that takes long, such as a download or a first sync."""

import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from assistant.client import Client
from capabilities.text import one_line
from tui import meters

_WIDTH = 30


@contextmanager
def shown(client: Client) -> Iterator[None]:
    events = client.events()

    def draw() -> None:
        drawn: dict[str, str] = {}
        firsts: dict[str, tuple[float, int]] = {}
        for event in events:
            if event["type"] != "progress":
                continue
            heading = one_line(event["text"])
            if heading not in firsts and not sys.stderr.isatty():
                print(heading, file=sys.stderr)
            first = firsts.setdefault(heading, (time.monotonic(), event["done"]))
            if sys.stderr.isatty():
                # Several may be under way at once, so all are drawn again, each in its place.
                up = sum(text.count("\n") for text in drawn.values())
                drawn[heading] = _lines(heading, event, *first)
                print(f"\x1b[{up}F" * bool(up), *drawn.values(), sep="", end="", file=sys.stderr)

    drawing = threading.Thread(target=draw, daemon=True)
    drawing.start()
    try:
        yield
    finally:
        events.close()
        drawing.join()


def _lines(heading: str, event: dict[str, Any], started: float, first: int) -> str:
    room, done, total = shutil.get_terminal_size().columns - 1, event["done"], event["total"]
    lines = [heading]
    if total:
        left = meters.time_left(done - first, total - done, time.monotonic() - started)
        bar = "".join(meters.bar(done, total, min(_WIDTH, room // 3)))
        lines.append(
            f"{bar} {meters.figures(done, total, event['unit'])}" + f", {left}" * bool(left)
        )
    return "".join(f"{line[:room]}\x1b[K\n" for line in lines)
