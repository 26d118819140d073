"""Serves the routes on the daemon's socket."""

import asyncio
import signal
from collections.abc import Callable

import sniffio

from assistant.api.answering import app_of
from assistant.api.routes import ROUTES
from assistant.backup import swapping
from assistant.backup.settling import settle
from assistant.client import Home
from assistant.daemon import Daemon
from assistant.listening import http_server, private_socket
from assistant.log import note
from mcp_servers.kit import room
from vault import Fetch


async def serve(home: Home, on_ready: Callable[[], None], fetch_key: Fetch | None = None) -> None:
    # Or anyio finds that out anew at each step of each request.
    sniffio.thread_local.name = "asyncio"
    swapping.finish(home)
    with room.explained(home.data):
        daemon = Daemon(home, fetch_key)
    daemon.journal.events.listeners.append(note)
    server = http_server(app_of(daemon, ROUTES))
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, daemon.stopping.set)
    listener = private_socket(home, home.socket)
    with room.explained(home.data):
        settle(daemon)
        daemon.start()
    await daemon.doors.open()
    serving = asyncio.create_task(server.serve([listener]))
    on_ready()
    await daemon.stopping.wait()
    home.socket.unlink(missing_ok=True)
    await daemon.stop()
    server.stop()
    await serving
    await daemon.supervisor.stop()
    daemon.journal.close()
