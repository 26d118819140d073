"""A process that imports what every server needs, and forks one for each request.

The servers then share that memory, which is most of theirs. It holds no secret and has no thread.
A request comes on standard input: JSON, with the sockets for the server's input and output.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from mcp_servers.kit import lifeline


def main() -> None:
    try:
        os.close(os.pidfd_open(os.getpid()))
    except OSError:
        # Before Linux 5.3, or under a filter. The daemon then starts each server by itself.
        return
    lifeline.follow_parent()
    for shared in ("stdio", "index", "dates", "decoding", "meaning", "documents"):
        importlib.import_module(f"mcp_servers.kit.{shared}")
    # Or each child's collector would write to every page, and so copy it.
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=os.dup(0))
    while True:
        request, ends, *_ = socket.recv_fds(requests, 1 << 20, 2)
        if not request:
            return
        if not (pid := os.fork()):
            requests.close()
            _become(ends, **json.loads(request))
        with suppress(OSError), socket.socket(fileno=ends[0]) as line:
            handle = os.pidfd_open(pid)
            try:
                socket.send_fds(line, [str(pid).encode()], [handle])
            finally:
                os.close(handle)
        os.close(ends[1])


def _become(ends: list[int], module: str, env: dict[str, str]) -> None:
    try:
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for standard, end in enumerate(ends):
            os.dup2(end, standard)
            os.close(end)
        os.environ.update(env)
        with suppress(OSError):
            # Its command line stays this process's, so this is how `top` tells them apart.
            Path("/proc/self/comm").write_text(f"equerry-{module.rpartition('.')[2]}")
        sys.argv = [module]
        runpy.run_module(module, run_name="__main__")
    except Exception:
        traceback.print_exc()
    finally:
        lifeline.leave()


if __name__ == "__main__":
    main()
