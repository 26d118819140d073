"""Installed as `sitecustomize`: hands the start of a daemon, server or command to the nursery.

This process then stands in for the nursery's child. Each dies at once when the other does.
"""

import os
import sys

SERVERS = ("files", "mail", "calendar", "shell", "web", "sql", "git")
MODULES = ("assistant", *(f"mcp_servers.{name}" for name in SERVERS))

# Only a command that is on pipes and is left to end, as signals and terminals are not passed on.
MODULES += ("tui",) * bool(os.environ.pop("EQUERRY_TESTS_PIPED", None))

# With no template, the daemon starts each server by itself, and so through a stand-in.
if sys.orig_argv[3:] == ["mcp_servers.kit.template"]:
    os._exit(0)
if sys.orig_argv[1:3] == ["-P", "-m"] and sys.orig_argv[3] in MODULES:
    import marshal
    import socket

    here = os.path.dirname(__file__)
    if os.path.exists(f"{here}/{sys.orig_argv[3]}.doomed"):
        os._exit(1)
    lifeline = os.environ.get("EQUERRY_LIFELINE")
    line = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    line.connect(f"{here}/nursery")
    request = marshal.dumps((sys.orig_argv[3:], dict(os.environ), os.getcwd()))
    socket.send_fds(line, [request], [0, 1, 2, *([int(lifeline)] if lifeline else [])])
    os.closerange(0, 3)
    if lifeline:
        import ctypes

        # PR_SET_PDEATHSIG and SIGKILL, as the server itself would ask.
        ctypes.CDLL(None).prctl(1, 9)
    os._exit((line.recv(1) or b"\0")[0])
