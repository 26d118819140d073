"""A system call filter that keeps a command from every Unix socket but a pair of its own."""

import errno
import platform
import socket
import struct

from capabilities.errors import EquerryError

# The architecture's audit number, then the numbers of socket and socketpair.
_MACHINES = {"x86_64": (0xC000003E, 41, 53), "aarch64": (0xC00000B7, 198, 199)}
_IO_URING_SETUP, _FIRST_X32_CALL = 425, 0x40000000
# Classic BPF, over the fields of seccomp_data.
_LOAD, _AND, _EQUAL, _AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _DENY = 0x7FFF0000, 0x00050000 | errno.EPERM


def no_unix_sockets() -> bytes:
    if platform.machine() not in _MACHINES:
        raise EquerryError(
            "unavailable",
            "On this processor, a command can be kept from your sockets only in a rehearsal. "
            "Run it without `network`, with bubblewrap 0.11 or newer.",
        )
    architecture, new_socket, new_pair = _MACHINES[platform.machine()]
    # Each row: operation, value, and where to go if true and if false; "" is the next row.
    rows = [
        (_LOAD, _ARCHITECTURE, "", ""),
        (_EQUAL, architecture, "", "deny"),
        (_LOAD, _CALL, "", ""),
        (_AT_LEAST, _FIRST_X32_CALL, "deny", ""),
        # A ring can make sockets without these calls.
        (_EQUAL, _IO_URING_SETUP, "deny", ""),
        (_EQUAL, new_pair, "pair", ""),
        (_EQUAL, new_socket, "", "allow"),
        (_LOAD, _FIRST_ARGUMENT, "", ""),
        (_EQUAL, socket.AF_UNIX, "deny", "allow"),
        # A pair for datagrams could still send to any address.
        (_LOAD, _SECOND_ARGUMENT, "", ""),
        (_AND, 0xF, "", ""),
        (_EQUAL, socket.SOCK_STREAM, "allow", ""),
        (_EQUAL, socket.SOCK_SEQPACKET, "allow", "deny"),
        (_RETURN, _ALLOW, "", ""),
        (_RETURN, _DENY, "", ""),
    ]
    places = {"pair": len(rows) - 6, "allow": len(rows) - 2, "deny": len(rows) - 1}
    return b"".join(
        struct.pack("=HBBI", code, *(places[to] - at - 1 if to else 0 for to in jumps), value)
        for at, (code, value, *jumps) in enumerate(rows)
    )
