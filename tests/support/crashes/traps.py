"""Holds a change still at one step, inside the daemon or a server, so that a kill lands there.

A change is known by a token in its text. The file `TOKEN.trap` names the step, `TOKEN.hit` says
that the change has come to it, and `TOKEN.acts` lists what its servers have done so far. A step
that is a number is the moment before that act: a write to a disk, or a request that changes.
"""

import asyncio
import os
import re
import sys
import threading
import time
from contextlib import contextmanager, suppress

TOKEN = re.compile(r"zq\d{5}")
_PATIENCE_SECONDS = 120
_DISK = {
    f"os.{verb}" for verb in ("rename", "remove", "mkdir", "rmdir", "chmod", "link", "symlink")
}
_IMAP = re.compile(rb"\w+ (?:UID )?(APPEND|MOVE|COPY|STORE|EXPUNGE|CREATE|DELETE|\w*SUBSCRIBE) ")
_SMTP = re.compile(rb"(?i)mail|data|quit|Date:")

_thread = threading.local()
_folder = None


def install(folder):
    global _folder
    _folder = folder
    _in_the_daemon()
    _in_the_servers()


def _reached(token, step):
    with suppress(FileNotFoundError):
        if (_folder / f"{token}.trap").read_text() == str(step):
            (_folder / f"{token}.hit").touch()
            return True
    return False


def _pauses(token):
    """Until the trap is taken away."""
    for _ in range(_PATIENCE_SECONDS * 20):
        if not (_folder / f"{token}.trap").exists():
            return
        yield 0.05


def _hold(token, step):
    for pause in _pauses(token) if _reached(token, step) else ():
        time.sleep(pause)


async def _hold_task(token, step):
    for pause in _pauses(token) if _reached(token, step) else ():
        await asyncio.sleep(pause)


def _around(owner, name):
    inner = getattr(owner, name)

    def decorate(wrapper):
        setattr(owner, name, lambda *given, **named: wrapper(inner, *given, **named))

    return decorate


def _in_the_daemon():
    from assistant.gate.applying import Applier
    from assistant.journal.events import Events
    from assistant.memory import MemoryServer
    from capabilities import wire

    tokens, tasks = {}, set()

    @_around(Applier, "_apply")
    async def _(inner, self, id, hold):
        found = TOKEN.search(self._changes.get(id).change.model_dump_json())
        tokens[id] = found and found[0]
        await _hold_task(tokens[id], "approved")
        await inner(self, id, hold)

    @_around(Applier, "_apply_part")
    async def _(inner, self, entry, position, earlier):
        if position:
            await _hold_task(tokens[entry.id], "between parts")
        return await inner(self, entry, position, earlier)

    @_around(Applier, "_arguments")
    def _(inner, self, entry, position):
        return inner(self, entry, position) | {"token": tokens.get(entry.id)}

    @_around(MemoryServer, "request")
    async def _(inner, self, name, arguments, *more):
        """It runs in the daemon, and its one act is to replace its file."""
        token = arguments.pop("token", None)
        if name != wire.APPLY or not (_folder / f"{token}.trap").exists():
            return await inner(self, name, arguments, *more)
        for step in ("started", 0):
            await _hold_task(token, step)
        (_folder / f"{token}.acts").write_text("replace the memories\n")
        response = await inner(self, name, arguments, *more)
        await _hold_task(token, "effect done")
        return response

    @_around(Events, "announce")
    def _(inner, self, event):
        """The receipt is on disk, and neither the job nor a client has heard of it."""
        ended = event.type == "change_status" and event.body["status"] == "done"
        if not (ended and _reached(tokens.get(event.change), "receipt written")):
            return inner(self, event)
        tasks.add(task := asyncio.create_task(_hold_task(tokens[event.change], "receipt written")))
        return task.add_done_callback(lambda _: inner(self, event))


@contextmanager
def _working_for(token):
    before, _thread.token = getattr(_thread, "token", None), token
    try:
        yield
    finally:
        _thread.token = before


def _in_the_servers():
    import httpx

    from capabilities import wire
    from mcp_servers.kit.stdio import _Endpoint
    from mcp_servers.mail.index.follower import Follower

    @_around(_Endpoint, "_settle")
    def _(inner, self, name, call, arguments):
        token = arguments.pop("token")
        if name != wire.APPLY or not (_folder / f"{token}.trap").exists():
            return inner(self, name, call, arguments)
        _hold(token, "started")
        with _working_for(token):
            receipt = inner(self, name, call, arguments)
        _hold(token, "effect done")
        return receipt

    @_around(Follower, "run")
    def _(inner, self, errand):
        token = getattr(_thread, "token", None)
        return inner(self, _working_for(token)(errand))

    @_around(httpx.Client, "send")
    def _(inner, self, request, **named):
        sys.audit("http", request.method)
        return inner(self, request, **named)

    sys.addaudithook(_heard)


def _heard(event, given):
    if (token := getattr(_thread, "token", None)) and (act := _act(event, given)):
        with _working_for(None), open(_folder / f"{token}.acts", "a+") as acts:
            acts.seek(0)
            _hold(token, len(acts.readlines()))
            print(act, file=acts)


def _act(event, given):
    if event == "subprocess.Popen":
        return "start a process"
    if event == "http":
        return given[0] in ("PUT", "DELETE", "POST") and given[0]
    if event in ("imaplib.send", "smtplib.send"):
        found = (_IMAP if event == "imaplib.send" else _SMTP).match(given[1])
        return found and f"{event} {found[0].decode()}"
    creates = event == "open" and not isinstance(given[0], int) and given[2] & os.O_CREAT
    if not (creates or event in _DISK):
        return None
    path = str(given[0])
    if "/tickets/" in path:
        return {"os.remove": "use the ticket", "os.rename": "note the receipt"}.get(event)
    # A sandbox's scratch space is no effect, and a blob appears in one step.
    scratch = sys.argv[0] == "mcp_servers.shell" or ("/blobs/" in path and event != "os.rename")
    return not scratch and f"{event} {os.path.basename(path)}"
