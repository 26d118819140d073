"""The tray's process. It stays for the whole login, so it imports as little as it can."""

import json
import os
import signal
import sys
import threading

from assistant.client import Home
from capabilities.errors import EquerryError
from launchd.tray import instance
from launchd.tray.desk import Desk
from launchd.tray.tray import Tray


def main(options: list[str]) -> int:
    def report(value: object, words: str) -> None:
        print(json.dumps(value) if "--json" in options else words, flush=True)

    try:
        home = Home.find()
        home.create()
        # First, so that a tray which cannot work takes nobody's place.
        desk = _desk(icon="--no-icon" not in options)
        if not instance.claim(home):
            found = {"running": True, "pid": instance.pid(home), "started": False}
            report(found, "The tray is running already. `equerry tray --quit` ends it.")
            return 0
    except EquerryError as error:
        if "--json" in options:
            report({"status": "error", "error": error.to_json()}, "")
        print(f"equerry: {error.message}", file=sys.stderr)
        return 1
    # It has nothing to save, and Python's handler would not run while Cocoa has the main thread.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A thread that died would leave an icon which looks well and tells of nothing.
    threading.excepthook = _give_up
    tray = Tray(home, desk)
    desk.attach(tray)
    tray.start()
    report({"running": True, "pid": os.getpid(), "started": True}, "The tray is running.")
    desk.run()
    return 0


def _desk(*, icon: bool) -> Desk:
    if sys.platform == "darwin":
        from launchd.tray.macos import MenuBar

        return MenuBar(icon=icon)
    from launchd.tray.linux import Freedesktop

    return Freedesktop(icon=icon)


def _give_up(fault: threading.ExceptHookArgs) -> None:
    threading.__excepthook__(fault)
    os._exit(1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
