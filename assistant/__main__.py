"""The daemon's process.

With --detach it reports on standard output how its start went. With --service=MANAGER its exit
status tells that manager whether to start it again.
"""

import asyncio
import gc
import json
import os
import signal
import sys
from contextlib import suppress
from functools import partial

from assistant import log
from assistant.client import Home
from assistant.starting import Start
from capabilities.errors import EquerryError

# launchd restarts whatever fails. systemd's unit names a status that it does not restart.
_STAY_DOWN = {"launchd": 0, "systemd": 78}
# At Python's default of 700, a busy daemon keeps walking all that its libraries have imported.
_COLLECTING = (20_000, 10, 10)


def main(detach: bool, manager: str | None = None) -> int:
    if detach and os.fork():
        return 0
    kept, start, unanswered = log.start(), None, detach

    def answer(error: EquerryError | None = None) -> None:
        """To the client that started it, once."""
        nonlocal unanswered
        if unanswered:
            unanswered = False
            # It may have given up, and closed the pipe.
            with suppress(OSError):
                os.write(1, json.dumps(error and error.to_json()).encode() + b"\n")
            os.dup2(2, 1)

    def report(error: EquerryError | None = None) -> None:
        answer(error)
        if not detach and (error or not manager):
            kept.say(f"equerry: {error.message}" if error else "Ready.")
        if "--json" in sys.argv:
            failed = error and {"status": "error", "error": error.to_json()}
            print(json.dumps(failed or {"running": True, "pid": os.getpid()}), flush=True)

    def ready() -> None:
        assert start
        start.running()
        report()

    # Until it serves, there is nothing to finish.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        home = Home.find()
        home.create()
        home.adopt_key_file()
        start = Start(home, manager)
        kept.keep_in(home.log, echo=not (detach or manager))
        if manager:
            start.count()
        gc.set_threshold(*_COLLECTING)
        from assistant.api.server import serve

        # Unlike `asyncio.run`, this lets Ctrl-C end the wait for the keyring.
        with asyncio.Runner() as runner:
            runner.get_loop().run_until_complete(serve(home, ready, partial(start.key, answer)))
    except KeyboardInterrupt:
        pass
    except EquerryError as error:
        if start:
            start.ended(error)
        kept.finish()
        report(error)
        return _STAY_DOWN.get(manager or "", 1)
    if start:
        start.ended()
    return 0


if __name__ == "__main__":
    named = (name for name in _STAY_DOWN if f"--service={name}" in sys.argv)
    sys.exit(main("--detach" in sys.argv, next(named, None)))
