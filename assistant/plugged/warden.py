"""Becomes a third-party server, and leaves a child that ends all its processes with the daemon.

It is run as a script, and imports only what Python has built in, to stay small.
"""

import os
import sys

if __name__ == "__main__":
    lifeline = int(os.environ.pop("EQUERRY_LIFELINE"))
    if not os.fork():
        import signal

        os.closerange(0, 3)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)
    os.close(lifeline)
    try:
        os.execvp(sys.argv[1], sys.argv[1:])
    except OSError as error:
        sys.exit(f"{sys.argv[1]}: {error.strerror}")
