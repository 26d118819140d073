"""Messages between the pool and a worker: a length, then so many bytes."""

import socket
from collections.abc import Callable

_LENGTH_BYTES = 8


def send(line: socket.socket, *messages: bytes) -> None:
    for message in messages:
        line.sendall(len(message).to_bytes(_LENGTH_BYTES))
        line.sendall(message)


def receive(line: socket.socket, waiting: Callable[[], None] | None = None) -> bytes:
    """`waiting` is called each time the socket's timeout passes, and raises to give up."""

    def exactly(count: int) -> bytes:
        chunks = []
        while count:
            try:
                chunks.append(line.recv(min(count, 1 << 18)))
            except TimeoutError:
                if waiting is None:
                    raise
                waiting()
                continue
            if not chunks[-1]:
                raise ConnectionResetError("the other process has ended")
            count -= len(chunks[-1])
        return b"".join(chunks)

    return exactly(int.from_bytes(exactly(_LENGTH_BYTES)))
