"""The daemon's process. With --detach it reports on standard output how its start went."""

import asyncio
import fcntl
import json
import os
import sys
from contextlib import suppress

from assistant import log
from assistant.client import Home
from capabilities.errors import EquerryError
from mcp_servers.kit import room


def main(detach: bool) -> int:
    if detach and os.fork():
        return 0

    def report(error: EquerryError | None = None) -> None:
        if not detach:
            print(f"equerry: {error.message}" if error else "Ready.", file=sys.stderr)
            if "--json" in sys.argv:
                failed = error and {"status": "error", "error": error.to_json()}
                print(json.dumps(failed or {"running": True, "pid": os.getpid()}), flush=True)
            return
        # Whoever started the daemon may have given up, and closed the pipe.
        with suppress(OSError):
            os.write(1, json.dumps(error and error.to_json()).encode() + b"\n")
        os.dup2(2, 1)

    log.start()
    try:
        home = Home.find()
        home.create()
        home.adopt_key_file()
        _lock(home)
        from assistant.api.server import serve

        asyncio.run(serve(home, report))
    except EquerryError as error:
        report(error)
        return 1
    return 0


def _lock(home: Home) -> None:
    """One daemon for each home. The system frees the lock however the process ends."""
    lock = os.open(home.lock, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise EquerryError(
            "already_done", "A daemon is running already. Stop it with `equerry daemon stop`."
        ) from None
    os.ftruncate(lock, 0)
    with room.explained(home.run):
        os.write(lock, str(os.getpid()).encode())


if __name__ == "__main__":
    sys.exit(main("--detach" in sys.argv))
