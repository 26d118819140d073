"""Hands the start of a daemon, server or command to the nursery.

It is installed as `sitecustomize`; for a command it is run as a script, with no `site`, which takes
half the time. This process then stands in for the nursery's child. Each dies at once when the other
does.
"""

import os
import sys

SERVERS = ("files", "mail", "calendar", "shell", "web", "sql", "git")
MODULES = ("assistant", *(f"mcp_servers.{name}" for name in SERVERS))


def hand_over(arguments):
    import _socket
    import marshal

    here = os.path.dirname(__file__)
    if os.path.exists(f"{here}/{arguments[0]}.doomed"):
        os._exit(1)
    lifeline = os.environ.get("EQUERRY_LIFELINE")
    line = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    line.connect(f"{here}/nursery")
    request = marshal.dumps((arguments, dict(os.environ), os.getcwd()))
    descriptors = [0, 1, 2, *([int(lifeline)] if lifeline else [])]
    packed = b"".join(each.to_bytes(4, sys.byteorder) for each in descriptors)
    line.sendmsg([request], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
    os.closerange(0, 3)
    if lifeline:
        import ctypes

        # PR_SET_PDEATHSIG and SIGKILL, as the server itself would ask.
        ctypes.CDLL(None).prctl(1, 9)
    os._exit((line.recv(1) or b"\0")[0])


if __name__ == "__main__":
    hand_over(["tui", *sys.argv[1:]])
# With no template, the daemon starts each server by itself, and so through a stand-in.
elif sys.orig_argv[3:] == ["mcp_servers.kit.template"]:
    os._exit(0)
elif sys.orig_argv[1:3] == ["-P", "-m"] and sys.orig_argv[3] in MODULES:
    hand_over(sys.orig_argv[3:])
