"""Passes MCP between a client's pipes and the daemon, and outlasts a restart of the daemon.

It holds no secret and decides nothing. It reads the messages only to know which are unanswered.
"""

import json
import os
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from assistant.client import ROOT, Condition, Home, stamp
from capabilities.errors import EquerryError

# A script may close its end as soon as it has asked.
_LINGER_SECONDS = 2
_OPENING = ("initialize", "notifications/initialized")
_SILENT = "Equerry does not answer. The owner can restart it."
_LOST = "Equerry stopped before it answered. Make the same call again; nothing is done twice."


def run(server: str, client: str) -> int:
    relay = _Relay(server, client)
    try:
        relay.connect()
    except EquerryError as error:
        print(f"equerry: {error.message}", file=sys.stderr)
        return 1
    with suppress(KeyboardInterrupt):
        for line in sys.stdin.buffer:
            relay.pass_on(line.rstrip() + b"\n")
        relay.linger()
    return 0


class _Relay:
    def __init__(self, server: str, client: str) -> None:
        self._hello = json.dumps({"server": server, "client": client}).encode() + b"\n"
        self._socket: socket.socket | None = None
        # The handshake, which a new daemon has to hear too.
        self._opening: dict[str, bytes] = {}
        # The method of each request, by its id.
        self._unanswered: dict[str | int, str] = {}
        self._lock = threading.RLock()

    def connect(self) -> socket.socket:
        if not (line := _dial() if _is_current() else None):
            from launchd import ondemand

            ondemand.connect()
            line = _dial()
        with suppress(OSError, ValueError):
            if line:
                replies = line.makefile("rb")
                line.sendall(self._hello)
                if refusal := json.loads(replies.readline()):
                    raise EquerryError.from_json(refusal)
                for method, message in self._opening.items():
                    line.sendall(message)
                    if method == "initialize":
                        replies.readline()
                self._socket = line
                threading.Thread(target=self._bring_back, args=[line, replies], daemon=True).start()
                return line
        raise EquerryError("unavailable", _SILENT)

    def pass_on(self, data: bytes) -> None:
        message = _read(data)
        method, id = message.get("method"), message.get("id")
        line, fault = None, _LOST
        with self._lock:
            if method and isinstance(id, str | int):
                self._unanswered[id] = method
            try:
                line = self._socket or self.connect()
            except EquerryError as error:
                # A client is never told of our commands.
                fault = _SILENT if "`equerry" in error.message else error.message
            if method in _OPENING:
                self._opening[method] = data
            if method == "notifications/cancelled":
                with suppress(LookupError, TypeError):
                    del self._unanswered[message["params"]["requestId"]]
            if not line:
                self._give_up(fault)
                return
        # If this fails the line has ended, which the other thread deals with.
        with suppress(OSError):
            line.sendall(data)

    def linger(self) -> None:
        deadline = time.monotonic() + _LINGER_SECONDS
        while time.monotonic() < deadline:
            with self._lock:
                if not set(self._unanswered.values()) - {"subscriptions/listen"}:
                    break
            time.sleep(0.01)

    def _bring_back(self, line: socket.socket, replies: Any) -> None:
        with suppress(OSError), replies:
            while (data := replies.readline()).endswith(b"\n"):
                with self._lock:
                    _write(data)
                    if "method" not in (message := _read(data)):
                        self._unanswered.pop(message.get("id", ""), None)
        with self._lock, line:
            self._socket = None
            self._give_up(_LOST)

    def _give_up(self, cause: str) -> None:
        while self._unanswered:
            id, error = self._unanswered.popitem()[0], {"code": -32603, "message": cause}
            _write(json.dumps({"jsonrpc": "2.0", "id": id, "error": error}).encode() + b"\n")


def _is_current() -> bool:
    """Whether the daemon runs the very code that is installed here. It takes no request to tell."""
    said = Condition.read(Home.find())
    return bool(said and (said.state, said.root, said.stamp) == ("running", ROOT, stamp()))


def _dial() -> socket.socket | None:
    home, line = Home.find(), socket.socket(socket.AF_UNIX)
    try:
        with home.socket_address(home.mcp_socket) as address:
            line.connect(address)
    except OSError:
        line.close()
        return None
    return line


def _read(data: bytes) -> dict[str, Any]:
    try:
        message = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    sound = isinstance(message, dict) and isinstance(message.get("method", ""), str)
    return message if sound else {}


def _write(data: bytes) -> None:
    try:
        while data:
            data = data[os.write(1, data) :]
    except OSError:
        # The client has gone.
        os._exit(0)
